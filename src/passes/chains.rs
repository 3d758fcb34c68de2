//! Shortens chains of casts and address arithmetic.

use super::opaque::make_volatile;
use super::values::{origins, values};
use super::{Apply, Edit, Odds, Pass, Scene};
use crate::spirv::{Id, Instruction, Module, Op, Operand, Type};

pub const ADDRESSES: Pass = Pass::new(
    "addresses",
    "access the base pointer in place of a computed address, as volatile so that accesses stay apart",
    Odds::Bold,
    |scene| values(scene, |position, _| usize::from(base_pointer(scene.module(), position).is_some())),
    Apply::Each(|patch, edit| {
        let module = patch.module;
        let Some(base) = base_pointer(module, edit.position) else { return };
        module.dependents(module[edit.position].result).for_each(|(access, _)| make_volatile(patch, access));
        patch.substitute(edit.position, base);
    }),
);

pub const CHAINS: Pass = Pass::new(
    "chains",
    "collapse a cast of a cast, an access chain on an access chain, or an offset in bytes",
    Odds::Likely,
    list,
    Apply::Each(|patch, edit| {
        let module = patch.module;
        if let Some((op, base, offset, elements)) = element_offset(module, edit.position) {
            let index = patch.constant(module.type_of(offset), &[elements]).unwrap_or(offset);
            patch.rewrite(edit.position, op, [base, index].map(Operand::Id));
        } else if let Some((op, operands)) = collapsed(module, edit.position) {
            patch.rewrite(edit.position, op, operands);
        }
    }),
);

pub const ELEMENTS: Pass = Pass::new(
    "elements",
    "reach an array's first element by a cast, and its others from the first",
    Odds::Long,
    |scene| values(scene, |position, _| usize::from(from_first_element(scene.module(), position).is_some())),
    Apply::Each(|patch, edit| {
        if let Some((op, operands)) = from_first_element(patch.module, edit.position) {
            patch.rewrite(edit.position, op, operands.into_iter().map(Operand::Id));
        }
    }),
);

/// Choice 0 keeps the meaning.
fn list(scene: &Scene) -> Vec<Edit> {
    let module = scene.module();
    let mut edits = values(scene, |position, _| usize::from(element_offset(module, position).is_some()));
    let others = values(scene, |position, _| {
        usize::from(element_offset(module, position).is_none() && collapsed(module, position).is_some())
    });
    edits.extend(others.into_iter().map(|edit| Edit { choice: 1, ..edit.unlikely(true) }));
    edits
}

fn is_chain(op: Op) -> bool {
    matches!(op, Op::AccessChain | Op::InBoundsAccessChain)
}

fn is_pointer_chain(op: Op) -> bool {
    matches!(op, Op::PtrAccessChain | Op::InBoundsPtrAccessChain)
}

/// For an address that is only loaded from and stored to, the pointer of its type that it was computed from.
fn base_pointer(module: &Module, position: usize) -> Option<Id> {
    let address = &module[position];
    let is_computed = address.op == Op::Bitcast || is_pointer_chain(address.op);
    (is_computed && is_only_accessed(module, address)).then(|| origins(module, position).pop())?
}

fn is_only_accessed(module: &Module, Instruction { result: address, .. }: &Instruction) -> bool {
    module.dependents(*address).all(|(_, user)| match user.op {
        Op::Load => true,
        Op::Store => user.word(1) != *address,
        _ => false,
    })
}

/// For `(T*)((char*)base + offset)`: the chain's opcode, the base, the offset, and the offset in elements.
fn element_offset(module: &Module, position: usize) -> Option<(Op, Id, Id, u64)> {
    let cast = Some(&module[position]).filter(|cast| cast.op == Op::Bitcast)?;
    let chain = module.def(cast.word(0)).filter(|chain| is_pointer_chain(chain.op) && chain.operands.len() == 2)?;
    let base = module.def(chain.word(0)).filter(|bytes| bytes.op == Op::Bitcast)?.word(0);
    let size = module.layout(module.pointee(cast.result_type)?)?.size;
    let offset = module
        .constant_bits(chain.word(1))
        .filter(|&offset| offset < 1 << 31 && offset.checked_rem(size) == Some(0))?;
    let counts_bytes = module.ty(module.pointee(chain.result_type)?) == Type::Int { bits: 8 };
    (counts_bytes && module.type_of(base) == cast.result_type).then(|| (chain.op, base, chain.word(1), offset / size))
}

