//! The steps that work-items take together.

use std::rc::Rc;

use super::{Block2d, Extent, MatrixAccess, Pointer, Product, Shape};
use crate::interpreter::combine::Combine;
use crate::interpreter::value::{Register, Scalar};

pub struct Collective {
    /// Or else a sub-group.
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
    Barrier { scope: Register, semantics: Register, part: BarrierPart },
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
    Block2d(Box<Block2d>),
    Matrix(Box<MatrixAccess>),
    Product(Box<Product>),
    Coordinates { extent: Extent, index: Register },
}

/// A split barrier orders what comes before its first part with what comes after its second.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BarrierPart {
    Whole,
    Arrive,
    Wait,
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
