//! Why a run has no result, in words for the user.

use std::fmt;

use super::value::{Cause, Origin, Site};
use crate::run::Undefinedness;
use crate::spirv::{Id, Module, NO_ID, Op, Operand};

const MAX_QUOTED_IDS: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Not the module's fault: the interpreter cannot model it, or was stopped.
    CannotTell,
    Uninitialised,
    UndefinedValue,
    OutOfBounds,
    UnknownAddress,
    Misaligned,
    DeadMemory,
    ReadOnly,
    WrongSpace,
    Race,
    AtomicOrder,
    Divergence,
    DivisionByZero,
    Wrap,
    Unreachable,
    Recursion,
    BrokenPromise,
    InvalidOperand,
    WorkGroupSize,
    AddressDependent,
    SubGroupSize,
    MatrixElements,
    Imprecise,
    StepBudget,
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Self::CannotTell => "the interpreter cannot run this",
            Self::Uninitialised => "uninitialised",
            Self::UndefinedValue => "undefined value",
            Self::OutOfBounds | Self::UnknownAddress => "out of bounds",
            Self::Misaligned => "misaligned",
            Self::DeadMemory => "dead memory",
            Self::ReadOnly => "read-only memory",
            Self::WrongSpace => "wrong storage class",
            Self::Race => "race",
            Self::AtomicOrder => "atomic order",
            Self::Divergence => "divergence",
            Self::DivisionByZero => "division by zero",
            Self::Wrap => "wrap",
            Self::Unreachable => "unreachable",
            Self::Recursion => "recursion",
            Self::BrokenPromise => "broken promise",
            Self::InvalidOperand => "invalid operand",
            Self::MatrixElements => "matrix elements",
            Self::WorkGroupSize => "work-group size",
            Self::AddressDependent => "address-dependent output",
            Self::SubGroupSize => "sub-group size",
            Self::Imprecise => "imprecise",
            Self::StepBudget => "step budget",
        }
    }

    pub fn undefinedness(self) -> Option<Undefinedness> {
        use Kind::*;
        Some(match self {
            CannotTell => return None,
            UnknownAddress => Undefinedness::UnknownAddress,
            AtomicOrder | AddressDependent | SubGroupSize | MatrixElements | Imprecise | StepBudget => {
                Undefinedness::Open
            }
            _ => Undefinedness::BrokenRule,
        })
    }

    pub fn because(self, detail: impl Into<String>) -> Box<Fault> {
        Box::new(Fault { kind: self, detail: detail.into() })
    }
}

#[derive(Clone, Debug)]
pub struct Fault {
    pub kind: Kind,
    pub detail: String,
}

/// Boxed, so that the result of a step fits in a register.
pub type Ran<T = ()> = Result<T, Box<Fault>>;

impl Fault {
    /// Bits from `origin` are used as `role`, such as "a branch".
    pub(super) fn reaches(module: &Module, origin: Origin, role: &str) -> Box<Self> {
        let (kind, what) = match origin.cause() {
            Cause::Unmodelled => (Kind::CannotTell, "the unknown value of"),
            Cause::Uninitialised => (Kind::Uninitialised, "a never-written part of"),
            Cause::Padding => (Kind::Uninitialised, "padding from"),
            Cause::Nan => (Kind::UndefinedValue, "the sign or payload of a NaN from"),
            Cause::Imprecise => (Kind::Imprecise, "a value that a device may compute otherwise in"),
            Cause::Undef => (Kind::UndefinedValue, "the arbitrary result of"),
            Cause::Order => (Kind::AtomicOrder, "a value that depends on which work-item comes first to"),
            Cause::AbsentLane => (Kind::UndefinedValue, "the value of an absent work-item in"),
            Cause::Shift => (Kind::UndefinedValue, "a shift by the whole width or more in"),
            Cause::OpenIndex => (Kind::UndefinedValue, "a shift or an index by an open value from"),
            Cause::Operands => (Kind::UndefinedValue, "the result for operands outside the range of"),
            Cause::FastMath => (Kind::UndefinedValue, "a NaN or infinity that fast math rules out in"),
            Cause::Wrap => (Kind::Wrap, "an overflow that a decoration rules out in"),
            Cause::OutOfBounds => (Kind::OutOfBounds, "a pointer that leaves its object in"),
            Cause::Dead => (Kind::DeadMemory, "a value read outside its variable's lifetime by"),
            Cause::WrongSpace => (Kind::WrongSpace, "a pointer to other memory than is claimed by"),
        };
        kind.because(format!("{what} {} reaches {role}", quote(module, origin.site())))
    }

    /// Adds to the end of the message.
    pub(super) fn and(mut self: Box<Self>, more: &str) -> Box<Self> {
        self.detail += more;
        self
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}: {}", self.kind.name(), self.detail)
    }
}

/// An instruction as `spirv-dis --raw-id` would show it, with ids only, and its place in the source.
pub fn quote(module: &Module, site: Site) -> String {
    let Some(instruction) = module.instructions().get(site as usize) else { return "an instruction".into() };
    let mut words = vec![instruction.name()];
    if instruction.result != NO_ID {
        words.insert(0, format!("%{} =", instruction.result));
    }
    let ids = instruction.operands.iter().filter(|operand| matches!(operand, Operand::Id(_)));
    words.extend(ids.take(MAX_QUOTED_IDS).map(|id| format!("%{}", id.word())));
    let name = match instruction.op {
        Op::ExtInst => super::decode::extended_name(module, instruction),
        Op::FunctionCall => symbol(module, instruction.word(0)),
        _ => symbol(module, instruction.result),
    };
    let name = name.map(|name| format!(" ({})", name.escape_debug())).unwrap_or_default();
    let locations = module.source_of(site as usize);
    let line = locations.first().map(|at| format!(" ({}:{})", module.file_name(at).escape_debug(), at.line));
    let line = line.unwrap_or_default();
    format!("`{}`{name}{line}", words.join(" "))
}

/// What the module calls `id`.
fn symbol(module: &Module, id: Id) -> Option<String> {
    module.linkage(id).map(|linkage| linkage.name).or_else(|| module.name(id))
}
