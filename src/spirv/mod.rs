//! SPIR-V modules: a lossless representation, what can be learned from it, and how it is edited.

mod binary;
mod gate;
mod grammar;
mod instruction;
mod limits;
mod module;
mod outline;
pub mod tools;
mod types;

pub use binary::is_binary;
pub use gate::{Gate, repair};
pub use instruction::{Id, Instruction, Key, NO_ID, Operand};
pub use limits::check_size;
pub use module::{EntryPoint, Header, Module};
pub use outline::{Block, Function};
pub use rspirv::spirv::Op;
pub use types::{Layout, Type};
