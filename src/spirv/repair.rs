//! Fills in what a module pasted without its first lines lacks.

use rspirv::spirv::{AddressingModel, Capability, Decoration, MemoryModel};

use super::{Instruction, Module, NO_ID, Op, Operand, Patch, Type};

/// The module with its missing capabilities and memory model, and a phrase for what was added.
/// `None` if it lacks neither.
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
    let mut phrases: Vec<String> = added.iter().map(|capability| format!("OpCapability {capability:?}")).collect();
    phrases.extend(with_model.is_some().then(|| "OpMemoryModel".to_owned()));
    if phrases.is_empty() {
        return None;
    }
    let mut patch = Patch::new(base);
    for &capability in added {
        patch.insert(0, Instruction::new(Op::Capability, NO_ID, NO_ID, [Operand::Literal(capability as u32)]));
    }
    Some((patch.materialise(), phrases.join(", ")))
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
