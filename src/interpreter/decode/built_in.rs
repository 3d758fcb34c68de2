//! The built-in variables that a kernel can read.

use rspirv::spirv::{BuiltIn, Decoration};

use super::{Decoded, Decoder, MALFORMED, UNKNOWN, require};
use crate::interpreter::program::Contents;
use crate::interpreter::value::Class;
use crate::spirv::Id;
use crate::spirv::Linkage;

/// The lanes of a built-in, and whether it depends on the size of sub-groups.
fn form(which: BuiltIn) -> Option<(usize, bool)> {
    use BuiltIn::*;
    Some(match which {
        NumWorkgroups | WorkgroupSize | EnqueuedWorkgroupSize | WorkgroupId | LocalInvocationId => (3, false),
        GlobalInvocationId | GlobalSize | GlobalOffset => (3, false),
        LocalInvocationIndex | GlobalLinearId | WorkDim => (1, false),
        SubgroupSize | SubgroupMaxSize | NumSubgroups | NumEnqueuedSubgroups => (1, true),
        SubgroupId | SubgroupLocalInvocationId => (1, true),
        SubgroupEqMask | SubgroupGeMask | SubgroupGtMask | SubgroupLeMask | SubgroupLtMask => (4, true),
        _ => return None,
    })
}

impl Decoder<'_> {
    /// Which built-in a variable is, by its decoration or else by the name that it is linked under.
    pub(super) fn built_in(&self, variable: Id, linkage: Option<&Linkage>) -> Option<BuiltIn> {
        let by_name = || linkage?.name.strip_prefix("__spirv_BuiltIn")?.parse().ok();
        self.decoration(variable, Decoration::BuiltIn).and_then(BuiltIn::from_u32).or_else(by_name)
    }

    /// `held` is the variable's type.
    pub(super) fn built_in_contents(&mut self, which: BuiltIn, held: Id) -> Decoded<Contents> {
        let (shape, (lanes, is_of_sub_groups)) = (self.shape(held)?, form(which).ok_or(UNKNOWN)?);
        let scalar = shape.element.ok_or(MALFORMED)?;
        require(scalar.class == Class::Int && shape.leaves.len() == lanes)?;
        require(lanes != 3 || scalar.bits == self.program.pointer_bits || !self.checks.built_in_widths)?;
        self.program.uses_sub_groups |= is_of_sub_groups;
        Ok(Contents::BuiltIn { which, scalar, lanes })
    }
}
