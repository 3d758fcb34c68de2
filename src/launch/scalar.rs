//! The numbers that arguments are made of, as bits and as text.

use std::fmt;

use half::{bf16, f16};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Class {
    Signed,
    Unsigned,
    Float,
    /// Only a run says where one lies.
    BFloat,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scalar {
    class: Class,
    /// 1, 2, 4 or 8 bytes.
    pub size: usize,
}

impl Scalar {
    pub const BYTE: Self = Self { class: Class::Unsigned, size: 1 };
    pub const BFLOAT: Self = Self { class: Class::BFloat, size: 2 };

    /// SPIR-V kernels do not say whether an integer is signed. Bytes read best unsigned, the rest signed.
    pub fn integer(size: usize) -> Self {
        if size == 1 { Self::BYTE } else { Self { class: Class::Signed, size } }
    }

    pub fn unsigned(size: usize) -> Self {
        Self { class: Class::Unsigned, size }
    }

    pub fn float_of(size: usize) -> Self {
        Self { class: Class::Float, size }
    }

    pub(super) fn named(name: &str) -> Option<Self> {
        let (class, size) = match name {
            "i8" | "char" => (Class::Signed, 1),
            "u8" | "uchar" => (Class::Unsigned, 1),
            "i16" | "short" => (Class::Signed, 2),
            "u16" | "ushort" => (Class::Unsigned, 2),
            "i32" | "int" => (Class::Signed, 4),
            "u32" | "uint" => (Class::Unsigned, 4),
            "i64" | "long" => (Class::Signed, 8),
            "u64" | "ulong" => (Class::Unsigned, 8),
            "f16" | "half" => (Class::Float, 2),
            "f32" | "float" => (Class::Float, 4),
            "f64" | "double" => (Class::Float, 8),
            _ => return None,
        };
        Some(Self { class, size })
    }

    pub fn is_float(self) -> bool {
        matches!(self.class, Class::Float | Class::BFloat)
    }

    /// The least and the greatest value of an integer type.
    pub fn range(self) -> (i128, i128) {
        let count = 1i128 << (self.size * 8);
        if self.class == Class::Signed { (-count / 2, count / 2 - 1) } else { (0, count - 1) }
    }

    pub fn load(self, bytes: &[u8]) -> u64 {
        let mut word = [0; 8];
        word[..self.size].copy_from_slice(&bytes[..self.size]);
        u64::from_le_bytes(word)
    }

    pub fn store(self, bits: u64, bytes: &mut [u8]) {
        bytes[..self.size].copy_from_slice(&bits.to_le_bytes()[..self.size]);
    }

    pub fn float(self, bits: u64) -> f64 {
        match self.size {
            2 if self == Self::BFLOAT => bf16::from_bits(bits as u16).to_f64(),
            2 => f16::from_bits(bits as u16).to_f64(),
            4 => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        }
    }

    pub fn float_bits(self, value: f64) -> u64 {
        match self.size {
            2 if self == Self::BFLOAT => bf16::from_f64(value).to_bits().into(),
            2 => f16::from_f64(value).to_bits().into(),
            4 => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        }
    }

    /// The value of an integer.
    pub fn whole_number(self, bits: u64) -> i128 {
        let unused = 64 - self.size * 8;
        if self.class == Class::Signed { ((bits << unused) as i64 >> unused).into() } else { bits.into() }
    }

    /// The value as a TOML number.
    pub(super) fn text(self, bits: u64) -> String {
        match self.class {
            Class::Unsigned | Class::Signed => self.whole_number(bits).to_string(),
            Class::Float if self.size == 8 => format!("{:?}", self.float(bits)).to_lowercase(),
            Class::Float | Class::BFloat => format!("{:?}", self.float(bits) as f32).to_lowercase(),
        }
    }

    /// Whether [`Self::text`] reads back as the same bits. A NaN's payload does not.
    pub(super) fn survives_text(self, bits: u64) -> bool {
        !self.is_float() || self.text(bits).parse().is_ok_and(|value| self.float_bits(value) == bits)
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let letter = match self.class {
            Class::Signed => "i",
            Class::Unsigned => "u",
            Class::Float => "f",
            Class::BFloat => "bf",
        };
        write!(out, "{letter}{}", self.size * 8)
    }
}
