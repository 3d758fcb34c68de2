//! A kernel and its launch, decoded: steps over registers, and the objects in memory.
//!
//! Kernels cannot recurse, so every value and every variable has one fixed place in a work-item. The decoder checks
//! that each register range that a step names exists.

use std::rc::Rc;

use rspirv::spirv::BuiltIn;

use super::combine::Combine;
use super::rule::Map;
use super::value::{Lane, ObjectId, Register, Scalar, Site, Space};
use super::vector::VectorStep;
use crate::spirv::Id;

/// Always holds a defined 0.
pub const ZERO: Register = 0;

/// An index into [`Program::steps`].
pub type Pc = u32;

#[derive(Default)]
pub struct Program {
    pub steps: Vec<Step>,
    pub edges: Vec<Edge>,
    /// The kernel comes first.
    pub functions: Vec<Function>,
    pub loops: Vec<Loop>,
    pub objects: Vec<Object>,
    /// The registers before the prologue.
    pub registers: Vec<Lane>,
    /// Steps that run once, to compute constants, initialise variables and load the arguments.
    pub prologue: Pc,
    pub shared_bytes: usize,
    pub private_bytes: usize,
    pub pointer_bits: u32,
    pub uses_sub_groups: bool,
    pub sub_group_size: Option<u32>,
}

pub struct Step {
    pub code: Code,
    pub site: Site,
    /// What it takes from the step budget.
    pub cost: u32,
    /// One more than the index of the innermost loop around it, or 0.
    pub in_loop: u32,
}

