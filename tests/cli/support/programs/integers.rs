//! Integer expressions that are defined for all operands.

use super::features::Feature::*;
use super::types::{Kind, Type};
use super::writer::Writer;

type Form = fn(&mut Writer, Type, u32) -> String;

impl Writer {
    /// Of exactly this type.
    pub fn integer(&mut self, ty: Type, depth: u32) -> String {
        if depth == 0 {
            return if self.one_in(6) { self.constant(ty) } else { self.read(ty) };
        }
        let mut forms: Vec<Form> =
            vec![Self::arithmetic, Self::arithmetic, Self::shift, Self::choice, Self::conversion];
        forms.extend(self.allowed::<Form>(&[
            (Division, Self::division),
            (Saturation, Self::saturated),
            (BuiltIns, Self::built_in),
            (BuiltIns, Self::built_in),
            (Vectors, Self::rearranged),
            (Floats, |writer, ty, _| writer.through_floats(ty, 32)),
            (Halves, |writer, ty, _| writer.through_floats(ty, 16)),
            (Doubles, |writer, ty, _| writer.through_floats(ty, 64)),
        ]));
        let below = if self.one_in(4) { 0 } else { depth - 1 };
        self.pick(&forms)(self, ty, below)
    }

    pub fn constant(&mut self, ty: Type) -> String {
        let lane = |writer: &mut Self| format!("({}){:#x}", ty.scalar(), writer.number(ty.bits));
        let count = if self.one_in(2) { 1 } else { ty.lanes };
        if ty.lanes == 1 { lane(self) } else { format!("({ty})({})", self.list(count, lane)) }
    }

    /// A scalar that is often true and often false.
    pub fn condition(&mut self) -> String {
        let ty = self.scalar_type();
        let depth = self.random.u32(..2);
        let x = self.integer(ty, depth);
        match self.random.u8(..7) {
            0..3 => format!("({x} {} {})", self.pick(&["<", "<=", ">", ">="]), self.read(ty)),
            3 => format!("({} {} {})", self.condition(), self.pick(&["&&", "||", "!="]), self.condition()),
            _ => format!("(({x} & {}) {} 0)", self.pick(&[1, 2, 3, 8, 64]), self.pick(&["==", "!="])),
        }
    }

    pub fn convert(&mut self, value: &str, from: Type, to: Type) -> String {
        if from == to {
            value.into()
        } else if self.has(Saturation) && self.one_in(4) {
            format!("convert_{to}_sat({value})")
        } else if to.lanes == 1 {
            format!("({to}){value}")
        } else {
            format!("convert_{to}({value})")
        }
    }

    fn operands<const N: usize>(&mut self, ty: Type, depth: u32) -> [String; N] {
        std::array::from_fn(|index| self.integer(ty, if index < 2 { depth } else { 0 }))
    }

    fn arithmetic(&mut self, ty: Type, depth: u32) -> String {
        let [x, y] = self.operands(ty, depth);
        ty.cast(&match self.random.u8(..10) {
            0 => format!("{}{}", self.pick(&["-", "~"]), ty.wrapping(&x)),
            1..4 => format!("{x} {} {y}", self.pick(&["^", "^", "|", "&"])),
            _ => format!("{} {} {}", ty.wrapping(&x), self.pick(&["+", "-", "*"]), ty.wrapping(&y)),
        })
    }

    /// OpenCL C takes the count modulo the width.
    fn shift(&mut self, ty: Type, depth: u32) -> String {
        let x = self.integer(ty, depth);
        let count = if self.one_in(2) { ty.splat(self.random.u32(1..ty.bits)) } else { self.read(ty) };
        ty.cast(&if self.one_in(2) { format!("{x} >> {count}") } else { format!("{} << {count}", ty.wrapping(&x)) })
    }

    fn choice(&mut self, ty: Type, depth: u32) -> String {
        let [x, y, z] = self.operands(ty, depth);
        let relation = self.pick(&["<", "<=", ">", ">=", "==", "!="]);
        ty.cast(&match self.random.u8(..4) {
            0 => format!("{x} {relation} {y}"),
            1 => format!("{} {relation} {z} ? {x} : {y}", self.read(ty)),
            _ => format!("{} ? {x} : {y}", self.condition()),
        })
    }