/// For `&array[0][index]`: `(T*)array` if the index is 0, or else `first + index` if there is such a `first`.
fn from_first_element(module: &Module, position: usize) -> Option<(Op, Vec<Id>)> {
    let is_zero = |id| module.constant_bits(id) == Some(0);
    let index_of = |chain: &Instruction| {
        (is_pointer_chain(chain.op) && chain.operands.len() == 3 && is_zero(chain.word(1))).then(|| chain.word(2))
    };
    let (chain, array) = (&module[position], module[position].word(0));
    let index = index_of(chain).filter(|_| !module.has_logical_pointers())?;
    matches!(module.ty(module.pointee(module.type_of(array))?), Type::Array { .. }).then_some(())?;
    if is_zero(index) {
        return Some((Op::Bitcast, vec![array]));
    }
    let is_first = |other: &Instruction| {
        let is_start = other.op == Op::Bitcast || index_of(other).is_some_and(is_zero);
        is_start && other.result_type == chain.result_type && module.is_available(other.result, position)
    };
    let (_, first) = module.dependents(array).take(8).find(|(_, other)| is_first(other))?;
    Some((chain.op, vec![first.result, index]))
}

fn collapsed(module: &Module, position: usize) -> Option<(Op, Vec<Operand>)> {
    let outer = &module[position];
    let inner = module.def(outer.word(0))?;
    let first = *inner.operands.first()?;
    let source = module.type_of(first.word());
    let joined = |skipped: usize| inner.operands.iter().chain(outer.operands.iter().skip(skipped)).copied().collect();
    let storage = |ty| module.def(ty).filter(|pointer| pointer.op == Op::TypePointer).map(|pointer| pointer.word(0));
    let width = |ty| module.def(module.lanes(ty).0).map(|scalar| scalar.word(0));
    let is_address = is_chain(inner.op) || is_pointer_chain(inner.op);
    let skips_inner = match (outer.op, inner.op) {
        (Op::CompositeExtract, Op::CompositeExtract) => return Some((inner.op, joined(1))),
        (op, _) if is_chain(op) && is_address => return Some((inner.op, joined(1))),
        (op, _) if is_pointer_chain(op) && is_address => return Some((inner.op, joined(2))),
        (Op::Bitcast, op) if op == Op::Bitcast || is_address => {
            source != outer.result_type && storage(source) == storage(outer.result_type)
        }
        (Op::ConvertUToPtr, Op::ConvertPtrToU) if source != outer.result_type => {
            return (storage(source).is_some() && storage(source) == storage(outer.result_type))
                .then(|| (Op::Bitcast, vec![first]));
        }
        (Op::Bitcast, Op::ConvertUToPtr) if storage(outer.result_type).is_some() => {
            return Some((inner.op, vec![first]));
        }
        (Op::ConvertPtrToU, op) if op == Op::Bitcast || op == Op::PtrCastToGeneric || is_address => {
            storage(source).is_some()
        }
        (Op::UConvert | Op::SConvert, Op::UConvert | Op::SConvert) | (Op::FConvert, Op::FConvert) => {
            width(source) != width(outer.result_type)
        }
        (Op::ConvertSToF | Op::ConvertUToF, Op::UConvert | Op::SConvert)
        | (Op::ConvertFToS | Op::ConvertFToU, Op::FConvert) => true,
        _ => false,
    };
    skips_inner.then(|| (outer.op, vec![first]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::testing::*;

    #[needs::executable("spirv-as")]
    #[test]
    fn an_offset_in_bytes_becomes_an_index_or_nothing() {
        let before = kernel(
            "%bytes = OpBitcast %raw %out; %moved = OpPtrAccessChain %raw %bytes %eight
            %at = OpBitcast %global %moved; OpStore %at %n; OpReturn",
        )
        .declaring("%char = OpTypeInt 8 0; %raw = OpTypePointer CrossWorkgroup %char; %eight = OpConstant %int 8");
        assert_eq!(code(&before.after(&CHAINS, 0)), "f0: L0: v0 = PtrAccessChain p0 2; Store v0 p1; Return;");
        assert_eq!(code(&before.after(&ADDRESSES, 0)), "f0: L0: Store p0 p1 #1; Return;");
    }

    #[needs::executable("spirv-as")]
    #[test]
    fn a_pointer_need_not_become_an_integer_to_change_its_type() {
        let before = kernel(
            "%number = OpConvertPtrToU %int %out; %at = OpConvertUToPtr %to_float %number; %f = OpLoad %single %at
            OpStore %at %f; OpReturn",
        )
        .declaring("%single = OpTypeFloat 32; %to_float = OpTypePointer CrossWorkgroup %single");
        assert_eq!(code(&before.after(&CHAINS, 1)), "f0: L0: v0 = Bitcast p0; v1 = Load v0; Store v0 v1; Return;");
    }

    #[needs::executable("spirv-as")]
    #[test]
    fn elements_are_reached_from_the_first() {
        let before = kernel(
            "%all = OpVariable %to_pair Function; %first = OpPtrAccessChain %private %all %zero %zero
            %other = OpPtrAccessChain %private %all %zero %n; OpStore %first %n; OpStore %other %n; OpReturn",
        )
        .declaring("%pair = OpTypeArray %int %two; %to_pair = OpTypePointer Function %pair");
        assert!(code(&before.after(&ELEMENTS, 0)).contains("v1 = Bitcast v0; v2 = PtrAccessChain v1 p1;"));
    }
}
