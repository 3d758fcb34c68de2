//! OpenCL C's scalars and vectors.

use std::fmt;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Signed,
    Unsigned,
    Float,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Type {
    pub kind: Kind,
    pub bits: u32,
    pub lanes: usize,
}

pub const UINT: Type = Type { kind: Kind::Unsigned, bits: 32, lanes: 1 };

impl Type {
    pub fn with_kind(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }

    pub fn with_bits(self, bits: u32) -> Self {
        Self { bits, ..self }
    }

    pub fn with_lanes(self, lanes: usize) -> Self {
        Self { lanes, ..self }
    }

    pub fn scalar(self) -> Self {
        self.with_lanes(1)
    }

    pub fn is_signed(self) -> bool {
        self.kind == Kind::Signed
    }

    /// Without a 3-vector's padding.
    pub fn bytes(self) -> usize {
        self.bits as usize / 8 * self.lanes
    }

    /// From any scalar, or from an integer vector of this shape. It undoes C's promotion of narrow scalars.
    pub fn cast(self, value: &str) -> String {
        if self.lanes == 1 { format!("({self})({value})") } else { format!("as_{self}({value})") }
    }

    /// The scalar in every lane.
    pub fn splat(self, value: impl fmt::Display) -> String {
        if self.lanes == 1 { format!("({self})({value})") } else { format!("({self})(({})({value}))", self.scalar()) }
    }

    /// An integer of this type as one whose arithmetic wraps. A `ushort` would be promoted to `int`, which does not.
    pub fn wrapping(self, value: &str) -> String {
        let bits = if self.lanes == 1 { self.bits.max(32) } else { self.bits };
        let unsigned = self.with_kind(Kind::Unsigned).with_bits(bits);
        if unsigned == self { value.into() } else { unsigned.cast(value) }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let names = match self.kind {
            Kind::Signed => ["char", "short", "int", "long"],
            Kind::Unsigned => ["uchar", "ushort", "uint", "ulong"],
            Kind::Float => ["", "half", "float", "double"],
        };
        out.write_str(names[self.bits.ilog2() as usize - 3])?;
        if self.lanes > 1 { write!(out, "{}", self.lanes) } else { Ok(()) }
    }
}