    fn conversion(&mut self, ty: Type, depth: u32) -> String {
        let from = self.scalar_type().with_lanes(ty.lanes);
        let value = self.integer(from, depth + u32::from(from == ty));
        self.convert(&value, from, ty)
    }

    /// The divisor is never 0 or -1.
    fn division(&mut self, ty: Type, depth: u32) -> String {
        let [x, y] = self.operands(ty, depth);
        let divisor = match self.random.u8(..4) {
            0 => ty.splat(self.pick(&[2, 3, 7, 10, 64, 127, -2, -5, -128])),
            1 => format!("max({y}, {})", ty.splat(1)),
            2 => format!("(({y} & {}) + {})", ty.splat(63), ty.splat(1)),
            _ => format!("({y} & {} | {})", ty.splat(-3), ty.splat(1)),
        };
        ty.cast(&format!("{x} {} {divisor}", self.pick(&["/", "%"])))
    }

    fn saturated(&mut self, ty: Type, depth: u32) -> String {
        let [x, y, z] = self.operands(ty, depth);
        if self.has(MadSat) && self.one_in(2) {
            format!("mad_sat({x}, {y}, {z})")
        } else {
            format!("{}_sat({x}, {y})", self.pick(&["add", "sub"]))
        }
    }

    fn built_in(&mut self, ty: Type, depth: u32) -> String {
        let [x, y, z] = self.operands(ty, depth);
        match self.random.u8(..16) {
            0..3 => format!("{}({x})", self.pick(&["clz", "ctz", "popcount"])),
            3 => ty.cast(&format!("abs({x})")),
            4 => ty.cast(&format!("abs_diff({x}, {y})")),
            5 | 6 => format!("{}({x}, {y}, {z})", self.pick(&["select", "bitselect"])),
            7 => format!("clamp({x}, {}, {})", ty.splat(if ty.is_signed() { -100 } else { 9 }), ty.splat(120)),
            8 if ty.bits > 8 => {
                let half = ty.with_bits(ty.bits / 2);
                format!("upsample({}, {})", self.integer(half, depth), self.read(half.with_kind(Kind::Unsigned)))
            }
            9 if ty.bits == 32 && self.one_in(2) => format!("mul24({x} >> 8, {y} >> 8)"),
            // A signed sum must not overflow.
            9 if ty.bits == 32 && ty.is_signed() => format!("mad24({x} >> 12, {y} >> 21, {z} >> 2)"),
            9 if ty.bits == 32 => format!("mad24({x} >> 8, {y} >> 8, {z})"),
            10 if !ty.is_signed() => format!("mad_hi({x}, {y}, {z})"),
            _ => format!("{}({x}, {y})", self.pick(&["min", "max", "mul_hi", "rotate", "hadd", "rhadd"])),
        }
    }

    /// Moves lanes or bits about.
    fn rearranged(&mut self, ty: Type, depth: u32) -> String {
        let other = self.scalar_type();
        let lanes = ty.bytes() / other.bytes();
        let mask = ty.with_kind(Kind::Unsigned);
        match self.random.u8(..3) {
            0 if ty.lanes != 3 && (1..=16).contains(&lanes) => {
                format!("as_{ty}({})", self.integer(other.with_lanes(lanes), depth))
            }
            1 if matches!(ty.lanes, 2 | 4 | 8) && self.has(BuiltIns) => {
                let [x, y] = self.operands(ty, depth);
                let mask = if self.one_in(2) { self.constant(mask) } else { self.read(mask) };
                if self.one_in(2) { format!("shuffle({x}, {mask})") } else { format!("shuffle2({x}, {y}, {mask})") }
            }
            _ if ty.lanes == 1 => {
                let vector = ty.with_lanes(self.random.usize(2..=4));
                format!("({})[{}]", self.integer(vector, depth), self.index(vector.lanes))
            }
            _ => {
                let low = ty.with_lanes(ty.lanes / 2);
                format!("({ty})({}, {})", self.integer(low, depth), self.read(ty.with_lanes(ty.lanes - low.lanes)))
            }
        }
    }
}
