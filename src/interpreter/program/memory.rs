//! The objects in memory, and the operands of the steps that reach them.

use std::rc::Rc;

use rspirv::spirv::BuiltIn;

use crate::interpreter::combine::Combine;
use crate::interpreter::value::{Register, Scalar, Site, Space};

/// A pointer operand, and the alignment that its use claims.
#[derive(Clone, Copy)]
pub struct Pointer {
    pub register: Register,
    pub space: Space,
    pub align: u64,
}

/// An access chain: `base`, plus `offset` bytes, plus each index times its stride.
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
    /// `None` if nothing uses the value that it finds.
    pub to: Option<Register>,
    pub pointer: Pointer,
    pub scope: Register,
    pub semantics: Register,
    pub scalar: Scalar,
    pub value: Register,
    pub action: AtomicAction,
}

#[derive(Clone, Copy)]
pub enum AtomicAction {
    Load,
    /// A volatile load, which is how OpenCL 1.2 starts a loop of compare-and-swap. It may read any memory.
    Volatile,
    Store,
    Exchange,
    /// With the semantics that it has if it fails.
    CompareExchange {
        expected: Register,
        on_failure: Register,
    },
    Update(Combine),
}

impl AtomicAction {
    /// Whether it may.
    pub fn writes(self) -> bool {
        !matches!(self, Self::Load | Self::Volatile)
    }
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

impl Shape {
    /// A scalar or a vector.
    pub fn row(scalar: Scalar, lanes: u32) -> Rc<Self> {
        let stride = scalar.bytes().next_power_of_two();
        let leaves = (0..lanes as usize).map(|lane| Leaf { offset: lane * stride, scalar }).collect();
        let extent = (lanes as usize).saturating_sub(1) * stride + scalar.bytes();
        Rc::new(Self { leaves, extent, element: Some(scalar), ..Self::default() })
    }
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
    /// The launch's value with this index.
    Argument(usize),
    Allocation(usize),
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
    #[inline(always)]
    pub fn is_per_item(&self) -> bool {
        matches!(self.contents, Contents::Variable { .. } | Contents::BuiltIn { .. })
    }

    pub fn is_padding(&self, offset: usize) -> bool {
        self.padding.as_ref().is_some_and(|pattern| pattern[offset % pattern.len()])
    }
}
