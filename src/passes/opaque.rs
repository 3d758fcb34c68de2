//! Values that a compiler cannot see through, and uses that it cannot remove.
//!
//! Code cut out of its surroundings would be folded or deleted before it reached the bug. So its inputs become
//! volatile loads and its results volatile stores, through a kernel parameter, a shader output or a local variable.
//! A kernel loads from a local variable, which gives each work-item a value of its own. One that all of them shared
//! would take a fraction of the registers, and other code to compute with.

use rspirv::spirv::{Decoration, ExecutionModel, FunctionParameterAttribute, MemoryAccess, StorageClass};
use rustc_hash::FxHashMap;

use super::Scene;
use crate::spirv::{Function, Id, Instruction, Module, NO_ID, Op, Operand, Patch, Type};

pub const VOLATILE: Operand = Operand::Literal(MemoryAccess::VOLATILE.bits());
/// spirv-val allows 255.
const MAX_PARAMETERS: usize = 200;

pub struct Ports {
    /// Whether the candidate has a launch, and so must not read a variable that nothing has written.
    is_run: bool,
    /// By function and pointer type.
    pointers: FxHashMap<(Id, Id), Id>,
}

/// Whether a value of this type can be loaded from nowhere in particular.
pub fn can_load(module: &Module, ty: Id) -> bool {
    match module.ty(ty) {
        Type::Vector { element, .. } => module.ty(element) != Type::Bool,
        Type::Pointer { storage, .. } => {
            !module.has_logical_pointers() && storage != StorageClass::Function && !module.points_to_image(ty)
        }
        Type::Matrix { .. } => true,
        Type::Array { .. } | Type::Struct { .. } if module.is_structured() => false,
        _ => module.layout(ty).is_some(),
    }
}

/// Whether this is a load or a store that only brings a value in or takes one out.
pub fn is_port(module: &Module, access: &Instruction) -> bool {
    let mask = access.word(if access.op == Op::Load { 1 } else { 2 });
    matches!(access.op, Op::Load | Op::Store)
        && module.def(access.word(0)).is_some_and(|pointer| match pointer.op {
            Op::FunctionParameter => {
                matches!(module.ty(pointer.result_type), Type::Pointer { storage: StorageClass::CrossWorkgroup, .. })
            }
            Op::Variable => mask & VOLATILE.word() != 0 || pointer.word(0) == StorageClass::Output as u32,
            _ => false,
        })
}

/// Whether this is a local variable that is only there to be loaded from. Such loads must stay volatile.
pub fn is_source(module: &Module, pointer: Id) -> bool {
    module.def(pointer).is_some_and(|it| it.op == Op::Variable && it.word(0) == StorageClass::Function as u32)
        && module.dependents(pointer).all(|(_, user)| user.op == Op::Load && is_port(module, user))
}

pub fn make_volatile(patch: &mut Patch, position: usize) {
    let index = match patch.module[position].op {
        Op::Load => 1,
        Op::Store => 2,
        _ => return,
    };
    let access = patch.edit(position);
    let mask = Operand::Literal(access.word(index) | VOLATILE.word());
    match access.operands.get_mut(index) {
        Some(operand) => *operand = mask,
        None => access.operands.push(mask),
    }
}

/// Whether a new parameter can reach this function from every kernel that calls it.
pub fn takes_parameters(module: &Module, function: &Function) -> bool {
    !module.has_logical_pointers() && function.parameters.len() < MAX_PARAMETERS && module.has_free_signature(function)
}

impl Ports {
    pub fn new(scene: &Scene) -> Self {
        Self { is_run: scene.candidate.launch.is_some(), pointers: FxHashMap::default() }
    }

    /// An unknown value, ready before `position`. The type must be one that [`can_load`].
    pub fn source(&mut self, patch: &mut Patch, function: &Function, position: usize, ty: Id) -> Id {
        match patch.module.ty(ty) {
            Type::Bool => {
                let (int, zero, _) = integers(patch);
                let loaded = self.load(patch, function, position, int);
                patch.compute(position, Op::INotEqual, ty, [loaded, zero].map(Operand::Id))
            }
            Type::Pointer { storage: StorageClass::CrossWorkgroup, .. } if takes_parameters(patch.module, function) => {
                self.parameter(patch, function, ty)
            }
            _ => self.load(patch, function, position, ty),
        }
    }

    /// Uses `value` before `position`, if its type allows. A pointer lives or dies with what is accessed through it.
    pub fn sink(&mut self, patch: &mut Patch, function: &Function, position: usize, value: Id) {
        let ty = patch.module.type_of(value);
        let (ty, value) = match patch.module.ty(ty) {
            Type::Bool => {
                let (int, zero, one) = integers(patch);
                (int, patch.compute(position, Op::Select, int, [value, one, zero].map(Operand::Id)))
            }
            Type::Pointer { .. } => return,
            _ if can_load(patch.module, ty) => (ty, value),
            _ => return,
        };
        let pointer = self.pointer(patch, function, ty);
        patch.insert(
            position,
            Instruction::new(Op::Store, NO_ID, NO_ID, [Operand::Id(pointer), Operand::Id(value), VOLATILE]),
        );
    }

