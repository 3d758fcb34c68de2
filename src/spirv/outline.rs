//! Where a module's functions and blocks lie, as positions.

use std::ops::Range;
use std::sync::OnceLock;

use super::{Flow, Id, Instruction, Op};

#[derive(Clone, Debug)]
pub struct Function {
    pub id: Id,
    /// From `OpFunction` through `OpFunctionEnd`.
    pub span: Range<usize>,
    pub parameters: Vec<usize>,
    /// Empty for an imported function.
    pub blocks: Vec<Block>,
    pub(super) flow: OnceLock<Flow>,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub label: Id,
    /// From `OpLabel` up to the next one, so it holds any `OpLine` after the terminator.
    pub span: Range<usize>,
    /// In a block that lacks one, the last instruction.
    pub terminator: usize,
}

impl Function {
    /// The index of the block that holds the instruction at `position`.
    pub fn block_index(&self, position: usize) -> Option<usize> {
        let index = self.blocks.partition_point(|block| block.span.end <= position);
        self.blocks.get(index).is_some_and(|block| block.span.contains(&position)).then_some(index)
    }
}

impl Block {
    /// The positions between the label and the terminator.
    pub fn body(&self) -> Range<usize> {
        self.span.start + 1..self.terminator.max(self.span.start + 1)
    }
}

pub(super) fn functions(instructions: &[Instruction]) -> Vec<Function> {
    let mut functions = Vec::new();
    let mut open: Option<Function> = None;
    for (position, instruction) in instructions.iter().enumerate() {
        let span = position..position + 1;
        let Some(function) = &mut open else {
            if instruction.op == Op::Function {
                open = Some(Function {
                    id: instruction.result,
                    span,
                    parameters: Vec::new(),
                    blocks: Vec::new(),
                    flow: OnceLock::new(),
                });
            }
            continue;
        };
        function.span.end = span.end;
        match (instruction.op, function.blocks.last_mut()) {
            (Op::FunctionEnd, _) => functions.extend(open.take()),
            (Op::Label, _) => function.blocks.push(Block { label: instruction.result, span, terminator: position }),
            (Op::FunctionParameter, None) => function.parameters.push(position),
            (_, Some(block)) => {
                block.span.end = span.end;
                if !instructions[block.terminator].is_terminator() {
                    block.terminator = position;
                }
            }
            (_, None) => {}
        }
    }
    functions
}
