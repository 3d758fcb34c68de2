//! Makes the one module that is run: linked with its libraries, and with its specialisation constants set.

use rspirv::spirv::{Decoration, LinkageType};
use rustc_hash::FxHashMap;

use crate::spirv::{Id, Instruction, Module, NO_ID, Op, Operand};

pub struct Linkage {
    pub name: String,
    pub is_import: bool,
}

pub fn linkage(module: &Module, id: Id) -> Option<Linkage> {
    let decoration = module.decoration(id, Decoration::LinkageAttributes)?;
    let (name, next) = decoration.string(2);
    Some(Linkage { name, is_import: decoration.word(next) == LinkageType::Import as u32 })
}

/// What the module calls `id`.
pub fn symbol(module: &Module, id: Id) -> Option<String> {
    linkage(module, id).map(|linkage| linkage.name).or_else(|| module.name(id))
}

/// `None` if `module` can run as it is. Its ids keep their numbers.
pub fn link(module: &Module, libraries: &[Module], spec_constants: &[(u32, u64)]) -> Option<Module> {
    if libraries.is_empty() && spec_constants.is_empty() {
        return None;
    }
    let (mut globals, mut code) = (Vec::new(), Vec::new());
    let (mut exports, mut imports) = (FxHashMap::default(), Vec::new());
    let mut shift = 0;
    for part in std::iter::once(module).chain(libraries) {
        let moved = |id: Id| if id == NO_ID || id >= part.id_limit() { NO_ID } else { id + shift };
        for (position, original) in part.instructions().iter().enumerate() {
            if original.op == Op::EntryPoint && shift != 0 {
                continue;
            }
            if matches!(original.op, Op::Function | Op::Variable) {
                match linkage(part, original.result) {
                    Some(Linkage { name, is_import: true }) => imports.push((moved(original.result), name)),
                    Some(Linkage { name, .. }) => _ = exports.entry(name).or_insert(moved(original.result)),
                    None => {}
                }
            }
            let mut instruction = settled(part, original, spec_constants);
            instruction.result = moved(instruction.result);
            instruction.map_uses(moved);
            let section = if position < part.globals().len() { &mut globals } else { &mut code };
            section.push(instruction);
        }
        shift += part.id_limit();
    }
    let resolved: FxHashMap<Id, Id> =
        imports.iter().filter_map(|(id, name)| Some((*id, *exports.get(name)?))).collect();
    for user in globals.iter_mut().filter(|global| global.result != NO_ID).chain(&mut code) {
        user.map_uses(|id| resolved.get(&id).copied().unwrap_or(id));
    }
    globals.append(&mut code);
    Some(Module::new(module.header, globals))
}

/// A specialisation constant with its value.
fn settled(module: &Module, original: &Instruction, spec_constants: &[(u32, u64)]) -> Instruction {
    let value = || {
        let wanted = module.decoration(original.result, Decoration::SpecId)?.word(2);
        spec_constants.iter().rfind(|(id, _)| *id == wanted).map(|(_, bits)| *bits)
    };
    let with = |op, words: &[u32]| {
        Instruction::new(op, original.result_type, original.result, words.iter().copied().map(Operand::Literal))
    };
    let replacement = match original.op {
        Op::SpecConstant => value()
            .map(|bits| with(Op::Constant, &[bits as u32, (bits >> 32) as u32][..original.operands.len().min(2)])),
        Op::SpecConstantTrue | Op::SpecConstantFalse => {
            value().map(|bits| with(if bits == 0 { Op::ConstantFalse } else { Op::ConstantTrue }, &[]))
        }
        _ => None,
    };
    replacement.unwrap_or_else(|| original.clone())
}
