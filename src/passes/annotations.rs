//! What describes code without being code: debug information, names, decorations and execution modes.

use rspirv::spirv::{Decoration, ExecutionMode, ExecutionModel};

use super::{Apply, Edit, Odds, Pass, Polish, remove};
use crate::spirv::{Instruction, Module, Op, Operand};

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
)
.polishing(Polish::Safe);

pub const DEBUG_INFO: Pass = Pass::new(
    "debug-info",
    "remove lines, source text and debug instructions",
    Odds::Likely,
    |scene| scene.each(|instruction| is_debug(scene.module(), instruction)),
    Apply::Each(remove),
)
.polishing(Polish::Safe);

pub const NAMES: Pass =
    Pass::new("names", "remove names", Odds::Likely, |scene| scene.each(is_name), Apply::Each(remove))
        .polishing(Polish::Safe);

pub const DECORATIONS: Pass = Pass::new(
    "decorations",
    "remove decorations and function controls",
    Odds::Likely,
    |scene| {
        let module = scene.module();
        let edits = scene.each(|instruction| match instruction.op {
            Op::Function => instruction.word(0) != 0,
            op => op.is_annotation() && op != Op::DecorationGroup && !is_required(module, instruction),
        });
        edits.into_iter().map(|edit| edit.unlikely(is_for_vulkan(module, &module[edit.position]))).collect()
    },
    Apply::Each(|patch, edit| match patch.module[edit.position].op {
        Op::Function => patch.edit(edit.position).operands[0] = Operand::Literal(0),
        _ => patch.remove(edit.position),
    }),
)
.polishing(Polish::Risky);

pub const EXECUTION_MODES: Pass = Pass::new(
    "execution-modes",
    "remove execution modes",
    Odds::Likely,
    |scene| {
        let module = scene.module();
        let edits =
            scene.each(|mode| matches!(mode.op, Op::ExecutionMode | Op::ExecutionModeId) && is_optional(module, mode));
        edits.into_iter().map(|edit| edit.unlikely(is_for_vulkan(module, &module[edit.position]))).collect()
    },
    Apply::Each(remove),
)
.polishing(Polish::Risky);

fn is_name(instruction: &Instruction) -> bool {
    matches!(instruction.op, Op::Name | Op::MemberName)
}

fn is_debug(module: &Module, instruction: &Instruction) -> bool {
    matches!(instruction.op, Op::Source | Op::SourceContinued | Op::SourceExtension | Op::ModuleProcessed)
        || module.is_debug_info(instruction)
}

fn decoration(annotation: &Instruction) -> Option<Decoration> {
    match annotation.op {
        Op::Decorate => Decoration::from_u32(annotation.word(1)),
        Op::MemberDecorate => Decoration::from_u32(annotation.word(2)),
        _ => None,
    }
}

/// Whether the module needs this decoration for as long as its target is there.
fn is_required(module: &Module, annotation: &Instruction) -> bool {
    use Decoration::*;
    match decoration(annotation) {
        Some(BuiltIn | AliasedPointer | RestrictPointer) => true,
        Some(Block | BufferBlock | Offset | ArrayStride | MatrixStride | RowMajor | ColMajor) => module.is_structured(),
        _ => module.declares_external(annotation) || module.passes_kernel_argument(annotation),
    }
}

/// Whether Vulkan usually requires this of a shader. Tried with the other edits, it would have them all refused.
fn is_for_vulkan(module: &Module, instruction: &Instruction) -> bool {
    use Decoration::*;
    let is_usual =
        matches!(decoration(instruction), Some(DescriptorSet | Binding | Location | Flat | InputAttachmentIndex));
    module.is_structured() && (is_usual || is_local_size(instruction))
}

fn is_local_size(mode: &Instruction) -> bool {
    matches!(mode.op, Op::ExecutionMode | Op::ExecutionModeId)
        && [ExecutionMode::LocalSize as u32, ExecutionMode::LocalSizeId as u32].contains(&mode.word(1))
}

/// Each graphics stage but the vertex stage must state some modes.
fn is_optional(module: &Module, mode: &Instruction) -> bool {
    use ExecutionMode::*;
    // Vulkan needs the size as a mode or as a constant, and the mode is the shorter.
    let is_size = |constant: &Instruction| {
        constant.op.is_constant() && module.decoration(constant.result, Decoration::BuiltIn).is_some()
    };
    if is_local_size(mode) && module.is_structured() && module.globals().iter().any(is_size) {
        return false;
    }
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
