//! A SPIR-V test-case reducer. The command line is the product; this library only holds its parts.

mod batch;
mod cli;
mod drivers;
mod files;
#[cfg(fuzzing)]
pub mod fuzzing;
mod igc;
mod input;
mod interpreter;
mod launch;
mod oracle;
mod passes;
mod process;
mod recorder;
mod reduction;
mod report;
mod run;
mod search;
mod spirv;
mod targets;
mod xe;

pub use cli::main;

// `needs` looks for tools when the tests are compiled. This makes cargo compile them again when PATH changes.
#[cfg(test)]
const _: Option<&str> = option_env!("PATH");
