//! Values: each is a row of lanes, and each lane knows which of its bits the specification leaves open, and why.
//!
//! Bits that are not open are called fixed or known.

use super::number::Leeway;

/// A position in the module.
pub type Site = u32;

/// An index into a work-item's lanes.
pub type Register = u32;

/// An index into the program's objects.
pub type ObjectId = u16;

/// An empty object that stands for none.
pub const NO_OBJECT: ObjectId = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Private,
    Local,
    Global,
    Constant,
    Generic,
    /// No pointer reaches it.
    Image,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Bool,
    Int,
    Float,
    Pointer(Space),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scalar {
    pub class: Class,
    /// 1 to 64. A float has 16, 32 or 64.
    pub bits: u32,
}

impl Scalar {
    pub const BOOL: Self = Self { class: Class::Bool, bits: 1 };
    pub const HALF: Self = Self { class: Class::Float, bits: 16 };

    pub const fn int(bits: u32) -> Self {
        Self { class: Class::Int, bits }
    }

    pub fn bytes(self) -> usize {
        self.bits.div_ceil(8) as usize
    }

    pub fn is_float(self) -> bool {
        matches!(self.class, Class::Float)
    }
}

/// The lowest `bits` bits, 1 to 64.
#[inline(always)]
pub fn mask(bits: u32) -> u64 {
    u64::MAX >> (64 - bits)
}

/// Extends the sign of a value of `bits` bits.
#[inline(always)]
pub fn signed(value: u64, bits: u32) -> i64 {
    ((value << (64 - bits)) as i64) >> (64 - bits)
}

/// Declares [`Cause`] together with `CAUSES`, which lists it by discriminant.
macro_rules! causes {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// Why bits are not fixed.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Cause {
            $($(#[$doc])* $name,)*
        }

        const CAUSES: &[Cause] = &[$(Cause::$name,)*];
    };
}

causes! {
    /// The interpreter cannot compute the value.
    Unmodelled,
    Uninitialised,
    Padding,
    /// The sign and payload of a computed NaN.
    Nan,
    /// A device may compute a float a little differently.
    Imprecise,
    Undef,
    /// It depends on the order in which work-items come to an atomic.
    Order,
    /// It comes from a work-item that takes no part in a group operation.
    AbsentLane,
    Shift,
    /// An open value was a shift count or a vector index, and may have been too large.
    OpenIndex,
    /// They lie outside the operation's domain.
    Operands,
    FastMath,
    Wrap,
    OutOfBounds,
    Dead,
    WrongSpace,
}

impl Cause {
    /// Whether compilers treat the value as poison, which no mask can remove.
    pub fn is_poison(self) -> bool {
        use Cause::*;
        matches!(self, Shift | OpenIndex | Operands | FastMath | Wrap | OutOfBounds | Dead | WrongSpace)
    }

    /// Whether such bits may lie in the output, to be left out of comparisons.
    pub fn is_harmless(self) -> bool {
        matches!(self, Self::Padding | Self::Nan)
    }
}

/// A cause and the instruction where it arose.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin(pub u32);

/// The rest holds the site of any instruction in a module of the largest size that is read.
const CAUSE_BITS: u32 = 4;
const _: () = assert!(CAUSES.len() <= 1 << CAUSE_BITS);

impl Origin {
    pub fn new(cause: Cause, site: Site) -> Self {
        Self(site << CAUSE_BITS | cause as u32)
    }

    pub fn cause(self) -> Cause {
        CAUSES[self.0 as usize % (1 << CAUSE_BITS)]
    }

    pub fn site(self) -> Site {
        self.0 >> CAUSE_BITS
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Lane {
    /// Zero above the lane's width.
    pub bits: u64,
    /// The bits that are not fixed. It may have ones above the lane's width.
    pub unknown: u64,
    /// Means something only when `unknown` is not 0.
    pub origin: Origin,
    /// For a pointer, the object that it was derived from.
    pub object: ObjectId,
    /// For a pointer, one more than the index of the parameter promise that it came through, or 0.
    pub promise: u16,
    /// For a float, or a copy of its bits.
    pub leeway: Leeway,
}

impl Lane {
    #[inline(always)]
    pub const fn known(bits: u64) -> Self {
        Self { bits, unknown: 0, origin: Origin(0), object: NO_OBJECT, promise: 0, leeway: Leeway::NONE }
    }

    pub fn partly(bits: u64, unknown: u64, origin: Origin) -> Self {
        Self { bits, unknown, origin, object: NO_OBJECT, promise: 0, leeway: Leeway::NONE }
    }

    pub fn undefined(cause: Cause, site: Site) -> Self {
        Self::partly(0, u64::MAX, Origin::new(cause, site))
    }

    /// An integer or a bool that an imprecise float decides, and that is `usual` as a rule.
    pub fn imprecise(usual: u64, site: Site) -> Self {
        Self::partly(usual, u64::MAX, Origin::new(Cause::Imprecise, site))
    }

    /// What computing with this lane gives when any of its open bits can reach any bit of the result.
    pub fn smeared(self) -> Self {
        let cause = self.origin.cause();
        Self::undefined(if cause == Cause::Padding { Cause::Uninitialised } else { cause }, self.origin.site())
    }

    /// Whether only the rounding of floats, or the choice of a NaN, leaves any of its bits open.
    pub fn is_fixed_but_for_rounding(self) -> bool {
        self.unknown == 0 || self.origin.cause() == Cause::Nan || self.leeway.width != 0
    }

    /// Whether its open bits can be chosen so that it is `limit` or more.
    pub fn may_reach(self, limit: u32) -> bool {
        self.bits | self.unknown >= limit.into()
    }

    /// What using this open lane as a shift count or a vector index gives. If it may reach `limit`, a compiler may
    /// decide that it does, and the result is poison.
    pub fn as_open_index(self, limit: u32) -> Self {
        let cause = self.origin.cause();
        if self.may_reach(limit) && !matches!(cause, Cause::Unmodelled | Cause::Imprecise) && !cause.is_poison() {
            Self::undefined(Cause::OpenIndex, self.origin.site())
        } else {
            self.smeared()
        }
    }

    /// The lane to blame: poison before other undefined bits, and those before imprecise and then harmless ones.
    pub fn worst(lanes: impl IntoIterator<Item = Self>) -> Option<Self> {
        let rank = |lane: &Self| {
            let cause = lane.origin.cause();
            (!cause.is_poison(), cause.is_harmless(), cause == Cause::Imprecise)
        };
        lanes.into_iter().filter(|lane| lane.unknown != 0).min_by_key(rank)
    }
}
