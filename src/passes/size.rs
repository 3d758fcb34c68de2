//! What "smaller" means. Only a smaller candidate is kept, so the search ends.

use crate::launch::{Candidate, Weight};
use crate::spirv::{Instruction, Module, Op, Type, implied_capabilities};

/// Compared field by field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size {
    pub instructions: usize,
    words: usize,
    complexity: u64,
    work_items: u64,
    launch: Weight,
}

impl Size {
    pub fn of(candidate: &Candidate) -> Self {
        let module = &candidate.module;
        // These count as longer than they are, so that a defined value or a real pointer can replace them.
        let is_null_pointer =
            |value: &Instruction| value.op == Op::ConstantNull && module.pointee(value.result_type).is_some();
        let undefined = module.globals().iter().filter(|value| value.op == Op::Undef || is_null_pointer(value)).count();
        Self {
            instructions: module.instructions().len(),
            words: module.word_count() + 3 * undefined,
            complexity: module.instructions().iter().map(|instruction| complexity(module, instruction)).sum(),
            work_items: candidate.launch.as_ref().map_or(1, |launch| launch.work_items()),
            launch: candidate.launch.as_ref().map(|launch| launch.weight()).unwrap_or_default(),
        }
    }

    /// The share of `larger`'s instructions, or of its work-items, that is gone.
    pub fn gain_over(&self, larger: &Self) -> f64 {
        let kept = self.instructions as f64 / larger.instructions as f64;
        1.0 - kept.min(self.work_items as f64 / larger.work_items as f64)
    }
}

fn complexity(module: &Module, instruction: &Instruction) -> u64 {
    match instruction.op {
        Op::FunctionParameter | Op::ConstantFalse | Op::ConstantNull => 0,
        Op::Variable | Op::ConstantTrue => 1,
        Op::Constant if instruction.words_from(0).all(|word| word == 0) => 0,
        Op::Constant => {
            2 - u64::from(module.constant_bits(instruction.result) == module.bits_of_one(instruction.result_type))
        }
        Op::TypeInt | Op::TypeFloat => 4 * u64::from(instruction.word(0) != 32),
        Op::TypeVector => instruction.word(1).into(),
        Op::TypeArray => match module.ty(instruction.result) {
            Type::Array { length: Some(length), .. } => 4 * length.min(3),
            _ => 16,
        },
        Op::Capability => implied_capabilities(instruction.word(0)).len() as u64,
        Op::Function => u64::from(instruction.word(0) != 0),
        _ => 4,
    }
}
