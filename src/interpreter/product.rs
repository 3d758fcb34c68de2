//! One element of a product of matrices, whose terms a device adds in any order.

use super::lanewise::Arithmetic;
use super::number::Number;
use super::rule::saturate;
use super::short_float::{BFLOAT_CUT, TF32_CUT, widen};
use super::total::Total;
use super::value::{Cause, Lane, Site, mask, signed};

/// What the bits of a matrix's element mean.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Element {
    Int { bits: u32, is_signed: bool },
    Float { bits: u32 },
    BFloat,
    Tf32,
}

impl Element {
    pub fn bits(self) -> u32 {
        match self {
            Self::Int { bits, .. } | Self::Float { bits } => bits,
            Self::BFloat => 16,
            Self::Tf32 => 32,
        }
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::Int { .. })
    }

    fn integer(self, lane: Lane) -> i128 {
        match self {
            Self::Int { bits, is_signed: true } => signed(lane.bits, bits).into(),
            _ => lane.bits.into(),
        }
    }
}

/// The elements of `a * b + c`, and of its result. All are integers, or none is.
#[derive(Clone, Copy)]
pub struct Elements {
    pub a: Element,
    pub b: Element,
    pub c: Element,
    pub result: Element,
    /// When `c` is added.
    pub saturates: bool,
}

impl Arithmetic {
    /// `terms` pair a row of `a` with a column of `b`.
    pub fn inner_product(&mut self, elements: Elements, terms: &[(Lane, Lane)], c: Lane, site: Site) -> Lane {
        let worst = || Lane::worst(terms.iter().flat_map(|&(a, b)| [a, b]).chain([c])).map(Lane::smeared);
        let Element::Int { bits, is_signed } = elements.result else {
            return self.float_product(elements, terms, c, site).or_else(worst).unwrap_or(c);
        };
        if let Some(culprit) = worst() {
            return culprit;
        }
        let products = terms.iter().map(|&(a, b)| elements.a.integer(a).wrapping_mul(elements.b.integer(b)));
        let product = products.fold(0, i128::wrapping_add);
        let sum = product.wrapping_add(elements.c.integer(c));
        match elements.saturates {
            true if saturate(product, bits, is_signed) != product => Lane::undefined(Cause::Operands, site),
            true => Lane::known(saturate(sum, bits, is_signed) as u64 & mask(bits)),
            false => Lane::known(sum as u64 & mask(bits)),
        }
    }

    fn float_product(&mut self, elements: Elements, terms: &[(Lane, Lane)], c: Lane, site: Site) -> Option<Lane> {
        let is_bfloat = elements.result == Element::BFloat;
        let width = if is_bfloat { 32 } else { elements.result.bits() };
        let mut total = Total::new(width, self.flushes).coarser_by(if is_bfloat { BFLOAT_CUT } else { 0 });
        let addend = self.number(elements.c, c)?;
        total.add(addend);
        let mut usual = addend.usual;
        for &(a, b) in terms {
            let (a, b) = (self.number(elements.a, a)?, self.number(elements.b, b)?);
            total.add_product(a, b);
            usual += a.usual * b.usual;
        }
        let sum = total.number(usual);
        Some(if is_bfloat { self.settle_bfloat(sum, None, site) } else { self.settle(sum, width, site) })
    }

    fn number(&self, element: Element, lane: Lane) -> Option<Number> {
        let (lane, width) = if element == Element::BFloat { (widen(lane), 32) } else { (lane, element.bits()) };
        let number = self.flushes.apply(Number::read(lane, width)?, width);
        // A device may round away the bits that TF32 lacks, or ignore them.
        Some(if element == Element::Tf32 { number.shortened(TF32_CUT, None) } else { number })
    }
}
