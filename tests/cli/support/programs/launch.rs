//! The launch file: an input that is rich in edge values, a number, and an output that starts as noise.

use super::writer::Writer;

pub const INPUT_BYTES: usize = 1024;

impl Writer {
    pub fn launch(&mut self, items: usize, output_bytes: usize) -> String {
        let input = self.list(INPUT_BYTES / 8, |writer| {
            let bits = writer.pick(&[8, 16, 32, 32, 64, 64]);
            let long = (0..64).step_by(bits as usize).fold(0, |long, at| long | writer.number(bits) << at);
            format!("{}, {}", long as u32, long >> 32)
        });
        format!(
            "kernel = \"subject\"\nglobal = [{items}]\nlocal = [{}]\n\n\
            [[arg]]\nkind = \"buffer\"\ntype = \"u32\"\nvalues = [{input}]\n\n\
            [[arg]]\nkind = \"value\"\ntype = \"u32\"\nvalues = [{}]\n\n\
            [[arg]]\nkind = \"buffer\"\nbytes = {output_bytes}\nseed = 1\n",
            self.group_size,
            self.random.u32(..),
        )
    }
}
