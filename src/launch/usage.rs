//! What a kernel's code does with its parameters, where their types do not say: SYCL keeps pointers as pointers to
//! bytes, Julia keeps them as integers, and an image's type has no format.

use std::collections::BTreeMap;

use rspirv::spirv::{ImageOperands, StorageClass};
use rustc_hash::FxHashSet;

use super::Channel;
use crate::spirv::{Id, Instruction, Module, Op, Type};

/// The most values that are followed from one parameter.
const MAX_VISITS: usize = 1 << 16;

/// By the offset in the parameter of each address of global memory: the types that are loaded and stored through it.
pub type Addresses = BTreeMap<usize, Vec<Id>>;

/// What a value has to do with the parameter. The number is an offset in the parameter.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Role {
    /// It points to the parameter's bytes, or to a copy of them.
    Place(i64),
    /// It is those bytes.
    Contents(i64),
    /// It is an address that was computed from the one there.
    Address(i64),
}

struct Walk<'a> {
    module: &'a Module,
    seen: FxHashSet<(Id, Role)>,
    pending: Vec<(Id, Role)>,
    found: Addresses,
}

/// `is_place` says that the parameter points to its value.
pub fn addresses(module: &Module, parameter: Id, is_place: bool) -> Addresses {
    let mut walk = Walk { module, seen: FxHashSet::default(), pending: Vec::new(), found: Addresses::new() };
    walk.reach(parameter, if is_place { Role::Place(0) } else { Role::Contents(0) });
    while let Some((id, role)) = walk.pending.pop() {
        for (_, user) in module.dependents(id) {
            carriers(module, user, id).for_each(|carrier| walk.reach(carrier, role));
            walk.follow(user, id, role);
        }
    }
    walk.found
}

impl Walk<'_> {
    fn reach(&mut self, id: Id, mut role: Role) {
        if let (Role::Contents(at) | Role::Address(at), Type::Pointer { storage, .. }) =
            (role, self.module.ty(self.module.type_of(id)))
        {
            let Some(at) = usize::try_from(at).ok().filter(|_| is_global(storage)) else { return };
            self.found.entry(at).or_default();
            role = Role::Address(at as i64);
        }
        if self.seen.len() < MAX_VISITS && self.seen.insert((id, role)) {
            self.pending.push((id, role));
        }
    }

    fn follow(&mut self, user: &Instruction, id: Id, role: Role) -> Option<()> {
        let module = self.module;
        let is_first = user.word(0) == id;
        let is_private = |pointer| matches!(module.ty(module.type_of(pointer)), Type::Pointer { storage, .. } if storage == StorageClass::Function);
        match (role, user.op) {
            (Role::Place(at), Op::Load) => self.reach(user.result, Role::Contents(at)),
            (Role::Place(at), Op::CopyMemory | Op::CopyMemorySized) if !is_first => self.keep_in(user.word(0), at),
            (Role::Place(at), _) => self.reach(user.result, Role::Place(at.checked_add(distance(module, user, id)?)?)),
            (Role::Contents(at) | Role::Address(at), Op::Store) if !is_first => {
                is_private(root(module, user.word(0)).0).then(|| self.keep_in(user.word(0), at))?
            }
            (Role::Contents(at), Op::CompositeExtract) => {
                let within = offset_within(module, module.type_of(id), user.words_from(1).map(i64::from))?;
                self.reach(user.result, Role::Contents(at.checked_add(within)?));
            }
            (Role::Contents(at) | Role::Address(at), Op::IAdd | Op::ISub | Op::BitwiseAnd) => {
                // Of two terms that could each be the base, compilers put it first.
                let other = module.def(user.word(0))?;
                let is_distance = other.op.is_constant() || matches!(other.op, Op::IMul | Op::ShiftLeftLogical);
                (is_first || (is_distance && user.op == Op::IAdd))
                    .then(|| self.reach(user.result, Role::Address(at)))?
            }
            (Role::Contents(_) | Role::Address(_), Op::ConvertUToPtr) => {
                (module.ty(module.type_of(id)) == Type::Int { bits: 64 }).then(|| self.reach(user.result, role))?
            }
            (Role::Address(_), Op::ConvertPtrToU) => self.reach(user.result, role),
            (Role::Address(_), _) if base_of(user) == Some(id) => self.reach(user.result, role),
            (Role::Address(at), _) => {
                let (accessed, types) =
                    (accessed_type(module, user, id)?, self.found.get_mut(&usize::try_from(at).ok()?)?);
                types.extend(Some(accessed).filter(|accessed| !types.contains(accessed)));
            }
            (Role::Contents(_), _) => {}
        }
        Some(())
    }

    /// The bytes from `at` on are copied to where `pointer` points.
    fn keep_in(&mut self, pointer: Id, at: i64) {
        let (variable, offset) = root(self.module, pointer);
        self.reach(variable, Role::Place(at.saturating_sub(offset)));
    }
}

