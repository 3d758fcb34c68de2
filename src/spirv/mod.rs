//! SPIR-V modules: a lossless representation, what can be learned from it, and how it is edited.

mod binary;
mod check;
mod declarations;
mod dominators;
mod flow;
mod gate;
mod grammar;
mod instruction;
pub mod join;
mod limits;
mod mend;
mod module;
mod outline;
mod patch;
mod renumber;
mod repair;
mod requirements;
mod sweep;
mod tidy;
pub mod tools;
mod types;
mod uses;

pub use binary::is_binary;
pub use check::Flaw;
pub use flow::Flow;
pub use gate::{Gate, is_inherited};
pub use instruction::{Id, Instruction, Key, NO_ID, Operand};
pub use limits::check_size;
pub use module::{EntryPoint, Header, Module};
pub use outline::{Block, Function};
pub use patch::Patch;
pub use repair::repair;
pub use requirements::{Requirements, implied_capabilities};
pub use rspirv::spirv::Op;
pub use tidy::Sweep;
pub use types::{Layout, Type};
