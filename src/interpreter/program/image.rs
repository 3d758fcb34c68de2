//! The steps that use an image.

use crate::interpreter::value::{ObjectId, Register, Scalar};

/// A sampled image is its image's object, with its sampler from this bit on.
pub const SAMPLER_SHIFT: u32 = ObjectId::BITS;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ImageAction {
    Sample,
    Read,
    Write,
    Size,
    Order,
    Format,
}

pub struct ImageStep {
    pub action: ImageAction,
    pub image: Register,
    /// The first of two coordinates.
    pub place: Register,
    pub coordinate: Scalar,
    /// The first lane of the colour, or of a query's answer.
    pub value: Register,
    pub scalar: Scalar,
}
