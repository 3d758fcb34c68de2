//! The types of built-in variables.

use rspirv::spirv::{BuiltIn, Decoration};

use super::{Audit, counted};
use crate::spirv::{Op, Type};

const TYPE: &str = "a built-in variable must have the type that the environment gives it";

impl Audit<'_> {
    pub(super) fn built_ins(&mut self) {
        let module = self.module;
        let Some(size_bits) = module.pointer_bytes().map(|bytes| 8 * bytes as u32) else { return };
        for variable in module.globals().iter().filter(|global| global.op == Op::Variable) {
            let decoration = module.decoration(variable.result, Decoration::BuiltIn);
            let Some(built_in) = decoration.and_then(|it| BuiltIn::from_u32(it.word(2))) else { continue };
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
