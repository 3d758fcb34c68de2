//! The types, constants and variables that an edit needs: found if the module has them, added if not.

use rspirv::spirv::{Decoration, StorageClass};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Function, Id, Instruction, Module, NO_ID, Op, Operand, Patch, Type};

type Shape = (Op, Id, Vec<Operand>);

#[derive(Default)]
pub(super) struct Declarations {
    known: Option<FxHashMap<Shape, Id>>,
    added: Vec<Instruction>,
    /// The first that no output has, once one has been added.
    free_location: Option<u32>,
}

impl Declarations {
    pub fn take(&mut self) -> Vec<Instruction> {
        std::mem::take(&mut self.added)
    }
}

impl Module {
    /// Whether [`Patch::zero`] can stand in for a value of this type.
    pub fn has_zero(&self, ty: Id) -> bool {
        self.zero_op(ty).is_some()
    }

    /// Whether one value of this type can take the place of another. A shader's images and pointers cannot.
    pub fn is_interchangeable(&self, ty: Id) -> bool {
        self.has_zero(ty) || self.holds_image(ty) && !self.has_logical_pointers()
    }

    /// One, or true, in a scalar type.
    pub fn bits_of_one(&self, ty: Id) -> Option<u64> {
        match self.ty(ty) {
            Type::Float { bits: 16 } => Some(half::f16::ONE.to_bits().into()),
            Type::Float { bits: 32 } => Some(1f32.to_bits().into()),
            Type::Float { bits: 64 } => Some(1f64.to_bits()),
            Type::Bool | Type::Int { .. } => Some(1),
            _ => None,
        }
    }

    fn zero_op(&self, ty: Id) -> Option<Op> {
        match self.ty(ty) {
            Type::Bool => Some(Op::ConstantFalse),
            // Some translators assert on a scalar OpConstantNull.
            Type::Int { .. } | Type::Float { .. } => Some(Op::Constant),
            Type::Void | Type::Function { .. } => None,
            _ if self.holds_image(ty) => None,
            _ if self.is_nullable(ty, &mut FxHashSet::default()) => Some(Op::ConstantNull),
            Type::Pointer { storage: StorageClass::PhysicalStorageBuffer, .. } | Type::Struct { .. } => Some(Op::Undef),
            _ => (!self.has_logical_pointers() && self.def(ty).is_some()).then_some(Op::Undef),
        }
    }

    fn is_nullable(&self, ty: Id, seen: &mut FxHashSet<Id>) -> bool {
        let Some(declaration) = self.def(ty) else { return false };
        match declaration.op {
            Op::TypeBool | Op::TypeInt | Op::TypeFloat | Op::TypeVector | Op::TypeMatrix => true,
            Op::TypeEvent | Op::TypeDeviceEvent | Op::TypeReserveId | Op::TypeQueue => true,
            Op::TypePointer | Op::TypeUntypedPointerKHR => !self.has_logical_pointers(),
            Op::TypeArray => self.is_nullable(declaration.word(0), seen),
            Op::TypeStruct => !seen.insert(ty) || declaration.ids().all(|member| self.is_nullable(member, seen)),
            _ => false,
        }
    }
}

