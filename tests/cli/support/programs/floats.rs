//! Float expressions that every device must compute alike.
//!
//! Leaves are scaled integers, and no product is multiplied again. So nothing overflows or is denormal.

use super::features::Feature::*;
use super::types::{Kind, Type};
use super::writer::Writer;

impl Writer {
    /// An integer that is computed with floats of this width.
    pub fn through_floats(&mut self, ty: Type, bits: u32) -> String {
        let float = ty.with_kind(Kind::Float).with_bits(bits);
        let [signed, unsigned] = [Kind::Signed, Kind::Unsigned].map(|kind| float.with_kind(kind));
        let (x, mode) = (self.float(float, 2, true), self.rounding_mode());
        match self.random.u8(..8) {
            0 => {
                let (relation, y) = (self.pick(&["<", "<=", ">", ">=", "==", "!="]), self.float(float, 0, true));
                format!("convert_{ty}({x} {relation} {y})")
            }
            1 => format!("convert_{ty}{mode}(clamp({x}, {}, {}))", float.splat(0), float.splat(127)),
            2 | 3 => format!("convert_{ty}_sat{mode}({x})"),
            4 => {
                // Any float but zero and denormals: the lowest bit of its exponent is set.
                let lowest = 1u64 << [10, 23, 52][bits.ilog2() as usize - 4];
                let raw = unsigned.cast(&format!("{} | {}", self.read(unsigned), unsigned.splat(lowest)));
                match self.pick(&["isnan", "isfinite", "<", "!="]) {
                    test @ ("isnan" | "isfinite") => format!("convert_{ty}({test}(as_{float}({raw})))"),
                    relation => format!("convert_{ty}(as_{float}({raw}) {relation} {x})"),
                }
            }
            _ => self.convert(&format!("as_{signed}({x})"), signed, ty),
        }
    }

    fn rounding_mode(&mut self) -> &'static str {
        if self.has(RoundingModes) { self.pick(&["", "_rte", "_rtz", "_rtp", "_rtn"]) } else { "" }
    }

    fn float(&mut self, ty: Type, depth: u32, may_multiply: bool) -> String {
        if depth == 0 || self.one_in(5) {
            return self.scaled_integer(ty);
        }
        let form = self.random.u8(..if may_multiply { 11 } else { 6 });
        let [x, y] = [depth - 1, 0].map(|depth| self.float(ty, depth, may_multiply && form < 6));
        match form {
            0..3 => format!("({x} {} {y})", self.pick(&["+", "-"])),
            3 => {
                // Of two zeros, either may be the result.
                let byte = ty.with_kind(Kind::Signed).with_bits(8);
                let odd = format!("convert_{ty}({} | {})", self.read(byte), byte.splat(1));
                format!("{}({x}, {odd})", self.pick(&["fmin", "fmax"]))
            }
            4 | 5 => format!("{}({x})", self.pick(&["-", "fabs", "floor", "ceil", "trunc", "rint", "round"])),
            6 | 7 => format!("({x} * {y})"),
            8 | 9 => format!("fma({x}, {y}, {})", self.scaled_integer(ty)),
            _ => {
                let widths = self.allowed(&[(Halves, 16), (Floats, 32), (Doubles, 64)]);
                let from = ty.with_bits(self.pick(&widths));
                if ty.bits == 16 && from.bits > 16 {
                    let short = self.read(ty.with_kind(Kind::Signed));
                    format!(
                        "convert_{ty}{}(convert_{from}({short}) * {})",
                        self.rounding_mode(),
                        from.splat("0x1p-10f")
                    )
                } else {
                    let mode = if from.bits > ty.bits { self.rounding_mode() } else { "" };
                    format!("convert_{ty}{mode}({})", self.float(from, depth - 1, true))
                }
            }
        }
    }

    fn scaled_integer(&mut self, ty: Type) -> String {
        if self.one_in(6) {
            return ty.splat(self.pick(&["0.5f", "-0.75f", "1", "3", "-17.25f"]));
        }
        let from = self.scalar_type().with_lanes(ty.lanes);
        let from = if ty.bits == 16 { from.with_bits(8) } else { from };
        let scale = ty.splat(format!("0x1p-{}f", from.bits / 2));
        format!("(convert_{ty}{}({}) * {scale})", self.rounding_mode(), self.read(from))
    }
}
