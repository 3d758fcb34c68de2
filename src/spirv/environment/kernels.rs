//! The module's models, its kernels' arguments, and its call graph.

use rspirv::spirv::{AddressingModel, Capability, Decoration, FunctionParameterAttribute, MemoryModel, StorageClass};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Audit;
use crate::spirv::{Function, Id, Instruction, Module, Op, Type};

const ADDRESSING: &str = "the addressing model must be Physical32 or Physical64";
const MEMORY: &str = "the memory model must be OpenCL";
const ARGUMENT_TYPE: &str = "a kernel's argument must have a type that the host can pass";
const ARGUMENT_STORAGE: &str = "a kernel's pointer argument must point to global, local or constant memory";
const RECURSION: &str = "a kernel must not reach a recursive function";

impl Module {
    /// Whether `annotation` makes a kernel's private pointer stand for a value that the host passes.
    pub fn passes_kernel_argument(&self, annotation: &Instruction) -> bool {
        let passes = |target: Id| {
            let function = self.position(target).and_then(|at| self.function_at(at));
            function.is_some_and(|function| self.is_entry_point(function.id))
        };
        match annotation.op {
            Op::Decorate if is_by_value(annotation) => {
                let target = annotation.word(0);
                passes(target) || self.def(target).is_some_and(|group| group.op == Op::DecorationGroup)
            }
            Op::GroupDecorate => {
                self.decorations(annotation.word(0), Decoration::FuncParamAttr).any(is_by_value)
                    && annotation.ids().skip(1).any(passes)
            }
            _ => false,
        }
    }
}

fn is_by_value(decoration: &Instruction) -> bool {
    (decoration.word(1), decoration.word(2))
        == (Decoration::FuncParamAttr as u32, FunctionParameterAttribute::ByVal as u32)
}

fn kernels(module: &Module) -> impl Iterator<Item = &Function> {
    let mut seen = FxHashSet::default();
    let entries = module.entry_points().filter(move |entry| entry.is_kernel && seen.insert(entry.function));
    entries.filter_map(|entry| module.function(entry.function))
}

impl Audit<'_> {
    pub(super) fn models(&mut self) {
        let Some(models) = self.module.globals().iter().find(|global| global.op == Op::MemoryModel) else { return };
        if let Some(model) = AddressingModel::from_u32(models.word(0)).filter(|_| self.module.has_logical_pointers()) {
            self.report(ADDRESSING, format!("the addressing model is {model:?}"), "requires Physical32 or Physical64");
        }
        if let Some(model) = MemoryModel::from_u32(models.word(1)).filter(|&model| model != MemoryModel::OpenCL) {
            self.report(MEMORY, format!("the memory model is {model:?}"), "requires OpenCL");
        }
    }

    pub(super) fn kernel_arguments(&mut self) {
        use StorageClass::*;
        let module = self.module;
        for parameter in kernels(module).flat_map(|kernel| &kernel.parameters).map(|&at| &module[at]) {
            let ty = parameter.result_type;
            let is_value = || module.decorations(parameter.result, Decoration::FuncParamAttr).any(is_by_value);
            let is_unpassable = module.def(module.lanes(ty).0).is_some_and(|ty| {
                use Op::*;
                matches!(ty.op, TypeBool | TypeEvent | TypeDeviceEvent | TypeReserveId | TypeSampledImage | TypeArray)
            });
            let (rule, wanted) = match module.ty(ty) {
                // This is how front ends pass a struct, and the block of an enqueued kernel.
                Type::Pointer { storage: Function, .. } if is_value() => continue,
                Type::Pointer { storage: Generic, .. } if self.is_excused_by(Capability::DeviceEnqueue) => continue,
                Type::Pointer {
                    storage: Function | Generic | Private | Input | Output | Uniform | StorageBuffer,
                    ..
                } => (ARGUMENT_STORAGE, "allows only CrossWorkgroup, Workgroup and UniformConstant pointers"),
                _ if is_unpassable => (
                    ARGUMENT_TYPE,
                    "allows only numbers, vectors of numbers, structs, pointers, images, samplers, pipes and queues",
                ),
                _ => continue,
            };
            if !self.is_excused_by(Capability::VectorComputeINTEL) {
                self.report(rule, format!("a kernel's argument is {}", self.describe(ty)), wanted);
            }
        }
    }

    pub(super) fn recursion(&mut self) {
        if reaches_cycle(self.module) && !self.is_excused_by(Capability::VectorComputeINTEL) {
            self.report(
                RECURSION,
                "a function that a kernel reaches calls itself, directly or not",
                "has no recursion",
            );
        }
    }
}

fn reaches_cycle(module: &Module) -> bool {
    // Each function that has been entered, and whether it is still on the way from the kernel.
    let mut is_running = FxHashMap::default();
    let mut pending: Vec<_> = kernels(module).map(|kernel| (kernel, false)).collect();
    while let Some((function, is_return)) = pending.pop() {
        match is_running.get(&function.id) {
            _ if is_return => _ = is_running.insert(function.id, false),
            Some(true) => return true,
            Some(false) => {}
            None => {
                is_running.insert(function.id, true);
                pending.push((function, true));
                let calls = module.instructions()[function.span.clone()].iter().filter(|it| it.op == Op::FunctionCall);
                pending.extend(calls.filter_map(|call| Some((module.function(call.word(0))?, false))));
            }
        }
    }
    false
}