    fn load(&mut self, patch: &mut Patch, function: &Function, position: usize, ty: Id) -> Id {
        let is_private = !patch.module.has_logical_pointers() && !self.is_run;
        let pointer = if is_private { self.variable(patch, function, ty) } else { self.pointer(patch, function, ty) };
        patch.compute(position, Op::Load, ty, [Operand::Id(pointer), VOLATILE])
    }

    fn pointer(&mut self, patch: &mut Patch, function: &Function, pointee: Id) -> Id {
        if takes_parameters(patch.module, function) {
            let ty = patch.pointer_type(StorageClass::CrossWorkgroup, pointee);
            return self.parameter(patch, function, ty);
        }
        if can_be_output(patch.module, pointee) {
            let ty = patch.pointer_type(StorageClass::Output, pointee);
            return *self.pointers.entry((NO_ID, ty)).or_insert_with(|| output(patch, ty));
        }
        self.variable(patch, function, pointee)
    }

    /// One that nothing else writes: the function's own from an earlier cut, or a new one.
    fn variable(&mut self, patch: &mut Patch, function: &Function, pointee: Id) -> Id {
        let (module, ty) = (patch.module, patch.pointer_type(StorageClass::Function, pointee));
        *self.pointers.entry((function.id, ty)).or_insert_with(|| {
            let variables = function.blocks[0].body().map(|at| &module[at]).take_while(|it| it.op == Op::Variable);
            let found = variables.filter(|it| it.result_type == ty).find(|it| is_source(module, it.result));
            found.map_or_else(|| patch.local_variable(function, ty), |variable| variable.result)
        })
    }

    /// A parameter of this pointer type: one that the function has, or a new one that its callers pass down.
    fn parameter(&mut self, patch: &mut Patch, function: &Function, ty: Id) -> Id {
        let module = patch.module;
        let mut unfed = Vec::new();
        let mut find_or_add = |patch: &mut Patch, function: &Function, unfed: &mut Vec<Id>| {
            *self.pointers.entry((function.id, ty)).or_insert_with(|| {
                let mut parameters = function.parameters.iter().map(|&at| &module[at]);
                let found =
                    parameters.find(|parameter| parameter.result_type == ty && is_writable(module, parameter.result));
                found.map(|parameter| parameter.result).unwrap_or_else(|| {
                    unfed.push(function.id);
                    patch.add_parameter(function, ty)
                })
            })
        };
        let parameter = find_or_add(patch, function, &mut unfed);
        while let Some(callee) = unfed.pop() {
            for call in module.calls_of(callee) {
                let argument = match module.function_at(call).filter(|caller| takes_parameters(module, caller)) {
                    Some(caller) => find_or_add(patch, caller, &mut unfed),
                    None => patch.declare(Op::ConstantNull, ty, []),
                };
                patch.edit(call).operands.push(Operand::Id(argument));
            }
        }
        parameter
    }
}

fn is_writable(module: &Module, parameter: Id) -> bool {
    // The attributes from `NoWrite` on all restrict access.
    let mut attributes = module.decorations(parameter, Decoration::FuncParamAttr);
    attributes.all(|attribute| attribute.word(2) < FunctionParameterAttribute::NoWrite as u32)
}

fn can_be_output(module: &Module, ty: Id) -> bool {
    let stages = [ExecutionModel::Vertex as u32, ExecutionModel::Fragment as u32];
    matches!(module.ty(module.lanes(ty).0), Type::Int { bits: 32 } | Type::Float { bits: 32 })
        && module.entry_points().map(|entry| stages.contains(&module[entry.position].word(0))).reduce(|a, b| a && b)
            == Some(true)
}

/// An output of this pointer type: one that the shader has, or a new one.
fn output(patch: &mut Patch, ty: Id) -> Id {
    let module = patch.module;
    let is_listed = |variable: &&Instruction| {
        module.entry_points().all(|entry| module[entry.position].ids().any(|id| id == variable.result))
    };
    let variables = module.dependents(ty).map(|(_, user)| user).filter(|user| user.op == Op::Variable);
    variables
        .into_iter()
        .find(is_listed)
        .map(|variable| variable.result)
        .unwrap_or_else(|| patch.global_variable(ty, StorageClass::Output))
}

/// The 32-bit integer type, with its zero and its one.
fn integers(patch: &mut Patch) -> (Id, Id, Id) {
    let int = patch.declare(Op::TypeInt, NO_ID, [32, 0].map(Operand::Literal));
    let [zero, one] = [0, 1].map(|value| patch.declare(Op::Constant, int, [Operand::Literal(value)]));
    (int, zero, one)
}
