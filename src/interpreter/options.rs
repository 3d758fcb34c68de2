//! What a build's options allow a compiler to do with floats.

use super::rule::FastMath;

/// The names that follow `-cl-` or `-ze-`, with or without `opt-`.
const RELAXED: &str = "fast-relaxed-math";
const UNSAFE: &str = "unsafe-math";
const FINITE: &str = "finite-math";
const MAD: &str = "mad-enable";
const ANY_ZERO: &str = "no-signed-zeros";
const FLUSH: &str = "denorms-are-zero";
const ROUNDED: &str = "correctly-rounded-divide-sqrt";

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct FloatOptions {
    /// For every instruction.
    pub(super) fast: FastMath,
    /// Denormal doubles may be flushed too.
    pub(super) flush: bool,
    /// Division and `sqrt` of 32 bits are correctly rounded.
    pub(super) rounded: bool,
}

impl FloatOptions {
    pub fn among<'a>(words: impl Iterator<Item = &'a str>) -> Self {
        let words: Vec<_> = words.filter(|word| word.starts_with('-') && !word.starts_with("-D")).collect();
        let has = |name| words.iter().any(|word| word.contains(name));
        // Reordered code may meet an infinity or a NaN where the module does not, and the other way round.
        let is_unsafe = has(RELAXED) || has(UNSAFE);
        let fast = FastMath {
            no_nan: is_unsafe || has(FINITE),
            no_infinity: is_unsafe || has(FINITE),
            any_zero: is_unsafe || has(ANY_ZERO),
            contract: is_unsafe || has(MAD),
            reciprocal: is_unsafe,
            reorder: is_unsafe,
            approximate: is_unsafe,
        };
        Self { fast, flush: is_unsafe || has(FLUSH), rounded: has(ROUNDED) }
    }

    /// Whether this one option bears on floats.
    pub fn include(word: &str) -> bool {
        Self::among([word].into_iter()) != Self::default()
    }

    /// Whether they allow any result that the module itself does not.
    pub fn relax(self) -> bool {
        self.flush || self.fast != FastMath::default()
    }

    pub fn ignore_zero_signs(self) -> bool {
        self.fast.any_zero
    }
}
