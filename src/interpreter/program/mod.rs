//! A kernel and its launch, decoded: steps over registers, and the objects in memory.
//!
//! Kernels cannot recurse, so every value and every variable has one fixed place in a work-item. The decoder checks
//! that each register range that a step names exists.

mod collective;
mod image;
mod matrix;
mod memory;

use std::rc::Rc;

pub use collective::{BarrierPart, Collective, GroupAction, Shuffle, Span};
pub use image::{ImageAction, ImageStep, SAMPLER_SHIFT};
pub use matrix::{Block2d, BlockAction, Extent, MatrixAccess, MatrixLayout, Part, Product};
pub use memory::{Atomic, AtomicAction, Cast, Chain, Contents, Index, Leaf, Object, Pointer, Shape};

use super::float::Flushes;
use super::rule::Map;
use super::value::{Lane, ObjectId, Register, Site};
use super::vector::VectorStep;
use crate::spirv::Id;

/// Always holds a defined 0.
pub const ZERO: Register = 0;

/// An index into [`Program::steps`].
pub type Pc = u32;

/// An index into [`Program::edges`].
pub type EdgeId = u32;

/// The kernel's index in [`Program::functions`].
pub const KERNEL: u32 = 0;

/// Handling this many lanes, or other entries of a list, counts as a step.
pub const LANES_PER_STEP: usize = 16;

#[derive(Default)]
pub struct Program {
    pub steps: Vec<Step>,
    pub edges: Vec<Edge>,
    pub functions: Vec<Function>,
    pub loops: Vec<Loop>,
    pub objects: Vec<Object>,
    /// The object of each of the launch's allocations.
    pub allocations: Vec<ObjectId>,
    /// The registers before the prologue.
    pub registers: Vec<Lane>,
    /// Steps that run once, to compute constants, initialise variables and load the arguments.
    pub prologue: Pc,
    pub shared_bytes: usize,
    pub private_bytes: usize,
    pub pointer_bits: u32,
    pub flushes: Flushes,
    /// It has an operation whose error the specification does not bound.
    pub is_estimated: bool,
    pub uses_sub_groups: bool,
}

pub struct Step {
    pub code: Code,
    pub site: Site,
    /// What it takes from the step budget.
    pub cost: u32,
    /// The innermost loop around it, as an index into [`Program::loops`].
    pub in_loop: Option<u32>,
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
    Image(ImageStep),
    /// Skips the next step if this is false.
    Guard(Register),
    Fence {
        scope: Register,
        semantics: Register,
    },
    Collective(Collective),
    Assume(Register),
    Jump(EdgeId),
    Branch {
        condition: Register,
        /// For false, then for true.
        edges: [EdgeId; 2],
    },
    /// The cases are sorted.
    Switch {
        selector: Register,
        default: EdgeId,
        cases: Box<[(u64, EdgeId)]>,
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
    /// Notes a block for the trace. Like `Observe`, which notes a value, only in a program that is traced.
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
    /// If the target is a loop's header.
    pub counter: Option<Count>,
    /// From and to.
    pub labels: (Id, Id),
}

/// What an edge does to a loop's count of iterations.
#[derive(Clone, Copy)]
pub enum Count {
    Reset(Register),
    Advance(Register),
}

pub struct Loop {
    pub header: Pc,
    pub counter: Register,
    /// The loop around this one.
    pub parent: Option<u32>,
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
