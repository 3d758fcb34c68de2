//! The limits on input. Within them, edits have room for new ids and recursion over types is safe.

use anyhow::{Result, bail, ensure};
use rustc_hash::FxHashMap;

use super::{Id, Module, NO_ID, Op};

pub const MAX_BYTES: u64 = 1 << 30;
const MAX_ID: Id = 1 << 26;
const MAX_NESTING: u32 = 256;
/// Structs of structs double with each level, and spirv-val walks them all.
const MAX_PARTS: u64 = 1 << 22;

struct Nesting {
    depth: u32,
    /// With each struct's members counted in full, and each array's element once.
    parts: u64,
}

/// Refuses a file that is too large to be worth reading.
pub fn check_size(bytes: u64) -> Result<()> {
    ensure!(bytes <= MAX_BYTES, "the input has {bytes} bytes and the limit is 1 GiB; split it by kernel first");
    Ok(())
}

pub(super) fn check_id(id: Id) -> Result<()> {
    ensure!(
        id <= MAX_ID,
        "the module's ids reach {id} and the limit is {MAX_ID}; if it is not corrupt, renumber it with `spirv-opt --compact-ids`"
    );
    Ok(())
}

pub(super) fn check_structure(module: &Module) -> Result<()> {
    check_functions(module)?;
    check_nesting(module)
}

/// Refuses a function that has no end or has code but no block, and an entry point that has no function.
fn check_functions(module: &Module) -> Result<()> {
    let last_boundary = module.instructions().iter().rfind(|i| matches!(i.op, Op::Function | Op::FunctionEnd));
    if let Some(function) = last_boundary.filter(|instruction| instruction.op == Op::Function) {
        bail!("the module is truncated: function %{} has no OpFunctionEnd; copy the file again", function.result);
    }
    for function in module.functions().iter().filter(|function| function.blocks.is_empty()) {
        let mut code = module.instructions()[function.span.clone()].iter().filter(|i| i.op != Op::FunctionParameter);
        ensure!(
            !code.any(|instruction| module.is_value(instruction)),
            "the module is corrupt: function %{} has code but no OpLabel",
            function.id
        );
    }
    if let Some(entry) = module.entry_points().find(|entry| module.def(entry.function).is_none()) {
        bail!(
            "the module is truncated: it lacks the function of its entry point {:?}; copy the file again",
            entry.name
        );
    }
    Ok(())
}

/// Refuses types and constants that contain themselves or nest too deeply.
fn check_nesting(module: &Module) -> Result<()> {
    let mut nestings: FxHashMap<Id, Nesting> = FxHashMap::default();
    for (position, instruction) in module.instructions().iter().enumerate() {
        let id = instruction.result;
        if id == NO_ID || !(instruction.op.is_type() || instruction.op.is_constant()) {
            continue;
        }
        ensure!(module.position(id) == Some(position), "the module is corrupt: it defines %{id} twice");
        let mut nesting = Nesting { depth: 0, parts: 1 };
        for part in instruction.operands.iter().filter(|o| matches!(o, super::Operand::Id(_))).map(|o| o.word()) {
            let Some(definition) = module.def(part).filter(|d| d.op.is_type() || d.op.is_constant()) else { continue };
            match nestings.get(&part) {
                Some(below) => {
                    nesting.depth = nesting.depth.max(below.depth + 1);
                    nesting.parts += if instruction.op.is_type() { below.parts } else { 0 };
                }
                // A pointer may be declared forward, and nothing recurses through one.
                None if definition.op == Op::TypePointer || instruction.op == Op::TypePointer => {}
                None => bail!(
                    "%{id} is built from %{part}, which is not defined before it: cyclic types and constants cannot be reduced; fix the producer"
                ),
            }
        }
        ensure!(
            nesting.depth <= MAX_NESTING,
            "%{id} nests more than {MAX_NESTING} levels deep, which is the limit; flatten it first"
        );
        ensure!(
            nesting.parts <= MAX_PARTS,
            "the type %{id} unfolds to more than {MAX_PARTS} parts, which is the limit; use arrays for its repeated members"
        );
        // Nothing unfolds a pointer.
        nestings.insert(
            id,
            Nesting { parts: if instruction.op == Op::TypePointer { 1 } else { nesting.parts }, ..nesting },
        );
    }
    Ok(())
}
