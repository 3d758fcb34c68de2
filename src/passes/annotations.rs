//! What describes code without being code: debug information, names, decorations and execution modes.

use rspirv::spirv::{Decoration, ExecutionMode, ExecutionModel, LinkageType};

use super::{Apply, Edit, Odds, Pass, remove};
use crate::spirv::{Instruction, Module, Op, Operand, Type};

pub const STRIP: Pass = Pass::new(
    "strip",
    "remove all debug information and names at once",
    Odds::Bold,
    |scene| {
        let first = scene.module().instructions().iter().position(|i| is_name(i) || is_debug(scene.module(), i));
        first.map(|position| Edit { key: 0, ..scene.edit(position, 0) }).into_iter().collect()
    },
    Apply::Each(|patch, _| {
        let module = patch.module;
        patch.remove_all(
            (0..module.instructions().len()).filter(|&at| is_name(&module[at]) || is_debug(module, &module[at])),
        );
    }),
);

pub const DEBUG_INFO: Pass = Pass::new(
    "debug-info",
    "remove lines, source text and debug instructions",
    Odds::Likely,
    |scene| scene.each(|instruction| is_debug(scene.module(), instruction)),
    Apply::Each(remove),
);

pub const NAMES: Pass =
    Pass::new("names", "remove names", Odds::Likely, |scene| scene.each(is_name), Apply::Each(remove));

pub const DECORATIONS: Pass = Pass::new(
    "decorations",
    "remove decorations and function controls",
    Odds::Likely,
    |scene| {
        scene.each(|instruction| match instruction.op {
            Op::Function => instruction.word(0) != 0,
            op => op.is_annotation() && op != Op::DecorationGroup && !is_required(scene.module(), instruction),
        })
    },
    Apply::Each(|patch, edit| match patch.module[edit.position].op {
        Op::Function => patch.edit(edit.position).operands[0] = Operand::Literal(0),
        _ => patch.remove(edit.position),
    }),
);

pub const EXECUTION_MODES: Pass = Pass::new(
    "execution-modes",
    "remove execution modes",
    Odds::Likely,
    |scene| {
        scene.each(|mode| {
            matches!(mode.op, Op::ExecutionMode | Op::ExecutionModeId) && is_optional(scene.module(), mode)
        })
    },
    Apply::Each(remove),
);

fn is_name(instruction: &Instruction) -> bool {
    matches!(instruction.op, Op::Name | Op::MemberName)
}

fn is_debug(module: &Module, instruction: &Instruction) -> bool {
    matches!(instruction.op, Op::Source | Op::SourceContinued | Op::SourceExtension | Op::ModuleProcessed)
        || module.is_debug_info(instruction)
}

/// Whether validity rests on this decoration for as long as its target is there.
fn is_required(module: &Module, annotation: &Instruction) -> bool {
    use Decoration::*;
    let is_member = annotation.op == Op::MemberDecorate;
    let is_group = matches!(annotation.op, Op::GroupDecorate | Op::GroupMemberDecorate);
    match Decoration::from_u32(annotation.word(1 + usize::from(is_member))).filter(|_| !is_group) {
        Some(LinkageAttributes) => annotation.words_from(2).last() == Some(LinkageType::Import as u32),
        Some(BuiltIn) => {
            is_member
                || module.pointee(module.type_of(annotation.word(0))).is_some_and(|ty| module.ty(ty) == Type::Bool)
        }
        Some(Block | BufferBlock | Offset | ArrayStride | MatrixStride | RowMajor | ColMajor) => module.is_structured(),
        Some(AliasedPointer | RestrictPointer) => true,
        _ => false,
    }
}

/// Each graphics stage but the vertex stage must state some modes.
fn is_optional(module: &Module, mode: &Instruction) -> bool {
    use ExecutionMode::*;
    let needs_no_mode =
        [ExecutionModel::Kernel, ExecutionModel::GLCompute, ExecutionModel::Vertex].map(|model| model as u32);
    let mut entry_points = module.entry_points().filter(|entry| entry.function == mode.word(0));
    entry_points.all(|entry| needs_no_mode.contains(&module[entry.position].word(0)))
        || matches!(
            ExecutionMode::from_u32(mode.word(1)),
            Some(
                EarlyFragmentTests
                    | DepthReplacing
                    | DepthGreater
                    | DepthLess
                    | DepthUnchanged
                    | PixelCenterInteger
                    | Invocations
                    | Xfb
            )
        )
}
