//! Rewrites a module in terms that the decoder knows: types that have a size, and instructions in place of imports.
//!
//! The module's ids keep their numbers. What cannot be rewritten stays, and is refused if a work-item reaches it.

mod bfloat;
mod opencl;
mod opencl_atomic;
mod opencl_group;
mod opencl_image;
mod opencl_matrix;
mod region;
mod spirv;
mod symbol;
mod writer;

use rspirv::spirv::Scope;
use rustc_hash::FxHashMap;

pub use bfloat::is_bfloat;

use crate::spirv::{Id, Instruction, Module, Op, Operand};
use symbol::Symbol;
use writer::Writer;

/// Whether the rewritten module depends on the size of sub-groups.
pub fn has_matrices(module: &Module) -> bool {
    module.globals().iter().any(|global| global.op == Op::TypeCooperativeMatrixKHR)
}

/// `None` if `module` can run as it is.
pub fn lower(module: &Module, sub_group_size: u32) -> Option<Module> {
    let declared = module.functions().iter().filter(|function| function.blocks.is_empty());
    let imports: FxHashMap<Id, Symbol> =
        declared.filter_map(|function| Some((function.id, Symbol::read(&module.linkage(function.id)?.name)))).collect();
    let sized = |global: &Instruction| sized_type(module, global, sub_group_size);
    let has_bfloat =
        module.globals().iter().any(|global| global.op == Op::TypeFloat && is_bfloat(module, global.result));
    if imports.is_empty() && !has_bfloat && module.globals().iter().all(|global| sized(global).is_none()) {
        return None;
    }
    let globals = module.globals().iter().map(|global| sized(global).unwrap_or_else(|| global.clone()));
    let mut writer = Writer::new(module, globals.collect());
    for instruction in &module.instructions()[module.globals().len()..] {
        writer.replace(instruction, |writer| match imports.get(&instruction.word(0)) {
            Some(symbol) if instruction.op == Op::FunctionCall => {
                let arguments: Vec<Id> = instruction.words_from(1).collect();
                match ["__spirv_", "llvm.genx."].map(|prefix| symbol.name.strip_prefix(prefix)) {
                    [Some(name), _] => writer.spirv_import(name, &arguments),
                    [_, Some(name)] => writer.region_import(name, &arguments),
                    _ => writer.opencl_import(symbol, &arguments),
                }
            }
            _ if has_bfloat => writer.bfloat(instruction),
            _ => None,
        });
    }
    Some(writer.finish())
}

/// An event, an image or a sampler becomes an integer. A cooperative matrix becomes the vector of one work-item's
/// elements, with its rows and columns as two further operands, which no other vector then has.
fn sized_type(module: &Module, ty: &Instruction, sub_group_size: u32) -> Option<Instruction> {
    let (op, words) = match ty.op {
        Op::TypeEvent | Op::TypeImage | Op::TypeSampler | Op::TypeSampledImage => {
            (Op::TypeInt, vec![module.pointer_bytes()? as u32 * 8, 0])
        }
        Op::TypeCooperativeMatrixKHR if module.constant_bits(ty.word(1))? == Scope::Subgroup as u64 => {
            let [rows, columns] = [2, 3].map(|index| u32::try_from(module.constant_bits(ty.word(index))?).ok());
            let elements = rows?.checked_mul(columns?).filter(|all| all.checked_rem(sub_group_size) == Some(0))?;
            (Op::TypeVector, vec![ty.word(0), elements / sub_group_size, rows?, columns?])
        }
        Op::TypeVector if ty.operands.len() > 2 => (Op::TypeVector, vec![ty.word(0), ty.word(1)]),
        _ => return None,
    };
    Some(Instruction::new(op, ty.result_type, ty.result, words.into_iter().map(Operand::Literal)))
}
