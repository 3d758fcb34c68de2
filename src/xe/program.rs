//! A kernel that is linked and decoded, and so ready to run any number of times.

use super::iga::Iga;
use super::instruction::Instruction;
use super::zebin::{Linked, Zebin};
use super::{Ran, Stop, parse, unknown};

pub struct Program {
    pub linked: Linked,
    /// In order of address. The kernel starts at the first.
    pub instructions: Vec<Instruction>,
}

impl Program {
    pub fn load(binary: &[u8], kernel: &str, iga: &Iga) -> Ran<Self> {
        let linked = Zebin::read(binary)?.link(kernel)?;
        let mut instructions = Vec::new();
        for (address, code) in &linked.code {
            match iga.listing(code, linked.platform).and_then(|text| parse::listing(&text, *address, linked.platform)) {
                Some(section) => instructions.extend(section),
                None => return unknown("code that IGC's own disassembler cannot read"),
            }
        }
        Ok(Self { linked, instructions })
    }

    pub fn index_of(&self, address: u32) -> Ran<usize> {
        let found = self.instructions.binary_search_by_key(&address, |instruction| instruction.address);
        found.map_err(|_| Stop::Unknown("a jump to no instruction".into()))
    }
}