pub fn is_global(storage: StorageClass) -> bool {
    use StorageClass::{CrossWorkgroup, Generic, UniformConstant};
    matches!(
        storage,
        CrossWorkgroup | UniformConstant | Generic | StorageClass::DeviceOnlyINTEL | StorageClass::HostOnlyINTEL
    )
}

fn is_cast(op: Op) -> bool {
    matches!(
        op,
        Op::Bitcast | Op::CopyObject | Op::PtrCastToGeneric | Op::GenericCastToPtr | Op::GenericCastToPtrExplicit
    )
}

/// The values that `user` makes equal to `id`, perhaps with another type.
fn carriers(module: &Module, user: &Instruction, id: Id) -> impl Iterator<Item = Id> {
    let is_copy = is_cast(user.op) || user.op == Op::Phi || (user.op == Op::Select && user.word(0) != id);
    let callee = module.function(user.word(0)).filter(|_| user.op == Op::FunctionCall);
    let passed = callee.into_iter().flat_map(move |callee| callee.parameters.iter().zip(user.words_from(1)));
    let parameters = passed.filter(move |(_, argument)| *argument == id).map(|(&at, _)| module[at].result);
    is_copy.then_some(user.result).into_iter().chain(parameters)
}

/// The pointer that an access chain starts from.
fn base_of(chain: &Instruction) -> Option<Id> {
    let name = chain.name();
    name.contains("AccessChain").then(|| chain.word(usize::from(name.contains("Untyped"))))
}

/// How far an access chain with constant indices moves `base`.
fn distance(module: &Module, chain: &Instruction, base: Id) -> Option<i64> {
    base_of(chain).filter(|&own| own == base)?;
    let (name, is_typed) = (chain.name(), chain.word(0) == base);
    let ty = if is_typed { module.pointee(module.type_of(base))? } else { chain.word(0) };
    let indices = chain.words_from(if is_typed { 1 } else { 2 }).map(|index| Some(module.constant_bits(index)? as i64));
    let mut indices = indices.collect::<Option<Vec<_>>>()?.into_iter();
    let elements = if name.contains("PtrAccess") { indices.next()? } else { 0 };
    elements.checked_mul(module.layout(ty)?.size as i64)?.checked_add(offset_within(module, ty, indices)?)
}

fn offset_within(module: &Module, mut ty: Id, mut indices: impl Iterator<Item = i64>) -> Option<i64> {
    indices.try_fold(0i64, |offset, index| {
        let (whole, part) = (ty, module.part(ty, u64::try_from(index).ok()?)?);
        ty = part;
        offset.checked_add(match module.ty(whole) {
            Type::Struct { .. } => *module.layout(whole)?.offsets.get(index as usize)? as i64,
            _ => index.checked_mul(module.layout(part)?.size as i64)?,
        })
    })
}

/// What a pointer was computed from by casts and constant steps, and how far it is from there.
pub fn root(module: &Module, pointer: Id) -> (Id, i64) {
    let back = |&(pointer, offset): &(Id, i64)| {
        let own = module.def(pointer)?;
        let base = if is_cast(own.op) { own.word(0) } else { base_of(own)? };
        Some((base, offset.checked_add(if is_cast(own.op) { 0 } else { distance(module, own, base)? })?))
    };
    std::iter::successors(Some((pointer, 0)), back).take(32).last().unwrap_or((pointer, 0))
}

/// The type of what `user` reads or writes through `pointer`.
fn accessed_type(module: &Module, user: &Instruction, pointer: Id) -> Option<Id> {
    let declared = || module.pointee(module.type_of(pointer));
    match user.op {
        Op::Load => Some(user.result_type),
        Op::Store => Some(module.type_of(user.word(1))),
        // Other uses, such as atomics, `vload` and block reads, go by the pointer's type.
        Op::Bitcast | Op::Phi | Op::Select | Op::FunctionCall | Op::CopyMemorySized => None,
        op if is_cast(op) => None,
        _ => declared().filter(|&ty| module.ty(ty) != Type::Int { bits: 8 }),
    }
}

/// The widest channel type that the kernel's reads and writes of an image suit.
pub fn channel(module: &Module, image: Id) -> Channel {
    let (mut seen, mut pending) = (FxHashSet::from_iter([image]), vec![image]);
    while let Some(id) = pending.pop() {
        for (_, user) in module.dependents(id) {
            let (texel, mask) = match user.op {
                Op::ImageRead | Op::ImageSampleExplicitLod => (user.result_type, user.word(2)),
                Op::ImageWrite => (module.type_of(user.word(2)), user.word(3)),
                op => {
                    let own = matches!(op, Op::SampledImage | Op::Load).then_some(user.result);
                    let next = carriers(module, user, id).chain(own).chain((op == Op::Store).then(|| user.word(0)));
                    pending.extend(next.filter(|next| seen.insert(*next)));
                    continue;
                }
            };
            return match module.ty(module.lanes(texel).0) {
                Type::Float { bits: 16 } => Channel::F16,
                Type::Float { .. } => Channel::F32,
                _ if mask & ImageOperands::ZERO_EXTEND.bits() != 0 => Channel::U32,
                _ => Channel::I32,
            };
        }
    }
    Channel::F32
}
