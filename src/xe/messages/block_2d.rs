//! Loads and stores of a rectangle of a matrix. What lies outside the matrix reads as zero, and is not written.

use super::{Message, Space, field};
use crate::xe::execute::Step;
use crate::xe::slice::Access;
use crate::xe::{Ran, unknown};

impl Step<'_, '_> {
    pub(super) fn block_2d(&mut self, message: &Message) -> Ran {
        let (descriptor, immediate) = (message.send.descriptor, message.send.extended as i32);
        let (is_store, size) = (field(descriptor, 0, 6) == 7, 1usize << field(descriptor, 9, 3));
        let (is_transposed, is_packed) = (field(descriptor, 15, 1) == 1, field(descriptor, 7, 1) == 1);
        if self.enabled() & 1 == 0 || !is_store && message.response.is_empty() {
            return Ok(());
        }
        let mut header = [0; 8];
        for (dword, value) in header.iter_mut().enumerate() {
            *value = self.sent(message, 0, Access::ReadContext, 4 * dword, 4)? as u32;
        }
        // Sizes are stored less one. The matrix's width and pitch are in bytes, and all else is in elements.
        let base = u64::from(header[1]) << 32 | u64::from(header[0]);
        let [matrix_width, matrix_height, pitch] = [2, 3, 4].map(|dword| i64::from(header[dword]) + 1);
        let left = i64::from(header[5] as i32) + i64::from(immediate << 10 >> 22);
        let top = i64::from(header[6] as i32) + i64::from(immediate >> 22);
        let [width, height, blocks] =
            [(0, 8), (8, 8), (16, 4)].map(|(first, count)| field(header[7], first, count) + 1);

        let is_aligned = base.is_multiple_of(64) && pitch % 16 == 0 && (matrix_width | (left * size as i64)) % 4 == 0;
        let is_known = size <= 8 && !(is_packed && (is_transposed || size > 2)) && message.send.extended_at.is_none();
        if !is_aligned
            || matrix_width < 64
            || pitch < matrix_width
            || !is_known
            || is_store && (is_packed || is_transposed)
        {
            return unknown("a 2D block that breaks the hardware's restrictions");
        }
        // In the registers, each row is padded to a power of two, and each block to whole registers.
        let (row_length, rows) = if is_transposed { (height, width) } else { (width, height) };
        let (row_pitch, per_dword) = (row_length.next_power_of_two(), if is_packed { 4 / size } else { 1 });
        let block_bytes = (row_pitch * rows.next_multiple_of(per_dword) * size).next_multiple_of(self.register_bytes());
        for offset in (0..blocks * block_bytes).step_by(size) {
            let (block, index) = (offset / block_bytes, offset % block_bytes / size);
            let (row, column) =
                (index / (row_pitch * per_dword) * per_dword + index % per_dword, index / per_dword % row_pitch);
            let (x, y) = if is_transposed { (row, column) } else { (column, row) };
            let is_padding = x >= width || y >= height;
            let (x, y) = ((left + (block * width + x) as i64) * size as i64, top + y as i64);
            let is_inside = !is_padding && (0..matrix_width).contains(&x) && (0..matrix_height).contains(&y);
            let (address, lane) = (base.wrapping_add_signed(y.wrapping_mul(pitch).wrapping_add(x)), offset / size);
            if !is_store {
                let bits = if is_inside { self.load(lane, Space::Stateless, address, size)? } else { 0 };
                self.respond(message, lane, offset, size, bits)?;
            } else if is_inside {
                let bits = self.sent(message, lane, Access::Read, self.register_bytes() + offset, size)?;
                self.store(lane, Space::Stateless, address, size, bits)?;
            }
        }
        Ok(())
    }
}
