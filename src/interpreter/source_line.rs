//! Where in the source an instruction came from, by the module's debug information.

use crate::spirv::{Id, Instruction, Module, Op};

/// The numbers of these instructions in the NonSemantic debug sets.
const DEBUG_SOURCE: u32 = 35;
const DEBUG_LINE: u32 = 103;
const DEBUG_NO_LINE: u32 = 104;

/// As `file:line`. A line holds until the next one, or the end of its block.
pub fn source_line(module: &Module, position: usize) -> Option<String> {
    let is_debug = |it: &Instruction, number| it.op == Op::ExtInst && module.is_debug_info(it) && it.word(1) == number;
    let text = |id: Id| module.def(id).filter(|it| it.op == Op::String).map(|it| it.string(0).0);
    module.function_at(position)?;
    for earlier in module.instructions()[..position].iter().rev() {
        let (file, line) = match earlier.op {
            Op::Line => (text(earlier.word(0))?, earlier.word(1).into()),
            _ if is_debug(earlier, DEBUG_LINE) => {
                // DPC++ names the file's string, and not its source.
                let source = module.def(earlier.word(2)).filter(|source| is_debug(source, DEBUG_SOURCE));
                (text(source.unwrap_or(earlier).word(2))?, module.constant_bits(earlier.word(3))?)
            }
            Op::NoLine | Op::Function => return None,
            _ if earlier.is_terminator() || is_debug(earlier, DEBUG_NO_LINE) => return None,
            _ => continue,
        };
        // Compilers give line 0 to code that has no one place.
        return (line != 0).then(|| format!("{}:{line}", file.escape_debug()));
    }
    None
}
