//! The strings in which LLVM's translator lists a kernel's parameters, such as `kernel_arg_type.blur.float*,int,` and
//! `kernel_arg_type_qual.blur.const,,`. IGC indexes them by parameter, and crashes if they do not match.

use rspirv::spirv::{Decoration, Dim, StorageClass};
use rustc_hash::FxHashMap;

use super::{Function, Id, Module, Op, Operand, Patch, Type};

const PREFIX: &str = "kernel_arg_";
const TYPES: &str = "kernel_arg_type";
const QUALIFIERS: &str = "kernel_arg_type_qual";

struct List {
    position: usize,
    kind: String,
    kernel: String,
    items: Vec<String>,
}

/// By a kernel's name, its entry point's function and then any other function of that name. The translator wraps a
/// kernel in an entry point of the same name, and drops the wrapper again when it reads the module.
struct Kernels<'m>(FxHashMap<String, Vec<&'m Function>>);

impl<'m> Kernels<'m> {
    fn of(module: &'m Module) -> Self {
        let entries = module.entry_points().filter_map(|e| Some((e.name, vec![module.function(e.function)?])));
        let mut kernels: FxHashMap<_, _> = entries.collect();
        for global in module.globals() {
            let name = match global.op {
                Op::Name => 1,
                Op::Decorate if global.word(1) == Decoration::LinkageAttributes as u32 => 2,
                _ => continue,
            };
            if let Some(function) = module.function(global.word(0)) {
                kernels.entry(global.string(name).0).and_modify(|namesakes| namesakes.push(function));
            }
        }
        Self(kernels)
    }

    /// The kernel's parameters as `(id, type)`, if it is there and its namesakes take the same.
    fn parameters(&self, module: &Module, name: &str) -> Option<Vec<(Id, Id)>> {
        let functions = self.0.get(name)?;
        let types = |function: &'m Function| function.parameters.iter().map(|&at| module[at].result_type);
        let parameters = functions[0].parameters.iter().map(|&at| (module[at].result, module[at].result_type));
        functions.iter().all(|other| types(other).eq(types(functions[0]))).then(|| parameters.collect())
    }
}

/// The lists that are about one of the module's kernels. `None` if no string looks like one.
fn lists(module: &Module) -> Option<(Vec<List>, Kernels<'_>)> {
    let strings = module.globals().iter().enumerate().filter(|(_, global)| global.op == Op::String);
    let start = Operand::string(PREFIX).next();
    let strings = strings.filter(|(_, string)| string.operands.first() == start.as_ref());
    let texts: Vec<_> = strings.map(|(at, s)| (at, s.string(0).0)).filter(|(_, t)| t.starts_with(PREFIX)).collect();
    let kernels = (!texts.is_empty()).then(|| Kernels::of(module))?;
    let parse = |(position, text): &(usize, String)| {
        let (kind, rest) = text.split_once('.')?;
        // Both a kernel's name and a type's may hold a dot.
        let (end, _) = rest.rmatch_indices('.').find(|&(end, _)| kernels.0.contains_key(&rest[..end]))?;
        Some(List {
            position: *position,
            kind: kind.into(),
            kernel: rest[..end].into(),
            items: split(&rest[end + 1..]),
        })
    };
    Some((texts.iter().filter_map(parse).collect(), kernels))
}

/// A comma ends each item, unless it is among a template's arguments.
fn split(text: &str) -> Vec<String> {
    let mut depth = 0;
    let is_end = |character| {
        depth += i32::from(character == '<') - i32::from(character == '>');
        character == ',' && depth == 0
    };
    let mut items: Vec<String> = text.split(is_end).map(String::from).collect();
    items.pop();
    items
}

/// The positions of the lists that do not have one item for each parameter.
pub(super) fn mismatched(module: &Module) -> Vec<usize> {
    let Some((lists, kernels)) = lists(module) else { return Vec::new() };
    let is_wrong = |list: &&List| kernels.0[&list.kernel].iter().any(|f| f.parameters.len() != list.items.len());
    lists.iter().filter(is_wrong).map(|list| list.position).collect()
}

/// Rewrites each list that matched its kernel in `base`, or removes it if it cannot be made to match.
pub(super) fn follow_parameters(patch: &mut Patch, base: &Module) {
    let module = patch.module;
    let Some((lists, old_kernels)) = lists(base) else { return };
    let kernels = Kernels::of(module);
    for list in lists {
        let before = old_kernels.parameters(base, &list.kernel).filter(|before| before.len() == list.items.len());
        let Some((before, position)) = before.zip(module.position(base[list.position].result)) else { continue };
        let item = |(id, ty): (Id, Id)| {
            let old = before.iter().zip(&list.items).find(|((old, _), _)| *old == id);
            match (old, list.kind.as_str()) {
                (Some((&(_, old), item)), _) if module.has_types_of(base, vec![(ty, old)]) => Some(item.clone()),
                (_, QUALIFIERS) => Some(old.map(|(_, item)| item.clone()).unwrap_or_default()),
                (_, TYPES) => opencl_name(module, ty),
                _ => None,
            }
        };
        let after = kernels.parameters(module, &list.kernel);
        match after.and_then(|after| after.into_iter().map(item).collect::<Option<Vec<_>>>()) {
            Some(items) if items == list.items => {}
            Some(items) => {
                let items: String = items.into_iter().map(|item| item + ",").collect();
                patch.edit(position).operands =
                    Operand::string(&format!("{}.{}.{items}", list.kind, list.kernel)).collect();
            }
            None => patch.remove(position),
        }
    }
}

