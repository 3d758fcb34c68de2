//! The storage class and the types of built-in variables.

use rspirv::spirv::{BuiltIn, Decoration, StorageClass};

use super::{Audit, counted};
use crate::spirv::{Op, Type};

const STORAGE: &str = "a built-in variable must be in the Input storage class";
const TYPE: &str = "a built-in variable must have the type that the environment gives it";
/// Only Input is allowed, but drivers take the others, which DPC++ and older front ends write.
const USUAL: [StorageClass; 3] = [StorageClass::Input, StorageClass::CrossWorkgroup, StorageClass::UniformConstant];

impl Audit<'_> {
    pub(super) fn built_ins(&mut self) {
        let module = self.module;
        let Some(size_bits) = module.pointer_bytes().map(|bytes| 8 * bytes as u32) else { return };
        for variable in module.globals().iter().filter(|global| global.op == Op::Variable) {
            let decoration = module.decoration(variable.result, Decoration::BuiltIn);
            let Some(built_in) = decoration.and_then(|it| BuiltIn::from_u32(it.word(2))) else { continue };
            if let Some(storage) = StorageClass::from_u32(variable.word(0)).filter(|it| !USUAL.contains(it)) {
                let found = format!("the built-in `{built_in:?}` is in the {storage:?} storage class");
                self.report(STORAGE, found, "requires Input");
            }
            let (Some((lanes, fixed_bits)), Some(ty)) = (shape(built_in), module.pointee(variable.result_type)) else {
                continue;
            };
            let (bits, (element, own_lanes)) = (fixed_bits.unwrap_or(size_bits), module.lanes(ty));
            if (own_lanes, module.ty(element)) != (lanes, Type::Int { bits }) {
                let model = if fixed_bits.is_some() { String::new() } else { format!(" under Physical{size_bits}") };
                self.report(
                    TYPE,
                    format!("the built-in `{built_in:?}` is {}", self.describe(ty)),
                    format!("requires {}{model}", counted(lanes, &format!("{bits}-bit integer"))),
                );
            }
        }
    }
}

/// The lanes of a built-in, and their bits unless they are as wide as a pointer.
fn shape(built_in: BuiltIn) -> Option<(u32, Option<u32>)> {
    use BuiltIn::*;
    Some(match built_in {
        GlobalSize
        | GlobalInvocationId
        | WorkgroupSize
        | EnqueuedWorkgroupSize
        | LocalInvocationId
        | NumWorkgroups
        | WorkgroupId
        | GlobalOffset => (3, None),
        GlobalLinearId | LocalInvocationIndex => (1, None),
        WorkDim
        | SubgroupSize
        | SubgroupMaxSize
        | NumSubgroups
        | NumEnqueuedSubgroups
        | SubgroupId
        | SubgroupLocalInvocationId => (1, Some(32)),
        SubgroupEqMask | SubgroupGeMask | SubgroupGtMask | SubgroupLeMask | SubgroupLtMask => (4, Some(32)),
        _ => return None,
    })
}
