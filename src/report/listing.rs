//! A module as text for people to read.

pub use crate::spirv::tools::disassemble as listing;
