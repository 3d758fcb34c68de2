//! The lines of the customer's source that a result's instructions came from.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::input::readable_name;
use crate::spirv::{Module, Op};

/// A reduction that was cut short may leave more than anyone would look up.
const MOST_INSTRUCTIONS: usize = 2000;

/// Its keys are part of `--json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SourceLine {
    #[serde(flatten)]
    pub place: Place,
    /// If the input holds its source.
    pub text: Option<String>,
    /// The calls through which it was inlined, the outermost last.
    pub inlined_at: Vec<Place>,
    /// What is left of it, such as `OpFDiv`.
    pub instructions: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub file: String,
    pub line: u64,
    pub function: Option<String>,
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}:{}", self.file.escape_debug(), self.line)?;
        self.function.iter().try_for_each(|function| write!(out, " in {}", function.escape_debug()))
    }
}

pub fn has_lines(input: &Module) -> bool {
    input.instructions().iter().any(|instruction| input.is_debug_info(instruction))
}

/// Those that compute something come first. `result` was made from `input` in this process.
pub fn lines(input: &Module, result: &Module) -> Vec<SourceLine> {
    let mut code: Vec<_> = result.code().filter(|it| !matches!(it.op, Op::Return | Op::Branch)).collect();
    if code.len() > MOST_INSTRUCTIONS {
        return Vec::new();
    }
    code.sort_by_key(|instruction| !instruction.computes());
    let mut lines: Vec<SourceLine> = Vec::new();
    for instruction in code {
        // An edit may have made another operation of it.
        let Some(origin) = instruction.origin().filter(|&at| input[at].opcode() == instruction.opcode()) else {
            continue;
        };
        let locations = input.source_of(origin);
        let mut places = locations.iter().map(|at| Place {
            file: input.file_name(at),
            line: at.line,
            function: at.function.as_deref().map(readable_name),
        });
        let Some(place) = places.next() else { continue };
        let inlined_at: Vec<_> = places.collect();
        let known = lines.iter().position(|line| (&line.place, &line.inlined_at) == (&place, &inlined_at));
        let at = known.unwrap_or_else(|| {
            let text = input.source_text(&locations[0]);
            lines.push(SourceLine { place, text, inlined_at, instructions: Vec::new() });
            lines.len() - 1
        });
        let (names, name) = (&mut lines[at].instructions, instruction.name());
        if !names.contains(&name) {
            names.push(name);
        }
    }
    lines
}
