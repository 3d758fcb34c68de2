//! The operands of the steps in which a sub-group moves and multiplies matrices.

use super::Pointer;
use crate::interpreter::product::Elements;
use crate::interpreter::value::Register;

/// Of a cooperative matrix, whose elements the work-items of a sub-group share out equally.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Extent {
    pub rows: u32,
    pub columns: u32,
}

#[derive(Clone, Copy)]
pub enum MatrixLayout {
    RowMajor,
    ColumnMajor,
    /// By rows, but each word of 32 bits holds a column of several.
    Packed,
}

pub struct MatrixAccess {
    pub pointer: Pointer,
    pub extent: Extent,
    pub layout: MatrixLayout,
    /// In elements.
    pub stride: Register,
    pub writes: bool,
}

/// One work-item's part of a matrix.
#[derive(Clone, Copy)]
pub struct Part {
    pub register: Register,
    pub lanes: u32,
    /// Of a lane, which may hold several elements.
    pub bits: u32,
}

/// `a * b + c`, where `a` has `inner` columns.
pub struct Product {
    pub parts: [Part; 3],
    pub elements: Elements,
    pub inner: u32,
    /// Of `c`, if the matrices are cooperative. Otherwise each work-item holds one column of it.
    pub extent: Option<Extent>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BlockAction {
    Load,
    Transpose,
    /// Packs the elements of several rows into 32 bits.
    Transform,
    Prefetch,
    Store,
}

/// A two-dimensional access of `SPV_INTEL_2d_block_io`.
pub struct Block2d {
    pub action: BlockAction,
    pub element_bytes: u32,
    /// Of one block, in elements.
    pub extent: Extent,
    pub count: u32,
    pub base: Pointer,
    /// The width in bytes, the height and the pitch of the region in memory.
    pub region: [Register; 3],
    /// The column, and in the next register the row.
    pub corner: Register,
    pub corner_bits: u32,
    /// To the work-item's own elements.
    pub private: Pointer,
}
