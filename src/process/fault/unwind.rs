//! From one x86-64 frame to its caller, by the call frame information that C++ exceptions use (`.eh_frame`).
//! It knows what compilers emit for ordinary functions, and ends the backtrace at anything else.

use super::image::Process;

const COUNT: usize = 17;
const STACK_POINTER: usize = 7;
const RETURN_ADDRESS: usize = 16;

/// In DWARF's numbering.
#[derive(Clone, Copy)]
pub struct Registers(pub [u64; COUNT]);

/// A register plus an offset, or the word that is stored there.
#[derive(Clone, Copy, Default)]
struct Sum {
    register: usize,
    offset: i64,
    loaded: bool,
}

/// Stands in a [`Sum`] for the caller's stack pointer.
const BASE: usize = COUNT;

/// How to find the caller's stack pointer, and where its other registers are saved.
#[derive(Clone, Copy, Default)]
struct Rules {
    base: Sum,
    saved: [Option<Sum>; COUNT],
}

impl Sum {
    fn of(register: usize, offset: i64) -> Self {
        Self { register, offset, loaded: false }
    }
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
        let mut rules = Rules { base: Sum::of(STACK_POINTER, 8), ..Rules::default() };
        rules.saved[RETURN_ADDRESS] = Some(Sum::of(BASE, -8));
        self.restore(process, &rules)
    }

    /// `index` is the `.eh_frame_hdr` of the image that holds `address`.
    pub fn caller(self, process: &Process, index: u64, address: u64) -> Option<Self> {
        self.restore(process, &rules_at(process, find_entry(process, index, address)?, address)?)
    }

    fn restore(self, process: &Process, rules: &Rules) -> Option<Self> {
        rules.saved[RETURN_ADDRESS]?;
        let load = |address| process.read(address).map(u64::from_le_bytes);
        let evaluate = |sum: Sum, base: u64| {
            let address = self.0.get(sum.register).unwrap_or(&base).wrapping_add_signed(sum.offset);
            if sum.loaded { load(address) } else { Some(address) }
        };
        let (base, mut caller) = (evaluate(rules.base, 0)?, self);
        for (register, place) in caller.0.iter_mut().zip(rules.saved) {
            if let Some(place) = place {
                *register = load(evaluate(place, base)?)?;
            }
        }
        caller.0[STACK_POINTER] = base;
        Some(caller)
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

    /// The only expressions that a function with a realigned stack needs: `DW_OP_breg`, then perhaps `DW_OP_deref`.
    fn expression(&mut self) -> Option<Sum> {
        let length = self.unsigned()?;
        let end = self.at + length as u64;
        let register = usize::from(self.bytes::<1>()?[0].checked_sub(0x70)?);
        let (offset, loaded) = (self.signed()?, self.at < end && self.bytes()? == [0x06]);
        (self.at == end && register < COUNT).then_some(Sum { register, offset, loaded })
    }

    /// The rules that hold `distance` bytes into the function.
    fn execute(&mut self, initial: Rules, data_factor: i64, distance: u64) -> Option<Rules> {
        let (mut rules, mut remembered, mut location) = (initial, Vec::new(), 0);
        while self.at < self.end && location <= distance {
            let [code] = self.bytes()?;
            let low = usize::from(code & 0x3f);
            match code {
                ADVANCE..OFFSET => location += low as u64,
                ADVANCE_1 => location += u64::from(self.bytes::<1>()?[0]),
                ADVANCE_2 => location += u64::from(u16::from_le_bytes(self.bytes()?)),
                ADVANCE_4 => location += u64::from(self.word()?),
                OFFSET..RESTORE => {
                    *rules.saved.get_mut(low)? = Some(Sum::of(BASE, self.unsigned()?.checked_mul(data_factor)?));
                }
                RESTORE.. => *rules.saved.get_mut(low)? = *initial.saved.get(low)?,
                UNDEFINED => *rules.saved.get_mut(self.unsigned()? as usize)? = None,
                EXPRESSION => {
                    let place = rules.saved.get_mut(self.unsigned()? as usize)?;
                    *place = Some(self.expression()?);
                }
                REMEMBER_STATE => remembered.push(rules),
                RESTORE_STATE => rules = remembered.pop()?,
                DEF_CFA => rules.base = Sum::of(self.unsigned()? as usize, self.unsigned()?),
                DEF_CFA_REGISTER => rules.base.register = self.unsigned()? as usize,
                DEF_CFA_OFFSET => rules.base.offset = self.unsigned()?,
                DEF_CFA_EXPRESSION => rules.base = self.expression()?,
                GNU_ARGS_SIZE => _ = self.unsigned()?,
                NOP => {}
                _ => return None,
            }
        }
        Some(rules)
    }
}

// DWARF's `DW_CFA_` codes. The last three carry an operand in their low six bits.
const NOP: u8 = 0x00;
const ADVANCE_1: u8 = 0x02;
const ADVANCE_2: u8 = 0x03;
const ADVANCE_4: u8 = 0x04;
const UNDEFINED: u8 = 0x07;
const REMEMBER_STATE: u8 = 0x0a;
const RESTORE_STATE: u8 = 0x0b;
const DEF_CFA: u8 = 0x0c;
const DEF_CFA_REGISTER: u8 = 0x0d;
const DEF_CFA_OFFSET: u8 = 0x0e;
const DEF_CFA_EXPRESSION: u8 = 0x0f;
const EXPRESSION: u8 = 0x10;
const GNU_ARGS_SIZE: u8 = 0x2e;
const ADVANCE: u8 = 0x40;
const OFFSET: u8 = 0x80;
const RESTORE: u8 = 0xc0;