pub enum Code {
    Map(Map),
    Move(Move),
    Gather {
        to: Register,
        from: Box<[Register]>,
    },
    Vector(VectorStep),
    /// Takes the address of an object, and gives a private one fresh contents.
    Variable {
        to: Register,
        object: ObjectId,
    },
    Lifetime {
        pointer: Pointer,
        starts: bool,
    },
    /// Checks an `Alignment` decoration.
    Aligned(Pointer),
    Chain(Chain),
    Cast {
        to: Register,
        from: Register,
        lanes: u32,
        cast: Cast,
    },
    Load {
        to: Register,
        pointer: Pointer,
        shape: Rc<Shape>,
    },
    Store {
        from: Register,
        pointer: Pointer,
        shape: Rc<Shape>,
    },
    Initialise {
        from: Register,
        object: ObjectId,
        shape: Rc<Shape>,
    },
    CopyMemory {
        to: Pointer,
        from: Pointer,
        size: Register,
    },
    Atomic(Atomic),
    Fence {
        scope: Register,
        semantics: Register,
    },
    Collective(Collective),
    Assume(Register),
    Jump(u32),
    Branch {
        condition: Register,
        edges: [u32; 2],
    },
    /// The cases are sorted.
    Switch {
        selector: Register,
        default: u32,
        cases: Box<[(u64, u32)]>,
    },
    Call {
        function: u32,
        arguments: Box<[Move]>,
        to: Register,
    },
    Return {
        from: Register,
        lanes: u32,
    },
    Unreachable,
    /// The instruction cannot be run, for this reason.
    Refuse(&'static str),
    /// Only in a program that is traced.
    Visit(Id),
    Observe {
        id: Id,
        from: Register,
        lanes: u32,
    },
}

#[derive(Clone, Copy)]
pub struct Move {
    pub to: Register,
    pub from: Register,
    pub lanes: u32,
}

#[derive(Default)]
pub struct Edge {
    pub target: Pc,
    /// The target's phis, which all happen at once.
    pub moves: Vec<Move>,
    /// A loop counter to reset, or with `true` to advance.
    pub counter: Option<(Register, bool)>,
    pub labels: (Id, Id),
}

pub struct Loop {
    pub header: Pc,
    pub counter: Register,
    /// Like [`Step::in_loop`].
    pub parent: u32,
}

#[derive(Default)]
pub struct Function {
    pub entry: Pc,
    pub variables: Vec<ObjectId>,
    pub promises: Vec<Promise>,
    /// It is declared `Pure` or `Const`.
    pub writes_nothing: bool,
}

/// What a pointer parameter's attributes claim.
#[derive(Clone, Copy)]
pub struct Promise {
    pub parameter: Register,
    pub site: Site,
    pub no_write: bool,
    pub no_read: bool,
    pub no_alias: bool,
    pub no_capture: bool,
}

/// A pointer operand, and the alignment that its use claims.
#[derive(Clone, Copy)]
pub struct Pointer {
    pub register: Register,
    pub space: Space,
    pub align: u64,
}

pub struct Chain {
    pub to: Register,
    pub base: Pointer,
    pub offset: i128,
    pub indices: Box<[Index]>,
    pub in_bounds: bool,
}

pub struct Index {
    pub register: Register,
    pub bits: u32,
    pub stride: u64,
}

#[derive(Clone, Copy)]
pub enum Cast {
    ToInteger {
        bits: u32,
    },
    FromInteger(Space),
    ToGeneric(Space),
    /// A checked cast gives null for a pointer to another space.
    FromGeneric {
        space: Space,
        checked: bool,
    },
    /// The memory semantics that cover what a generic pointer points to.
    Semantics,
}

pub struct Atomic {
    pub to: Option<Register>,
    pub pointer: Pointer,
    pub scope: Register,
    pub scalar: Scalar,
    pub value: Register,
    pub action: AtomicAction,
}

#[derive(Clone, Copy)]
pub enum AtomicAction {
    Load,
    Exchange,
    CompareExchange { expected: Register },
    Update(Combine),
}

/// A step that work-items take together.
pub struct Collective {
    pub whole_group: bool,
    /// Whether every work-item of the group or sub-group has to take part.
    pub needs_all: bool,
    pub to: Register,
    pub value: Register,
    /// Of the result.
    pub lanes: u32,
    /// Of the value.
    pub scalar: Scalar,
    pub action: GroupAction,
}

pub enum GroupAction {
    Barrier { scope: Register, semantics: Register },
    Fold { combine: Combine, span: Span },
    Broadcast { id: Register, dimensions: u32 },
    First,
    Elect,
    AllEqual { lanes: u32 },
    Ballot,
    BallotBit { index: Option<Register> },
    BallotCount(Span),
    BallotFind { highest: bool },
    Shuffle { by: Register, pattern: Shuffle },
    Block { pointer: Pointer, shape: Rc<Shape>, writes: bool },
    AsyncCopy { to: Pointer, from: Pointer, element: u64, count: Register, stride: Register, event: Register },
    Wait { count: Register, events: Pointer },
}

/// The work-items whose values go into one work-item's result.
#[derive(Clone, Copy)]
pub enum Span {
    All,
    Inclusive,
    Exclusive,
    Cluster(u32),
}

#[derive(Clone, Copy)]
pub enum Shuffle {
    Index,
    Xor,
    /// Intel's forms continue into a second value.
    Up {
        previous: Option<Register>,
    },
    Down {
        next: Option<Register>,
    },
    Rotate {
        cluster: Option<u32>,
    },
}

/// How a type's lanes lie in memory.
#[derive(Debug, Default)]
pub struct Shape {
    pub leaves: Vec<Leaf>,
    /// The bytes that a load or store touches.
    pub extent: usize,
    pub has_gaps: bool,
    /// For a scalar or a vector.
    pub element: Option<Scalar>,
    /// The first lane of each member of a struct.
    pub starts: Vec<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Leaf {
    pub offset: usize,
    pub scalar: Scalar,
}

pub struct Object {
    pub site: Site,
    pub space: Space,
    pub size: usize,
    pub align: u64,
    /// Where its bytes start, in the work-item's memory or the shared one.
    pub start: usize,
    pub contents: Contents,
    pub read_only: bool,
    /// Which bytes are padding, as a pattern that repeats.
    pub padding: Option<Rc<[bool]>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Contents {
    Uninitialised,
    Zero,
    Argument(usize),
    /// One for each work-item, while the function runs. A `dormant` one waits for `OpLifetimeStart`.
    Variable {
        function: u32,
        dormant: bool,
    },
    BuiltIn {
        which: BuiltIn,
        scalar: Scalar,
        lanes: usize,
    },
}

impl Object {
    pub fn is_per_item(&self) -> bool {
        matches!(self.contents, Contents::Variable { .. } | Contents::BuiltIn { .. })
    }

    pub fn is_padding(&self, offset: usize) -> bool {
        self.padding.as_ref().is_some_and(|pattern| pattern[offset % pattern.len()])
    }
}
