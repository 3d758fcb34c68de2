//! Accesses memory without going through a generic pointer.

use rspirv::spirv::StorageClass;

use super::values::values;
use super::{Apply, Edit, Odds, Pass};
use crate::spirv::{Id, Instruction, Module, Op, Patch, Type};

pub const GENERIC: Pass = Pass::new(
    "generic-casts",
    "load and store through a pointer itself, in place of its cast to a generic one",
    Odds::Likely,
    |scene| {
        let module = scene.module();
        values(scene, |_, cast| {
            usize::from(specific(module, cast).is_some() && addresses(module, cast.result).is_some())
        })
    },
    Apply::Each(|patch, edit| _ = apply(patch, edit)),
);

fn storage(module: &Module, pointer: Id) -> Option<StorageClass> {
    let ty = Some(module.type_of(pointer)).filter(|&ty| module.pointee(ty).is_some())?;
    if let Type::Pointer { storage, .. } = module.ty(ty) { Some(storage) } else { None }
}

/// The pointer that this generic one was made from, by a cast or through an integer.
fn specific(module: &Module, cast: &Instruction) -> Option<Id> {
    let pointer = match cast.op {
        Op::PtrCastToGeneric => cast.word(0),
        Op::ConvertUToPtr => module.def(cast.word(0)).filter(|number| number.op == Op::ConvertPtrToU)?.word(0),
        _ => return None,
    };
    (storage(module, cast.result)? == StorageClass::Generic && storage(module, pointer)? != StorageClass::Generic)
        .then_some(pointer)
}

/// The positions of the pointers that are computed from this one, if all of them are only loaded from and stored to.
fn addresses(module: &Module, pointer: Id) -> Option<Vec<usize>> {
    use Op::*;
    let (mut found, mut pending) = (Vec::new(), vec![pointer]);
    while let Some(pointer) = pending.pop() {
        for (position, user) in module.dependents(pointer) {
            match user.op {
                Load => {}
                Store if user.word(1) != pointer => {}
                Bitcast | AccessChain | InBoundsAccessChain | PtrAccessChain | InBoundsPtrAccessChain
                    if storage(module, user.result).is_some() && module.position(pointer) < Some(position) =>
                {
                    found.push(position);
                    pending.push(user.result);
                }
                _ => return None,
            }
        }
    }
    Some(found)
}

fn apply(patch: &mut Patch, Edit { position, .. }: Edit) -> Option<()> {
    let (module, cast) = (patch.module, &patch.module[position]);
    let pointer = specific(module, cast)?;
    for address in addresses(module, cast.result)? {
        let ty = patch.pointer_type(storage(module, pointer)?, module.pointee(module[address].result_type)?);
        patch.edit(address).result_type = ty;
    }
    let pointee = module.pointee(cast.result_type)?;
    let pointer = match own_parameter(module, pointer, cast) {
        Some(parameter) => {
            let ty = patch.pointer_type(storage(module, pointer)?, pointee);
            patch.edit(parameter).result_type = ty;
            pointer
        }
        None => patch.cast_pointer(position, pointer, pointee),
    };
    patch.substitute(position, pointer);
    Some(())
}

/// The position of `pointer`, if it is a kernel's buffer that serves only this cast, and so can take its type.
fn own_parameter(module: &Module, pointer: Id, cast: &Instruction) -> Option<usize> {
    let position = module.position(pointer).filter(|&at| module[at].op == Op::FunctionParameter)?;
    let kernel = module.function_at(position).filter(|function| module.calls_of(function.id).next().is_none())?;
    let has_one_use = |id| module.dependents(id).nth(1).is_none();
    let is_buffer = storage(module, pointer)? == StorageClass::CrossWorkgroup
        && matches!(
            module.ty(module.lanes(module.pointee(cast.result_type)?).0),
            Type::Int { .. } | Type::Float { .. }
        );
    (is_buffer && module.has_free_signature(kernel) && has_one_use(pointer) && has_one_use(cast.word(0)))
        .then_some(position)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::testing::*;

    #[needs::executable("spirv-as")]
    #[test]
    fn a_pointer_that_went_through_an_integer_gets_its_storage_back() {
        let before = kernel(
            "%number = OpConvertPtrToU %int %out; %any = OpConvertUToPtr %generic %number
            %at = OpPtrAccessChain %generic %any %n; OpStore %at %byte; OpReturn",
        )
        .declaring("%char = OpTypeInt 8 0; %byte = OpConstant %char 7; %generic = OpTypePointer Generic %char");
        assert_eq!(code(&before.after(&GENERIC, 0)), "f0: L0: v0 = PtrAccessChain p0 p1; Store v0 7; Return;");
    }

    #[needs::executable("spirv-as")]
    #[test]
    fn an_access_needs_no_generic_pointer() {
        let before = kernel("%any = OpPtrCastToGeneric %generic %out; OpStore %any %n; OpReturn")
            .declaring("%generic = OpTypePointer Generic %int");
        assert_eq!(code(&before.after(&GENERIC, 0)), "f0: L0: Store p0 p1; Return;");
    }
}
