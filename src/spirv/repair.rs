//! Repairs that cannot change what a module means.

use rspirv::spirv::{AddressingModel, Capability, Decoration, MemoryModel};
use rustc_hash::FxHashSet;

use super::{Instruction, Module, NO_ID, Op, Operand, Patch, Type, interface};

/// Each mends one kind of flaw, and gives a phrase for that. A later one sees the work of the earlier.
const REPAIRS: [fn(&mut Patch) -> String; 6] = [
    add_memory_model,
    add_capabilities,
    add_extensions,
    move_merge_instructions,
    drop_repeated_decorations,
    complete_interfaces,
];

/// The module without the flaws that a paste or a front end usually leaves, and a phrase that says what was done.
/// `None` if nothing was. It depends on the module alone, so a resumed job gets the same one again.
pub fn repair(module: &Module) -> Option<(Module, String)> {
    let (mut repaired, mut phrases) = (None, Vec::new());
    for mend in REPAIRS {
        let mut patch = Patch::new(repaired.as_ref().unwrap_or(module));
        let phrase = mend(&mut patch);
        if !patch.is_empty() {
            repaired = Some(patch.materialise());
            phrases.push(phrase);
        }
    }
    Some((repaired?, phrases.join(" and ")))
}

fn add_capabilities(patch: &mut Patch) -> String {
    let requirements = patch.module.requirements();
    let mut declared: Vec<Capability> = patch.module.capabilities().map(|(_, capability)| capability).collect();
    let mut added = Vec::new();
    // A requirement with one choice comes first, since that choice may meet the others too.
    while let Some(choices) =
        requirements.unmet(declared.iter().copied()).into_iter().min_by_key(|choices| choices.len())
    {
        declared.push(choices[0]);
        patch.insert(0, Instruction::new(Op::Capability, NO_ID, NO_ID, [Operand::Literal(choices[0] as u32)]));
        added.push(format!("OpCapability {:?}", choices[0]));
    }
    format!("adding {}", added.join(", "))
}

fn add_extensions(patch: &mut Patch) -> String {
    let missing = patch.module.missing_extensions();
    let position = patch.module.instructions().iter().take_while(|global| global.op == Op::Capability).count();
    for name in &missing {
        patch.insert(position, Instruction::new(Op::Extension, NO_ID, NO_ID, Operand::string(name)));
    }
    format!("adding OpExtension {}", missing.join(", "))
}

fn move_merge_instructions(patch: &mut Patch) -> String {
    let module = patch.module;
    for block in module.functions().iter().flat_map(|function| &function.blocks) {
        if let Some(merge) = module.merge_instruction(block).filter(|&merge| merge + 1 != block.terminator) {
            patch.relocate(merge..merge + 1, block.terminator);
        }
    }
    "moving merge instructions to the ends of their blocks".into()
}

fn drop_repeated_decorations(patch: &mut Patch) -> String {
    let may_repeat = [Decoration::FuncParamAttr as u32, Decoration::UserSemantic as u32];
    let mut seen = FxHashSet::default();
    for (position, global) in patch.module.globals().iter().enumerate() {
        let kind = match global.op {
            Op::Decorate => global.word(1),
            Op::MemberDecorate => global.word(2),
            _ => continue,
        };
        if !may_repeat.contains(&kind) && !seen.insert((global.op, &global.operands)) {
            patch.remove(position);
        }
    }
    "dropping repeated decorations".into()
}

fn complete_interfaces(patch: &mut Patch) -> String {
    interface::complete(patch);
    "listing the variables that each entry point uses".into()
}

fn add_memory_model(patch: &mut Patch) -> String {
    let module = patch.module;
    let leading = |global: &Instruction| matches!(global.op, Op::Capability | Op::Extension | Op::ExtInstImport);
    let position = module.instructions().iter().position(|instruction| !leading(instruction));
    if let Some(position) = position.filter(|_| module.globals().iter().all(|global| global.op != Op::MemoryModel)) {
        let (addressing, memory) = match module.is_structured() {
            true => (AddressingModel::Logical, MemoryModel::GLSL450),
            false if has_32_bit_ids(module) => (AddressingModel::Physical32, MemoryModel::OpenCL),
            false => (AddressingModel::Physical64, MemoryModel::OpenCL),
        };
        let operands = [addressing as u32, memory as u32].map(Operand::Literal);
        patch.insert(position, Instruction::new(Op::MemoryModel, NO_ID, NO_ID, operands));
    }
    "adding OpMemoryModel".into()
}

/// A kernel's work-item ids are as wide as its pointers.
fn has_32_bit_ids(module: &Module) -> bool {
    let built_ins =
        module.globals().iter().filter(|global| module.decoration(global.result, Decoration::BuiltIn).is_some());
    built_ins.filter_map(|variable| module.pointee(variable.result_type)).any(|ty| {
        let (element, lanes) = module.lanes(ty);
        lanes == 3 && module.ty(element) == Type::Int { bits: 32 }
    })
}
