//! What we know of Intel's graphics compiler: ocloc, its switches, its dumps and IR, and which pass is to blame.

mod blame;
mod code;
mod dumps;
mod lift;
mod llvm;
pub mod ocloc;
mod replay;
pub mod switches;
pub mod trail;

pub use blame::{Blame, Stages, blame_through_codegen};
pub use code::Code;
pub use dumps::{Build, READER};
#[cfg(fuzzing)]
pub use lift::lift;
pub use ocloc::{Ocloc, disassembler_among, programs_behind, version_among, version_numbers};
pub use replay::Replay;
