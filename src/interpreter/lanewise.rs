//! Applies rules to lanes, and follows open bits through them.

use super::fault::{Kind, Ran};
use super::float::{self, Rounding};
use super::rule::{Conversion, FastMath, FloatRule, IntFn, Ints, Map, Rule, Slack, Spread, saturate};
use super::value::{Cause, Lane, Scalar, Site, mask, signed};

/// The golden ratio's bits, which spread consecutive sites evenly.
const SCRAMBLE: u32 = 0x9e37_79b9;

/// The most units in the last place by which a function of halves is moved.
const MAX_HALF_ULPS: u16 = 3;

/// How this run uses the freedom in floating-point results.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Lean {
    #[default]
    None,
    Outward,
    Inward,
    /// By instruction, so that errors do not cancel.
    Mixed,
}

/// What arithmetic needs from the run, and tells it.
#[derive(Default)]
pub struct Arithmetic {
    pub lean: Lean,
    /// Poison counts as any other undefined value.
    pub maskable_poison: bool,
    /// The first instruction whose result a device may compute otherwise.
    pub imprecise: Option<Site>,
}

impl Arithmetic {
    #[inline]
    pub fn map(&mut self, map: &Map, registers: &mut [Lane], site: Site) -> Ran {
        let [a, b, c] = &map.inputs;
        // Unlike a `for`, this is fast in an unoptimised build too, and it is the hottest loop.
        let mut lane = 0;
        while lane < map.lanes {
            let inputs = [
                registers[(a.register + lane * a.stride) as usize],
                registers[(b.register + lane * b.stride) as usize],
                registers[(c.register + lane * c.stride) as usize],
            ];
            registers[(map.to + lane) as usize] = match &map.rule {
                Rule::Int(apply, spread, cause) => {
                    let ints = Ints { a: inputs[0].bits, b: inputs[1].bits, c: inputs[2].bits, bits: a.scalar.bits };
                    match (apply(ints), inputs[0].unknown | inputs[1].unknown | inputs[2].unknown) {
                        (Some(bits), 0) => Lane::known(bits & mask(map.out.bits)),
                        _ if *cause == Cause::Shift && inputs[1].may_reach(ints.bits) => match inputs[1].unknown {
                            0 => Lane::undefined(Cause::Shift, site),
                            _ => inputs[1].as_open_index(ints.bits),
                        },
                        (None, _) => Lane::worst(inputs).map_or(Lane::undefined(*cause, site), Lane::smeared),
                        (Some(bits), _) => self.spread(bits, *apply, *spread, ints, inputs, map.out.bits),
                    }
                }
                Rule::Divide { apply, is_signed } => divide(*apply, *is_signed, inputs, a.scalar.bits, map.out.bits)?,
                Rule::Float(rule) => self.float(rule, map, inputs, site),
                Rule::Select => self.select(inputs),
                Rule::Convert(conversion) => conversion.apply(inputs[0], a.scalar, map.out, site),
            };
            lane += 1;
        }
        Ok(())
    }

    pub fn is_poison(&self, lane: Lane) -> bool {
        lane.unknown != 0 && !self.maskable_poison && lane.origin.cause().is_poison()
    }

    /// Notes that the result at `site` is open, and gives the direction in which this run moves it.
    pub fn lean(&mut self, site: Site) -> i64 {
        self.imprecise.get_or_insert(site);
        match self.lean {
            Lean::None => 0,
            Lean::Outward => 1,
            Lean::Inward => -1,
            Lean::Mixed if site.wrapping_mul(SCRAMBLE) > u32::MAX / 2 => 1,
            Lean::Mixed => -1,
        }
    }

    /// One of two results that a device may give.
    pub fn either(&mut self, usual: f64, other: f64, site: Site) -> f64 {
        if self.lean(site) > 0 { other } else { usual }
    }

    /// In an order that the device chooses.
    pub fn sum(&mut self, terms: &[f64], width: u32, site: Site) -> f64 {
        let (total, error) = float::sum(terms, width);
        if error == 0.0 { total } else { total + error * self.lean(site) as f64 }
    }

    fn select(&self, [condition, yes, no]: [Lane; 3]) -> Lane {
        let alike = yes.bits == no.bits && yes.unknown | no.unknown == 0;
        match condition.unknown == 0 || (alike && !self.is_poison(condition)) {
            true if condition.bits != 0 => yes,
            true => no,
            false => condition.smeared(),
        }
    }

    /// The result `bits` of an integer operation, with those marked that the open bits of its inputs can reach.
    fn spread(&self, bits: u64, apply: IntFn, spread: Spread, ints: Ints, inputs: [Lane; 3], width: u32) -> Lane {
        let Some(culprit) = Lane::worst(inputs) else { return Lane::known(bits & mask(width)) };
        // `ints` has the operands' values, and these are their open bits.
        let [a, b, c] = inputs.map(|input| input.unknown & mask(ints.bits));
        let upward = |open: u64| open | open.wrapping_neg();
        let unknown = match spread {
            _ if self.is_poison(culprit) => u64::MAX,
            Spread::Product if ints.a | a == 0 || ints.b | b == 0 => 0,
            Spread::Carry | Spread::Product => upward(a | b),
            Spread::And => (a | b) & (ints.a | a) & (ints.b | b),
            Spread::Or => (a | b) & (!ints.a | a) & (!ints.b | b),
            Spread::Bitwise => a | b | c,
            Spread::BitSelect => (a & !ints.c) | (b & ints.c) | c,
            Spread::Moved if inputs[1].unknown | inputs[2].unknown == 0 => {
                apply(Ints { a, ..ints }).unwrap_or(u64::MAX)
            }
            Spread::Equality if (ints.a ^ ints.b) & !(a | b) != 0 => 0,
            Spread::Order { is_signed } => {
                let sign = if is_signed { float::sign_bit(ints.bits) } else { 0 };
                let least = |value: u64, open: u64| (value & !open) | (open & sign);
                let most = |value: u64, open: u64| least(value, open) ^ open;
                let apart = apply(Ints { a: least(ints.a, a), b: most(ints.b, b), ..ints });
                u64::from(apart != apply(Ints { a: most(ints.a, a), b: least(ints.b, b), ..ints }))
            }
            Spread::All | Spread::Moved | Spread::Equality => u64::MAX,
        };
        // Masking and shifting are how optimised code copies padding.
        let copies = matches!(spread, Spread::And | Spread::Or | Spread::Moved);
        let origin = if copies { culprit.origin } else { culprit.smeared().origin };
        Lane::partly(bits & mask(width), unknown & mask(width), origin)
    }

