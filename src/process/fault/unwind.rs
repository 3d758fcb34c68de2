//! From one x86-64 frame to its caller, by the call frame information that C++ exceptions use (`.eh_frame`).
//! It knows what compilers emit for ordinary functions, and ends the backtrace at anything else.

use super::image::Process;

const COUNT: usize = 17;
const STACK_POINTER: usize = 7;
const RETURN_ADDRESS: usize = 16;

/// In DWARF's numbering.
#[derive(Clone, Copy)]
pub struct Registers(pub [u64; COUNT]);

/// How to find the caller's stack pointer, and the registers that are saved at offsets from it.
#[derive(Clone, Copy, Default)]
struct Rules {
    base_register: usize,
    base_offset: i64,
    saved: [Option<i64>; COUNT],
}

impl Registers {
    pub fn instruction(&self) -> u64 {
        self.0[RETURN_ADDRESS]
    }

    pub fn stack_pointer(&self) -> u64 {
        self.0[STACK_POINTER]
    }

    /// The caller of a function that has not run yet, as after a call through a bad pointer.
    pub fn before_call(self, process: &Process) -> Option<Self> {
        let mut rules = Rules { base_register: STACK_POINTER, base_offset: 8, ..Rules::default() };
        rules.saved[RETURN_ADDRESS] = Some(-8);
        self.restore(process, &rules)
    }

    /// `index` is the `.eh_frame_hdr` of the image that holds `address`.
    pub fn caller(self, process: &Process, index: u64, address: u64) -> Option<Self> {
        self.restore(process, &rules_at(process, find_entry(process, index, address)?, address)?)
    }

    fn restore(mut self, process: &Process, rules: &Rules) -> Option<Self> {
        rules.saved[RETURN_ADDRESS]?;
        let base = self.0.get(rules.base_register)?.wrapping_add_signed(rules.base_offset);
        for (register, offset) in self.0.iter_mut().zip(rules.saved) {
            if let Some(offset) = offset {
                *register = u64::from_le_bytes(process.read(base.wrapping_add_signed(offset))?);
            }
        }
        self.0[STACK_POINTER] = base;
        Some(self)
    }
}

/// Searches the index's sorted pairs of a function and its entry, both relative to the index.
fn find_entry(process: &Process, index: u64, address: u64) -> Option<u64> {
    const USUAL_ENCODINGS: [u8; 4] = [1, 0x1b, 0x03, 0x3b];
    process.read(index).filter(|header| *header == USUAL_ENCODINGS)?;
    let field = |at: u64| Some(index.wrapping_add_signed(i32::from_le_bytes(process.read(index + 12 + at)?).into()));
    let (mut low, mut high) = (0, u64::from(u32::from_le_bytes(process.read(index + 8)?)));
    while high - low > 1 {
        let middle = low.midpoint(high);
        if field(middle * 8)? <= address { low = middle } else { high = middle }
    }
    field(low * 8 + 4)
}

/// Runs the instructions of the common entry, then those of the function's own up to `address`.
fn rules_at(process: &Process, entry: u64, address: u64) -> Option<Rules> {
    let mut own = Cursor::record(process, entry)?;
    let mut common = Cursor::record(process, own.at.checked_sub(own.word()?.into())?)?;
    let start = own.at.wrapping_add_signed(own.word()?.cast_signed().into());
    let distance =
        address.checked_sub(start).filter(|distance| own.word().is_some_and(|size| *distance < size.into()))?;
    own.skip_block()?;

    let _id_and_version = common.bytes::<5>()?;
    while common.bytes()? != [0] {}
    let (_code_factor, data_factor, _return_register) = (common.unsigned()?, common.signed()?, common.unsigned()?);
    common.skip_block()?;
    let initial = common.execute(Rules::default(), data_factor, u64::MAX)?;
    own.execute(initial, data_factor, distance)
}

struct Cursor<'a> {
    process: &'a Process,
    at: u64,
    end: u64,
}

impl<'a> Cursor<'a> {
    fn record(process: &'a Process, at: u64) -> Option<Self> {
        let length = u32::from_le_bytes(process.read(at)?);
        Some(Self { process, at: at + 4, end: at + 4 + u64::from(length) })
    }

    fn bytes<const LENGTH: usize>(&mut self) -> Option<[u8; LENGTH]> {
        self.at += LENGTH as u64;
        self.process.read(self.at - LENGTH as u64).filter(|_| self.at <= self.end)
    }

    fn word(&mut self) -> Option<u32> {
        self.bytes().map(u32::from_le_bytes)
    }

    /// A LEB128 number and how many bits it had.
    fn number(&mut self) -> Option<(i64, u32)> {
        let mut value = 0;
        for shift in (0..49).step_by(7) {
            let [byte] = self.bytes()?;
            value |= i64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some((value, shift + 7));
            }
        }
        None
    }

    fn unsigned(&mut self) -> Option<i64> {
        self.number().map(|(value, _)| value)
    }

    fn signed(&mut self) -> Option<i64> {
        self.number().map(|(value, bits)| value << (64 - bits) >> (64 - bits))
    }

    fn skip_block(&mut self) -> Option<()> {
        let length = self.unsigned()?;
        self.at += length as u64;
        Some(())
    }

    /// The rules that hold `distance` bytes into the function. The comments give the `DW_CFA_` names.
    fn execute(&mut self, initial: Rules, data_factor: i64, distance: u64) -> Option<Rules> {
        let (mut rules, mut remembered, mut location) = (initial, Vec::new(), 0);
        while self.at < self.end && location <= distance {
            let [code] = self.bytes()?;
            let low = usize::from(code & 0x3f);
            match code {
                0x40..0x80 => location += low as u64, // advance_loc
                0x02 => location += u64::from(self.bytes::<1>()?[0]),
                0x03 => location += u64::from(u16::from_le_bytes(self.bytes()?)),
                0x04 => location += u64::from(self.word()?),
                0x80..0xc0 => *rules.saved.get_mut(low)? = Some(self.unsigned()?.checked_mul(data_factor)?), // offset
                0xc0.. => *rules.saved.get_mut(low)? = initial.saved[low.min(COUNT - 1)],                    // restore
                0x07 => *rules.saved.get_mut(self.unsigned()? as usize)? = None, // undefined
                0x0a => remembered.push(rules),                                  // remember_state
                0x0b => rules = remembered.pop()?,                               // restore_state
                0x0c => (rules.base_register, rules.base_offset) = (self.unsigned()? as usize, self.unsigned()?), // def_cfa
                0x0d => rules.base_register = self.unsigned()? as usize, // def_cfa_register
                0x0e => rules.base_offset = self.unsigned()?,            // def_cfa_offset
                0x2e => _ = self.unsigned()?,                            // GNU_args_size
                0x00 => {}                                               // nop
                _ => return None,
            }
        }
        Some(rules)
    }
}
