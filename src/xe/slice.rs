//! Finds the instructions that computed one byte of the output, by reading a log of the run backwards.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::instruction::{Alu, Instruction, Op, Operand};
use super::memory::Surface;
use super::payload::Payload;
use super::program::Program;

/// About 500 MB. A reduced launch needs a few thousand.
const MOST_EVENTS: usize = 16 << 20;
/// Any kernel has these, so one of them says little about a bug. It takes a few to make a signature.
const EVERYDAY: [&str; 19] = [
    "add", "add3", "addc", "subb", "mul", "mad", "mach", "macl", "and", "or", "xor", "not", "bfn", "shl", "shr", "asr",
    "cmp", "sel", "fbl",
];
const STEPS_NAMED: usize = 3;
/// Beyond this, what computed the addresses is left out: with stack calls or spills, that is most of the kernel.
const MOST_LINES_WITH_CONTEXT: usize = 80;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Location {
    Register { thread: u32, at: u32 },
    Memory(u64),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    /// Of an address or a rounding mode, which bears on a value but is no part of it.
    ReadContext,
    Write,
}

enum Event {
    /// The start of the instruction with this index.
    Step(usize),
    /// `bits` are those of each byte.
    Access { lane: u32, access: Access, location: Location, size: u8, bits: u8 },
}

#[derive(Default)]
pub struct Log {
    events: Vec<Event>,
    arguments: Surface,
    constants: Surface,
}

/// The machine instructions behind a byte.
pub struct Slice {
    /// In the order of the code, each with its offset.
    pub lines: Vec<String>,
    /// The last unusual step that made the value, or else the last few. It names no register.
    pub origin: String,
}

impl Location {
    fn bytes(self, size: u8) -> impl Iterator<Item = Self> {
        (0..size).map(move |index| match self {
            Self::Register { thread, at } => Self::Register { thread, at: at + u32::from(index) },
            Self::Memory(address) => Self::Memory(address + u64::from(index)),
        })
    }

    fn is_in(self, surface: Surface) -> bool {
        matches!(self, Self::Memory(address) if (surface.base..surface.base + surface.size).contains(&address))
    }
}

impl Log {
    pub(super) fn begin(&mut self, payload: &Payload) {
        (self.arguments, self.constants) = (payload.in_memory, payload.constants);
    }

    pub(super) fn step(&mut self, instruction: usize) {
        self.push(Event::Step(instruction));
    }

    pub(super) fn note(&mut self, lane: usize, access: Access, location: Location, size: usize, bits: u8) {
        self.push(Event::Access { lane: lane as u32, access, location, size: size as u8, bits });
    }

    fn push(&mut self, event: Event) {
        if self.events.len() < MOST_EVENTS {
            self.events.push(event);
        }
    }

    /// `None` if the run was too long to log.
    pub(super) fn slice(&self, program: &Program, address: u64) -> Option<Slice> {
        (self.events.len() < MOST_EVENTS).then_some(())?;
        let (values, sources) = self.follow(address, false);
        let mut seen = FxHashSet::default();
        let mut steps: Vec<_> = values.iter().filter_map(|&index| computation(&program.instructions[index])).collect();
        steps.retain(|name| seen.insert(name.clone()));
        let origin = match steps.iter().find(|name| !EVERYDAY.contains(&name.as_str())) {
            Some(unusual) => unusual.clone(),
            None if values.is_empty() => "a missing store".into(),
            None if !steps.is_empty() => steps[..steps.len().min(STEPS_NAMED)].join(" < "),
            None if sources.iter().any(|source| source.is_in(self.constants)) => "a load of constant data".into(),
            None => "a copy".into(),
        };
        let base = program.instructions.first()?.address;
        let line = |index: usize| {
            format!("{:04x}  {}", program.instructions[index].address - base, program.instructions[index].text)
        };
        let with_context = BTreeSet::from_iter(self.follow(address, true).0);
        let shown =
            if with_context.len() > MOST_LINES_WITH_CONTEXT { BTreeSet::from_iter(values) } else { with_context };
        Some(Slice { lines: shown.into_iter().map(line).collect(), origin })
    }

    /// The instructions that the byte depends on, from the last to run, and the bytes that none of them wrote.
    fn follow(&self, address: u64, with_context: bool) -> (Vec<usize>, Vec<Location>) {
        let mut wanted = FxHashMap::from_iter([(Location::Memory(address), u8::MAX)]);
        let (mut found, mut lanes) = (Vec::new(), FxHashSet::default());
        for event in self.events.iter().rev() {
            match *event {
                Event::Step(index) => found.extend(lanes.drain().next().map(|_| index)),
                Event::Access { lane, access: Access::Write, location, size, bits } => {
                    for byte in location.bytes(size) {
                        if let Some(missing) = wanted.get_mut(&byte).filter(|missing| **missing & bits != 0) {
                            *missing &= !bits;
                            lanes.insert(lane);
                        }
                    }
                }
                Event::Access { lane, .. } if !lanes.contains(&lane) => {}
                // How the prologue fetches the arguments is of no interest.
                Event::Access { location, .. } if location.is_in(self.arguments) => lanes.clear(),
                Event::Access { access: Access::ReadContext, .. } if !with_context => {}
                Event::Access { location, size, bits, .. } => {
                    location.bytes(size).for_each(|byte| *wanted.entry(byte).or_default() |= bits);
                }
            }
        }
        (found, wanted.into_iter().filter(|(_, missing)| *missing != 0).map(|(location, _)| location).collect())
    }
}

/// Such as `rol`, or `mov f to hf` for a move that changes its value. `None` if it only moves bits.
fn computation(instruction: &Instruction) -> Option<String> {
    let is_narrow_negation = |it: &Operand| (it.is_negated || it.is_absolute) && !it.ty.is_float() && it.ty.bits() < 32;
    let name = instruction.text.split(' ').find(|word| !word.starts_with('('))?;
    match (instruction.op, instruction.sources.first()) {
        (Op::Send(_), _) => None,
        (Op::Alu(Alu::And | Alu::Or | Alu::Xor | Alu::Not), _) => Some(name.into()),
        _ if instruction.sources.iter().any(is_narrow_negation) => Some("the negation of a byte or a word".into()),
        (Op::Alu(Alu::Mov), Some(source)) => {
            let (to, from) = (instruction.destination.ty, source.ty);
            let sign = if source.is_negated {
                "-"
            } else if source.is_absolute {
                "abs "
            } else {
                ""
            };
            let converts = to != from && (to.is_float() || from.is_float());
            (converts || !sign.is_empty() || instruction.saturates)
                .then(|| format!("mov {sign}{from:?} to {to:?}").to_lowercase())
        }
        _ => Some(name.split(".0x").next()?.into()),
    }
}