    fn float(&mut self, rule: &FloatRule, map: &Map, inputs: [Lane; 3], site: Site) -> Lane {
        let number = |index: usize| match (inputs[index], map.inputs[index].scalar) {
            (lane, scalar) if scalar.is_float() => float::read(lane, scalar.bits),
            (lane, scalar) => (lane.unknown == 0).then(|| signed(lane.bits, scalar.bits) as f64),
        };
        let (Some(a), Some(b), Some(c)) = (number(0), number(1), number(2)) else {
            return Lane::worst(inputs).unwrap_or(inputs[0]).smeared();
        };
        if rule.domain.is_some_and(|inside| !inside(a, b, c)) {
            return Lane::undefined(Cause::Operands, site);
        }
        let width = map.inputs[0].scalar.bits;
        let mut result = match rule.slack {
            Slack::Exact => (rule.apply)(a, b, c),
            Slack::Ulps(ulps) => {
                let ulps = i64::from(if width == 16 { ulps.min(MAX_HALF_ULPS) } else { ulps });
                float::nudge((rule.apply)(a, b, c), width, ulps * self.lean(site))
            }
            Slack::EitherZero if float::are_opposite_zeros(a, b) => self.either(a, b, site),
            Slack::EitherZero => (rule.apply)(a, b, c),
            Slack::Fused => fused(a, b, c, width),
            Slack::Contracted { negate_product, negate_addend } => {
                let (a, c) = (if negate_product { -a } else { a }, if negate_addend { -c } else { c });
                let (once, twice) = (fused(a, b, c, width), float::round(float::round(a * b, width) + c, width));
                if once.to_bits() == twice.to_bits() { twice } else { self.either(twice, once, site) }
            }
        };
        if rule.fast != FastMath::default() {
            let rounded = float::round(result, width);
            let is_ruled_out = |x: f64| (rule.fast.no_nan && x.is_nan()) || (rule.fast.no_infinity && x.is_infinite());
            if [a, b, c, rounded].into_iter().any(is_ruled_out) {
                return Lane::undefined(Cause::FastMath, site);
            }
            if map.out.is_float() && rule.fast.any_zero && result == 0.0 && self.lean(site) > 0 {
                result = -result;
            } else if map.out.is_float() && rule.fast.reorder && (width == 64 || rounded != result) {
                result = float::nudge(result, width, self.lean(site));
            }
        }
        match map.out.is_float() {
            true => float::lane(result, map.out.bits, Rounding::Nearest, site),
            false => Lane::known(result as i64 as u64 & mask(map.out.bits)),
        }
    }
}

fn fused(a: f64, b: f64, c: f64, width: u32) -> f64 {
    if width == 32 { libm::fmaf(a as f32, b as f32, c as f32).into() } else { float::round(libm::fma(a, b, c), width) }
}

/// Processors trap on a bad division, so it is undefined even if nothing uses the result.
fn divide(apply: IntFn, is_signed: bool, [a, b, _]: [Lane; 3], bits: u32, width: u32) -> Ran<Lane> {
    if b.bits & !b.unknown == 0 {
        let (kind, divisor) =
            if b.unknown == 0 { (Kind::DivisionByZero, "is 0") } else { (Kind::UndefinedValue, "is open") };
        return Err(kind.because(format!("the divisor {divisor}")));
    }
    let may_be = |lane: Lane, value: u64| (lane.bits ^ value) & !lane.unknown == 0;
    if is_signed && may_be(a, float::sign_bit(bits)) && may_be(b, mask(bits)) {
        return Err(Kind::Wrap.because("the least integer is divided by -1"));
    }
    let quotient = || Lane::known(apply(Ints { a: a.bits, b: b.bits, c: 0, bits }).unwrap_or(0) & mask(width));
    Ok(Lane::worst([a, b]).map_or_else(quotient, Lane::smeared))
}

impl Conversion {
    fn apply(self, input: Lane, from: Scalar, to: Scalar, site: Site) -> Lane {
        let integer = if from.is_float() {
            let Some(value) = float::read(input, from.bits) else { return input.smeared() };
            if to.is_float() {
                return float::lane(value, to.bits, self.rounding, site);
            }
            if value.is_nan() && !self.saturate {
                return Lane::undefined(Cause::Operands, site);
            }
            self.rounding.to_integer(value) as i128
        } else if input.unknown != 0 {
            return input.smeared();
        } else if self.from_signed {
            signed(input.bits, from.bits).into()
        } else {
            input.bits.into()
        };
        if to.is_float() {
            return Lane::known(float::compose(integer < 0, integer.unsigned_abs() as u64, 0, to.bits, self.rounding));
        }
        let fitted = saturate(integer, to.bits, self.to_signed);
        match fitted == integer || self.saturate {
            true => Lane::known(fitted as u64 & mask(to.bits)),
            false => Lane::undefined(Cause::Operands, site),
        }
    }
}
