//! Applies rules to lanes, and follows open bits through them.

use super::fault::{Kind, Ran};
use super::float::{self, Flushes};
use super::interval;
use super::number::{Holds, Number};
use super::precision::Operation;
use super::rule::{Conversion, FastMath, FloatRule, IntFn, Ints, Map, Rule, Slack, Spread};
use super::value::{Cause, Lane, Scalar, Site, mask, signed};

/// The golden ratio's bits, which spread consecutive sites evenly.
const SCRAMBLE: u32 = 0x9e37_79b9;

/// How this run uses the freedom in floating-point results.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Lean {
    /// All ways at once: each result has its bounds.
    Every,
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
    pub flushes: Flushes,
    /// Poison counts as any other undefined value.
    pub maskable_poison: bool,
    /// The first instruction whose result a device may compute otherwise, unless results have bounds.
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
                    let is_float = inputs[0].leeway.width | inputs[1].leeway.width != 0 || map.out.is_float();
                    let with_sign = if is_float { self.sign(map, ints, &inputs, site) } else { None };
                    match (with_sign, apply(ints), inputs[0].unknown | inputs[1].unknown | inputs[2].unknown) {
                        (Some(float), ..) => float,
                        (_, Some(bits), 0) => Lane::known(bits & mask(map.out.bits)),
                        (_, Some(bits), _) if matches!(spread, Spread::Equality) && tests_exchange(&inputs) => {
                            Lane::known(bits)
                        }
                        _ if *cause == Cause::Shift && inputs[1].may_reach(ints.bits) => match inputs[1].unknown {
                            0 => Lane::undefined(Cause::Shift, site),
                            _ => inputs[1].as_open_index(ints.bits),
                        },
                        (_, None, _) => Lane::worst(inputs).map_or(Lane::undefined(*cause, site), Lane::smeared),
                        (_, Some(bits), _) => {
                            let rises = map.rises && (*cause != Cause::Shift || inputs[1].unknown == 0);
                            let bounded = rises.then(|| interval::rising(*apply, ints, inputs, map.out.bits)).flatten();
                            bounded.unwrap_or_else(|| self.spread(bits, *apply, *spread, ints, inputs, map.out.bits))
                        }
                    }
                }
                Rule::Divide { apply, is_signed } => divide(*apply, *is_signed, inputs, a.scalar.bits, map.out.bits)?,
                Rule::Float(rule) => self.float(rule, map, inputs, site),
                Rule::Short(conversion) => self.short_float(*conversion, inputs[0], site),
                Rule::Select => self.select(inputs, map.out, site),
                Rule::Convert(conversion) => self.convert(*conversion, inputs[0], a.scalar, map.out, site),
            };
            lane += 1;
        }
        Ok(())
    }

    pub fn is_poison(&self, lane: Lane) -> bool {
        lane.unknown != 0 && !self.maskable_poison && lane.origin.cause().is_poison()
    }

    /// The lane for a float that was computed at `site`.
    #[inline]
    pub fn settle(&mut self, number: Number, width: u32, site: Site) -> Lane {
        if self.lean == Lean::Every || number.bounds.are_tight() {
            return number.lane(width, site);
        }
        self.imprecise.get_or_insert(site);
        let is_outward = match self.lean {
            Lean::None | Lean::Every => None,
            Lean::Outward => Some(true),
            Lean::Inward => Some(false),
            Lean::Mixed => Some(site.wrapping_mul(SCRAMBLE) > u32::MAX / 2),
        };
        let ends = number.bounds.closed();
        let value = match is_outward {
            None => number.usual,
            Some(true) if ends.nan => f64::NAN,
            Some(is_outward) if is_outward == number.usual.is_sign_negative() => ends.low,
            Some(_) => ends.high,
        };
        Number { depth: number.depth, size: number.size, ..Number::exactly(value) }.lane(width, site)
    }

    fn select(&mut self, [condition, yes, no]: [Lane; 3], out: Scalar, site: Site) -> Lane {
        let (usual, other) = if condition.bits != 0 { (yes, no) } else { (no, yes) };
        let alike = || yes.bits == no.bits && yes.unknown | no.unknown == 0;
        if condition.unknown == 0 || (alike() && !self.is_poison(condition)) {
            return usual;
        }
        if condition.origin.cause() == Cause::Imprecise
            && out.is_float()
            && let (Some(usual), Some(other)) = (Number::read(usual, out.bits), Number::read(other, out.bits))
        {
            return self.settle(usual.or(other), out.bits, site);
        }
        condition.smeared()
    }

    /// The result of an operation on bits, if all that it does is to set, clear, flip or keep the sign of a float.
    fn sign(&mut self, map: &Map, ints: Ints, inputs: &[Lane; 3], site: Site) -> Option<Lane> {
        let (Rule::Int(apply, spread, _), width) = (map.rule, map.out.bits) else { return None };
        let is_bitwise = matches!(spread, Spread::And | Spread::Or | Spread::Bitwise | Spread::BitSelect);
        let side = usize::from(!map.out.is_float() && inputs[0].leeway.width == 0);
        let (own, other) = (inputs[side], inputs[1 - side]);
        let is_float = map.out.is_float() || (is_bitwise && u32::from(own.leeway.width) == width);
        if !is_float || ints.bits != width || inputs[2].unknown != 0 || self.is_poison(other) {
            return None;
        }
        let sign = float::sign_bit(width);
        // The sign that operands of one sign come out with, whatever their magnitude and the other's open bits.
        let sign_after = |before: u64| {
            let mut signs = [0, sign - 1].into_iter().flat_map(|magnitude| {
                [other.bits & !other.unknown, (other.bits | other.unknown) & mask(width)].map(|other| {
                    let (a, b) = if side == 0 { (before | magnitude, other) } else { (other, before | magnitude) };
                    apply(Ints { a, b, ..ints }).filter(|bits| bits & (sign - 1) == magnitude).map(|bits| bits & sign)
                })
            });
            signs.next()?.filter(|first| signs.all(|next| next == Some(*first)))
        };
        // A NaN keeps its payload.
        let number = Number::read(own, width).filter(|it| !it.usual.is_nan() || !it.bounds.are_tight())?;
        let after = [sign_after(0)?, sign_after(sign)?];
        let result = number.signed(|is_negative| after[usize::from(is_negative)] != 0);
        Some(self.settle(if map.out.is_float() { self.flushes.apply(result, width) } else { result }, width, site))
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
        let number = |index: usize| match (&inputs[index], map.inputs[index].scalar) {
            (lane, scalar) if scalar.is_float() => Number::read(*lane, scalar.bits),
            (lane, scalar) => (lane.unknown == 0).then(|| Number::exactly(signed(lane.bits, scalar.bits) as f64)),
        };
        let (Some(a), Some(b), Some(c)) = (number(0), number(1), number(2)) else {
            return Lane::worst(inputs).unwrap_or(inputs[0]).smeared();
        };
        let [first, second, third] = &map.inputs;
        let is_shared = inputs[0].leeway.is_shared() || inputs[1].leeway.is_shared() || inputs[2].leeway.is_shared();
        if is_shared && let Some(lane) = self.with_shared(rule, [a, b, c], &inputs, first.scalar.bits, site) {
            return lane;
        }
        let floats = 1 + usize::from(second.scalar.is_float()) + usize::from(third.scalar.is_float());
        let operation = Operation {
            rule,
            width: first.scalar.bits,
            gives_float: map.out.is_float(),
            flushes: self.flushes,
            is_on_itself: (first.register, first.stride) == (second.register, second.stride),
        };
        let integer = |value: f64| value as i64 as u64 & mask(map.out.bits);
        match operation.apply([a, b, c], floats) {
            Err(cause) => Lane::undefined(cause, site),
            Ok(result) if map.out.is_float() => self.settle(result, map.out.bits, site),
            Ok(result) if result.bounds.low >= result.bounds.high => Lane::known(integer(result.usual)),
            Ok(result) => Lane::imprecise(integer(result.usual), site),
        }
    }

    /// The result, if it matters that work-items update an operand in turn.
    fn with_shared(
        &mut self,
        rule: &FloatRule,
        [a, b, c]: [Number; 3],
        inputs: &[Lane; 3],
        width: u32,
        site: Site,
    ) -> Option<Lane> {
        let apply = |rule: FloatRule, a, b| {
            let rule = &FloatRule { fast: FastMath { reorder: true, contract: true, ..rule.fast }, ..rule };
            let operation = Operation { rule, width, gives_float: true, flushes: self.flushes, is_on_itself: false };
            operation.apply([a, b, Number::exactly(0.0)], 2)
        };
        let result = match rule.slack {
            _ if rule.is_equality && tests_exchange(inputs) => {
                return Some(Lane::known((rule.apply)(a.usual, b.usual, 0.0) as u64));
            }
            Slack::Sum { .. } | Slack::Product => apply(*rule, a, b),
            Slack::Fused => {
                apply(FloatRule { apply: |a, b, _| a * b, slack: Slack::Product, ..*rule }, a, b).and_then(|it| {
                    apply(FloatRule { apply: |a, b, _| a + b, slack: Slack::Sum { subtracts: false }, ..*rule }, it, c)
                })
            }
            _ => return None,
        };
        let lane = result.map_or_else(|cause| Lane::undefined(cause, site), |result| self.settle(result, width, site));
        // The rest of a sum such as `old + a + b` is in the same chain.
        Some(Number::read(lane, width).map_or(lane, |it| Lane { leeway: it.leeway(Holds::Shared, width), ..lane }))
    }

    fn convert(&mut self, conversion: Conversion, input: Lane, from: Scalar, to: Scalar, site: Site) -> Lane {
        if !from.is_float() {
            return conversion.of_integer(input, from, to, site);
        }
        let Some(number) = Number::read(input, from.bits) else { return input.smeared() };
        let flushes = if conversion.keeps_denormal_halves { Flushes(self.flushes.0 & !16) } else { self.flushes };
        let number = flushes.apply(number, from.bits);
        match to.is_float() {
            true => self.settle(conversion.to_float(number, from.bits, to.bits, flushes), to.bits, site),
            false => conversion.to_integer(number, to, site),
        }
    }
}

/// Whether comparing these asks if a compare-and-swap succeeded, which no rounding can change.
fn tests_exchange([a, b, _]: &[Lane; 3]) -> bool {
    [a, b].iter().any(|it| it.leeway.holds == Holds::Exchanged)
        && [a, b].iter().all(|it| it.is_fixed_but_for_rounding())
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