impl Patch<'_> {
    /// The id of this type or constant.
    pub fn declare(&mut self, op: Op, ty: Id, operands: impl IntoIterator<Item = Operand>) -> Id {
        let module = self.module;
        let shape = (op, ty, operands.into_iter().collect());
        let known = self.declarations.known.get_or_insert_with(|| {
            let declarations =
                module.globals().iter().rev().filter(|g| g.op.is_type() || g.op.is_constant() || g.op == Op::Undef);
            declarations
                .map(|global| ((global.op, global.result_type, global.operands.to_vec()), global.result))
                .collect()
        });
        let found = known.get(&shape).copied();
        if let Some(id) = found.filter(|&id| module.position(id).is_none_or(|position| !self.is_touched(position))) {
            return id;
        }
        let id = self.fresh_id();
        self.declarations.added.push(Instruction::new(op, ty, id, shape.2.iter().copied()));
        self.declarations.known.get_or_insert_default().insert(shape, id);
        id
    }

    /// The simplest value of the type: zero, false or null, and `OpUndef` only where there is no such thing.
    /// An image has none.
    pub fn zero(&mut self, ty: Id) -> Option<Id> {
        match self.module.zero_op(ty)? {
            Op::Constant => self.constant(ty, &[0]),
            op => Some(self.declare(op, ty, [])),
        }
    }

    pub fn one(&mut self, ty: Id) -> Option<Id> {
        let (scalar, lanes) = self.module.lanes(ty);
        let bits = self.module.bits_of_one(scalar)?;
        self.constant(ty, &vec![bits; lanes.min(1024) as usize])
    }

    /// A scalar or vector constant with these bits in its lanes.
    pub fn constant(&mut self, ty: Id, lanes: &[u64]) -> Option<Id> {
        let value = *lanes.first()?;
        match self.module.ty(ty) {
            Type::Bool => Some(self.declare(if value == 0 { Op::ConstantFalse } else { Op::ConstantTrue }, ty, [])),
            Type::Int { .. } | Type::Float { .. } => {
                Some(self.declare(Op::Constant, ty, self.module.literal(ty, value)))
            }
            Type::Vector { .. } if lanes.iter().all(|&lane| lane == 0) => self.zero(ty),
            Type::Vector { element, count } if count as usize == lanes.len() => {
                let parts = lanes.iter().map(|&lane| self.constant(element, &[lane]).map(Operand::Id));
                let parts: Vec<Operand> = parts.collect::<Option<_>>()?;
                Some(self.declare(Op::ConstantComposite, ty, parts))
            }
            _ => None,
        }
    }

    pub fn pointer_type(&mut self, storage: StorageClass, pointee: Id) -> Id {
        self.declare(Op::TypePointer, NO_ID, [Operand::Literal(storage as u32), Operand::Id(pointee)])
    }

    /// `pointer` as one to `pointee` in the same storage, ready before `position`.
    pub fn cast_pointer(&mut self, position: usize, pointer: Id, pointee: Id) -> Id {
        match self.module.ty(self.module.type_of(pointer)) {
            Type::Pointer { storage, .. } if self.module.pointee(self.module.type_of(pointer)) != Some(pointee) => {
                let ty = self.pointer_type(storage, pointee);
                self.compute(position, Op::Bitcast, ty, [Operand::Id(pointer)])
            }
            _ => pointer,
        }
    }

    /// A new variable of this pointer type in a function with a body.
    pub fn local_variable(&mut self, function: &Function, pointer_type: Id) -> Id {
        let storage = Operand::Literal(StorageClass::Function as u32);
        self.compute(function.blocks[0].span.start + 1, Op::Variable, pointer_type, [storage])
    }

    /// A new variable of this pointer type, in every entry point's interface where that is required.
    /// An output gets the location that Vulkan requires.
    pub fn global_variable(&mut self, pointer_type: Id, storage: StorageClass) -> Id {
        let id = self.fresh_id();
        self.declarations.added.push(Instruction::new(
            Op::Variable,
            pointer_type,
            id,
            [Operand::Literal(storage as u32)],
        ));
        if self.module.lists_variables_in(storage as u32) {
            self.module.entry_points().for_each(|entry| self.edit(entry.position).operands.push(Operand::Id(id)));
        }
        if storage == StorageClass::Output {
            self.locate(id, pointer_type);
        }
        id
    }

    fn locate(&mut self, output: Id, pointer_type: Id) {
        let module = self.module;
        let location = self.declarations.free_location.unwrap_or_else(|| module.free_location());
        // A pointer type that this patch declares is to a scalar or a 32-bit vector.
        let taken = module.pointee(pointer_type).map_or(1, |ty| module.locations(ty));
        self.declarations.free_location = Some(location.saturating_add(taken));
        let operands = [Operand::Id(output), Operand::Literal(Decoration::Location as u32), Operand::Literal(location)];
        let after_annotations = module.globals().iter().position(|global| global.op.is_type()).unwrap_or_default();
        self.insert(after_annotations, Instruction::new(Op::Decorate, NO_ID, NO_ID, operands));
    }
}

/// Moves each type or constant up to just before the first declaration that needs it.
pub(super) fn define_before_use(globals: &mut [Instruction]) {
    let is_movable = |global: &Instruction| global.op.is_type() || global.op.is_constant() || global.op == Op::Undef;
    let positions = globals.iter().enumerate().filter(|(_, global)| is_movable(global));
    let mut unplaced: FxHashMap<Id, usize> = positions.map(|(position, global)| (global.result, position)).collect();
    globals.iter().filter(|global| global.op == Op::TypeForwardPointer).for_each(|forward| {
        unplaced.remove(&forward.word(0));
    });
    let mut order = Vec::with_capacity(globals.len());
    let mut placed = vec![false; globals.len()];
    for first in 0..globals.len() {
        let mut path = vec![first];
        while let Some(&position) = path.last() {
            let global = &globals[position];
            unplaced.remove(&global.result);
            let needs_operands = global.result != NO_ID && global.is_known();
            match global.uses().filter(|_| needs_operands).find_map(|id| unplaced.get(&id)) {
                Some(&needed) => path.push(needed),
                None => {
                    path.pop();
                    if !std::mem::replace(&mut placed[position], true) {
                        order.push(position);
                    }
                }
            }
        }
    }
    if !order.is_sorted() {
        let sorted: Vec<Instruction> = order.into_iter().map(|position| globals[position].clone()).collect();
        globals.clone_from_slice(&sorted);
    }
}
