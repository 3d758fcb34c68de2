//! How something that was not SPIR-V became a module.

use std::fmt;

use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Translation {
    /// "OpenCL C", "LLVM IR" or "a zebin".
    pub language: &'static str,
    /// Shell lines that make `module.spv` again, in the folder of the input file.
    pub commands: Vec<String>,
}

impl fmt::Display for Translation {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "the input is {}, and its SPIR-V comes from:", self.language)?;
        self.commands.iter().try_for_each(|line| write!(out, "\n    {}", line.replace(char::is_control, " ")))
    }
}
