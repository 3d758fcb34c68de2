//! Which of the specification's rules a run is held to.

use super::machine::Placement;

#[derive(Clone, Copy)]
pub struct Checks {
    /// An address has the alignment that an operand, a decoration or its type claims.
    pub alignment: bool,
    /// A variable is used only between its `OpLifetimeStart` and `OpLifetimeStop`.
    pub lifetimes: bool,
    /// A pointer stays with the object that it came from, in that object's address space.
    pub provenance: bool,
    /// `NoSignedWrap`, `NoAlias`, `NoWrite`, `Pure` and the like are true.
    pub promises: bool,
    /// Poison passes through a mask.
    pub poison: bool,
    /// A fence orders memory only if its semantics name an ordering.
    pub fence_semantics: bool,
    /// A built-in of three components is as wide as a pointer.
    pub built_in_widths: bool,
    /// Floats may be fused, flushed and imprecise, and get bounds. Otherwise each has one value.
    pub precision: bool,
    /// The output has the types of the kernel's parameters, and an undefined byte in it is an error. Otherwise such a
    /// byte is marked as unspecified.
    pub defined_output: bool,
    /// The output is the same for other addresses and sub-group sizes.
    pub device_choices: bool,
    /// Where the first run puts its objects.
    pub(super) placement: Placement,
}

impl Checks {
    pub const SPECIFICATION: Self = Self::all(true, Placement::Scattered);
    /// For IGC's optimised code, which counts on how an Intel GPU behaves where LLVM promises nothing.
    pub const IGC_IR: Self = Self::all(false, Placement::LowAndTagged);

    const fn all(on: bool, placement: Placement) -> Self {
        Self {
            alignment: on,
            lifetimes: on,
            provenance: on,
            promises: on,
            poison: on,
            fence_semantics: on,
            built_in_widths: on,
            precision: on,
            defined_output: on,
            device_choices: on,
            placement,
        }
    }
}
