//! Replaces a value with a new parameter or variable, which removes all that computed it and keeps it unknown.

use rspirv::spirv::StorageClass;

use super::opaque::takes_parameters;
use super::{Apply, Edit, Odds, Pass, Scene, constants, values};
use crate::spirv::{Function, Module, Op, Operand, Patch, Type};

pub const INPUTS: Pass = Pass::new(
    "inputs",
    "replace a value with a new parameter or variable",
    Odds::Likely,
    list,
    Apply::Each(|patch, edit| {
        apply(patch, edit.position);
    }),
)
.only_removing();

enum Origin {
    Parameter,
    Local,
    Global(StorageClass),
}

/// Choice 0 is for loads and addresses, which are seldom what a failure is about.
fn list(scene: &Scene) -> Vec<Edit> {
    let module = scene.module();
    let mut edits = values::values(scene, |_, _| 1);
    edits.extend(scene.each(|constant| {
        (constant.op == Op::ConstantComposite
            || constant.op == Op::Undef
            || module.pointee(constant.result_type).is_some())
            && constants::is_free(module, constant)
    }));
    edits.retain(|edit| origin(module, edit.position).is_some());
    for edit in &mut edits {
        let value = &module[edit.position];
        let is_plumbing = value.op == Op::Load || module.pointee(value.result_type).is_some();
        *edit = Edit { choice: u32::from(!is_plumbing), ..edit.unlikely(!is_plumbing) };
    }
    edits
}

/// The one function that uses the value.
fn home(module: &Module, position: usize) -> Option<&Function> {
    let mut uses = module.dependents(module[position].result);
    let function = module.function_at(module.dependents(module[position].result).next()?.0)?;
    uses.all(|(at, user)| function.span.contains(&at) && user.op != Op::Variable).then_some(function)
}

/// Only what OpenCL allows becomes a kernel's parameter.
fn origin(module: &Module, position: usize) -> Option<(&Function, Origin)> {
    use StorageClass::{CrossWorkgroup, Output, Private, UniformConstant, Workgroup};
    let (function, ty) = (home(module, position)?, module[position].result_type);
    let is_number = matches!(module.ty(module.lanes(ty).0), Type::Int { .. } | Type::Float { .. });
    let is_handle = module
        .def(ty)
        .is_some_and(|ty| matches!(ty.op, Op::TypeImage | Op::TypeSampler | Op::TypePipe | Op::TypeQueue));
    let is_argument = match module.ty(ty) {
        _ if module.points_to_image(ty) => false,
        Type::Pointer { storage: StorageClass::Function, .. } => {
            return module.pointee(ty).map(|_| (function, Origin::Local));
        }
        Type::Pointer { storage: storage @ (Private | Workgroup | Output), .. } if module.is_structured() => {
            return Some((function, Origin::Global(storage)));
        }
        Type::Pointer { storage, .. } => matches!(storage, CrossWorkgroup | Workgroup | UniformConstant),
        _ => is_number || is_handle,
    };
    let is_top = |caller: &Function| takes_parameters(module, caller) && module.calls_of(caller.id).next().is_none();
    let is_passed_down = || module.calls_of(function.id).all(|call| module.function_at(call).is_some_and(is_top));
    (is_argument && takes_parameters(module, function) && is_passed_down()).then_some((function, Origin::Parameter))
}

fn apply(patch: &mut Patch, position: usize) -> Option<()> {
    let module = patch.module;
    let value = &module[position];
    let input = match origin(module, position)? {
        (function, Origin::Local) => patch.local_variable(function, value.result_type),
        (_, Origin::Global(storage)) => patch.global_variable(value.result_type, storage),
        (function, Origin::Parameter) if !patch.has_room_for_parameter(function) => return None,
        (function, Origin::Parameter) => {
            for call in module.calls_of(function.id) {
                let argument = patch.add_parameter(module.function_at(call)?, value.result_type);
                patch.note_origin(argument, value.result);
                patch.edit(call).operands.push(Operand::Id(argument));
            }
            let parameter = patch.add_parameter(function, value.result_type);
            patch.note_origin(parameter, value.result);
            parameter
        }
    };
    patch.substitute(position, input);
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::testing::*;

    #[needs::executable("spirv-as")]
    #[test]
    fn a_value_becomes_a_parameter_and_the_old_one_goes() {
        assert_eq!(code(&kernel(CHAIN).after_on(&INPUTS, Op::IMul)), "f0: L0: v0 = Not p1; Store p0 v0; Return;");
    }
}
