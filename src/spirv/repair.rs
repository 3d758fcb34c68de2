//! Repairs that cannot change what a module means.

use rspirv::spirv::{AddressingModel, Capability, Decoration, MemoryModel};

use super::{Instruction, Module, NO_ID, Op, Operand, Patch, Type};

/// The module with the capabilities and memory model that a paste lost, and with the merge instructions that
/// llvm-spirv misplaces moved to the ends of their blocks. The phrase says what was done. `None` if nothing was.
pub fn repair(module: &Module) -> Option<(Module, String)> {
    let with_model = add_memory_model(module);
    let base = with_model.as_ref().unwrap_or(module);
    let requirements = base.requirements();
    let mut declared: Vec<Capability> = base.capabilities().map(|(_, capability)| capability).collect();
    let original = declared.len();
    // A requirement with one choice comes first, since that choice may meet the others too.
    while let Some(choices) =
        requirements.unmet(declared.iter().copied()).into_iter().min_by_key(|choices| choices.len())
    {
        declared.push(choices[0]);
    }
    let added = &declared[original..];
    let mut missing: Vec<String> = added.iter().map(|capability| format!("OpCapability {capability:?}")).collect();
    missing.extend(with_model.is_some().then(|| "OpMemoryModel".to_owned()));
    let mut patch = Patch::new(base);
    let moved = move_merge_instructions(&mut patch);
    let phrases = [
        (!missing.is_empty()).then(|| format!("adding {}", missing.join(", "))),
        moved.then(|| "moving merge instructions to the ends of their blocks".to_owned()),
    ];
    let phrase = phrases.into_iter().flatten().reduce(|first, second| format!("{first} and {second}"))?;
    for &capability in added {
        patch.insert(0, Instruction::new(Op::Capability, NO_ID, NO_ID, [Operand::Literal(capability as u32)]));
    }
    Some((patch.materialise(), phrase))
}

/// Says whether there were any.
fn move_merge_instructions(patch: &mut Patch) -> bool {
    let module = patch.module;
    for block in module.functions().iter().flat_map(|function| &function.blocks) {
        if let Some(merge) = module.merge_instruction(block).filter(|&merge| merge + 1 != block.terminator) {
            patch.relocate(merge..merge + 1, block.terminator);
        }
    }
    !patch.is_empty()
}

fn add_memory_model(module: &Module) -> Option<Module> {
    let globals = module.globals();
    if globals.iter().any(|global| global.op == Op::MemoryModel) {
        return None;
    }
    let (addressing, memory) = match module.is_structured() {
        true => (AddressingModel::Logical, MemoryModel::GLSL450),
        false if has_32_bit_ids(module) => (AddressingModel::Physical32, MemoryModel::OpenCL),
        false => (AddressingModel::Physical64, MemoryModel::OpenCL),
    };
    let leading = |global: &Instruction| matches!(global.op, Op::Capability | Op::Extension | Op::ExtInstImport);
    let position = module.instructions().iter().position(|instruction| !leading(instruction))?;
    let mut patch = Patch::new(module);
    let operands = [addressing as u32, memory as u32].map(Operand::Literal);
    patch.insert(position, Instruction::new(Op::MemoryModel, NO_ID, NO_ID, operands));
    Some(patch.materialise())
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
