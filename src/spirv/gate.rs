//! Decides from spirv-val's first error whether a candidate may go to the oracle.

use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::tools::{Complaint, Validator};
use super::{Instruction, Key, Module, Op, Operand};
use crate::process::Cancel;

/// spirv-val's environments, strictest first, each with the newest SPIR-V that it takes.
type Environments = &'static [(&'static str, (u8, u8))];
const VULKAN: Environments = &[
    ("vulkan1.0", (1, 0)),
    ("vulkan1.1", (1, 3)),
    ("vulkan1.1spv1.4", (1, 4)),
    ("vulkan1.2", (1, 5)),
    ("vulkan1.3", (1, 6)),
    ("vulkan1.4", (1, 6)),
];
/// spirv-val treats 2.1 as 2.0.
const OPENCL: Environments = &[("opencl1.2", (1, 0)), ("opencl2.0", (1, 0)), ("opencl2.2", (1, 2))];

/// Stops broken candidates before they cost an oracle call.
pub struct Gate {
    validator: Option<Validator>,
}

impl Gate {
    /// Whether it runs spirv-val.
    pub fn validates(&self) -> bool {
        self.validator.is_some()
    }

    /// With no validator, only the structural check applies.
    pub fn new(validator: Option<Validator>) -> Self {
        Self { validator }
    }

    /// From now on, holds modules to the strictest environment that `input` is valid for, and names it.
    pub fn hold_to_environment_of(&mut self, input: &Module, cancel: &Cancel) -> Result<Option<&'static str>> {
        let environments = if input.has_logical_pointers() { VULKAN } else { OPENCL };
        for &(name, _) in environments.iter().filter(|&&(_, newest)| input.version() <= newest) {
            let Some(stricter) = self.validator.as_ref().and_then(|validator| validator.targeting(name)) else { break };
            if stricter.validate(input, cancel)?.is_none() {
                self.validator = Some(stricter);
                return Ok(Some(name));
            }
        }
        Ok(None)
    }

    pub fn inspect(&self, module: &Module, cancel: &Cancel) -> Result<Option<Complaint>> {
        self.validator.as_ref().map_or(Ok(None), |validator| validator.validate(module, cancel))
    }
}

/// Whether `edited`'s first error was in `base` already: it is the same error, or one that the base's first error hid.
pub fn is_inherited((base, old): (&Module, &Complaint), (edited, new): (&Module, &Complaint)) -> bool {
    static IDS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\d+\[%[^\]]*\]|%\w+|\d+").expect("a fixed pattern"));
    let blamed = |module: &Module, complaint: &Complaint| Some(module.instructions().get(complaint.position?)?.key);
    let (old_key, new_key) = (blamed(base, old), blamed(edited, new));
    if old_key == new_key && IDS.replace_all(&old.message, "") == IDS.replace_all(&new.message, "") {
        return true;
    }
    let is_unchanged = |key: Key| fingerprint(base, key).is_some_and(|before| Some(before) == fingerprint(edited, key));
    let features = |module: &Module| {
        module.globals().iter().filter(|global| matches!(global.op, Op::Capability | Op::Extension)).count()
    };
    // spirv-val checks in a fixed order, so while the old error stands, a different first error is a new one.
    old_key.is_none_or(|key| !is_unchanged(key))
        && new_key.is_some_and(is_unchanged)
        && features(base) == features(edited)
}

/// What validation looks at in an instruction, free of id numbers: its own words, and those of what it uses.
fn fingerprint(module: &Module, key: Key) -> Option<Vec<(u16, Vec<Option<u32>>)>> {
    let describe = |instruction: &Instruction| {
        let key_of = |id| module.def(id).map(|definition| definition.key);
        let operands = instruction.operands.iter().map(|&operand| match operand {
            Operand::Literal(word) => Some(word),
            Operand::Id(id) | Operand::Pinned(id) => key_of(id),
        });
        (instruction.opcode(), operands.chain([key_of(instruction.result_type)]).collect())
    };
    let instruction = module.instructions().iter().find(|instruction| instruction.key == key)?;
    let types = instruction.uses().filter_map(|id| module.def(module.type_of(id)).or(module.def(id)));
    Some(std::iter::once(instruction).chain(types).map(describe).collect())
}