/// A parameter's type as OpenCL C spells it, if it is built in there.
fn opencl_name(module: &Module, ty: Id) -> Option<String> {
    let (ty, star) = match module.ty(ty) {
        // It is passed by value.
        Type::Pointer { storage: StorageClass::Function, pointee } => (pointee, ""),
        Type::Pointer { pointee, .. } => (pointee, "*"),
        _ => (ty, ""),
    };
    let (scalar, lanes) = module.lanes(ty);
    let declaration = module.def(scalar)?;
    let name = match (declaration.op, declaration.word(0)) {
        (Op::TypeInt, 8) => "char",
        (Op::TypeInt, 16) => "short",
        (Op::TypeInt, 32) => "int",
        (Op::TypeInt, 64) => "long",
        (Op::TypeFloat, 16) => "half",
        (Op::TypeFloat, 32) => "float",
        (Op::TypeFloat, 64) => "double",
        (Op::TypeSampler, _) => "sampler_t",
        (Op::TypeImage, _) => match (Dim::from_u32(declaration.word(1))?, [2, 3, 4].map(|at| declaration.word(at))) {
            // Whether it has depth, is an array, and is multisampled.
            (Dim::Dim1D, [0, 0, 0]) => "image1d_t",
            (Dim::Dim1D, [0, 1, 0]) => "image1d_array_t",
            (Dim::DimBuffer, [0, 0, 0]) => "image1d_buffer_t",
            (Dim::Dim2D, [0, 0, 0]) => "image2d_t",
            (Dim::Dim2D, [0, 1, 0]) => "image2d_array_t",
            (Dim::Dim3D, [0, 0, 0]) => "image3d_t",
            _ => return None,
        },
        _ => return None,
    };
    Some(if lanes == 1 { format!("{name}{star}") } else { format!("{name}{lanes}{star}") })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spirv::Sweep;
    use crate::spirv::tools::assemble;

    const KERNEL: &str = r#"OpCapability Addresses; OpCapability Kernel; OpMemoryModel Physical64 OpenCL
        OpEntryPoint Kernel %main "a.b"
        %types = OpString "kernel_arg_type.a.b.pair<int,int>*,index_t,real*,"
        %qualifiers = OpString "kernel_arg_type_qual.a.b.volatile,,const,"
        %20 = OpTypeInt 32 0; %21 = OpTypeFloat 32; %22 = OpTypeStruct %20 %20; %void = OpTypeVoid
        %23 = OpTypePointer CrossWorkgroup %22; %reals = OpTypePointer CrossWorkgroup %21
        %signature = OpTypeFunction %void %23 %20 %reals; %main = OpFunction %void None %signature
        %pairs = OpFunctionParameter %23; %index = OpFunctionParameter %20; %data = OpFunctionParameter %reals
        %entry = OpLabel; OpReturn; OpFunctionEnd"#;

    fn lists_after(edit: impl Fn(&mut Patch, &Function)) -> Vec<String> {
        let base = assemble(&KERNEL.replace(';', "\n")).unwrap();
        let mut patch = Patch::new(&base);
        edit(&mut patch, &base.functions()[0]);
        let edited = patch.finish(Sweep::Nothing);
        let strings = edited.globals().iter().filter(|global| global.op == Op::String);
        strings.map(|string| string.string(0).0.split_once(".a.b.").unwrap().1.into()).collect()
    }

    #[needs::executable("spirv-as")]
    #[test]
    fn a_list_follows_a_parameter_that_is_dropped_added_or_retyped() {
        let dropped = lists_after(|patch, kernel| patch.remove_parameter(kernel, kernel.parameters[1]));
        assert_eq!(dropped, ["pair<int,int>*,real*,", "volatile,const,"]);
        let added = lists_after(|patch, kernel| _ = patch.add_parameter(kernel, 21));
        assert_eq!(added, ["pair<int,int>*,index_t,real*,float,", "volatile,,const,,"]);
        let retyped = lists_after(|patch, _| {
            patch.edit(patch.module.position(21).unwrap()).operands[0] = Operand::Literal(16);
        });
        assert_eq!(retyped, ["pair<int,int>*,index_t,half*,", "volatile,,const,"]);
    }

    #[needs::executable("spirv-as")]
    #[test]
    fn a_list_goes_with_its_kernel_or_when_a_type_has_no_name() {
        assert_eq!(lists_after(|patch, kernel| _ = patch.add_parameter(kernel, 23)), ["volatile,,const,,"]);
        assert!(lists_after(|patch, kernel| patch.remove_all(kernel.span.clone())).is_empty());
    }
}
