//! Decides from spirv-val's first error whether a candidate may go to the oracle.

use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::tools::{Finding, Validator};
use super::{Instruction, Key, Module, Op, Operand};
use crate::process::Cancel;

/// Stops broken candidates before they cost an oracle call.
pub struct Gate {
    validator: Option<Validator>,
}

impl Gate {
    /// With no validator, only the structural check applies.
    pub fn new(validator: Option<Validator>) -> Self {
        Self { validator }
    }

    pub fn inspect(&self, module: &Module, cancel: &Cancel) -> Result<Option<Finding>> {
        self.validator.as_ref().map_or(Ok(None), |validator| validator.validate(module, cancel))
    }
}

/// Whether `edited`'s first error was in `base` already: it is the same error, or one that the base's first error hid.
pub fn is_inherited((base, old): (&Module, &Finding), (edited, new): (&Module, &Finding)) -> bool {
    static IDS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\d+\[%[^\]]*\]|%\w+|\d+").expect("a fixed pattern"));
    let blamed = |module: &Module, finding: &Finding| Some(module.instructions().get(finding.position?)?.key);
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
