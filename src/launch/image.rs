//! Two-dimensional images and samplers, and the two APIs' numbers for their parts.

use serde::{Deserialize, Serialize};

use super::Scalar;

/// Its rows lie one after another, with no gap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Image {
    pub width: u32,
    pub height: u32,
    pub order: Order,
    pub channel: Channel,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Sampler {
    /// Whether coordinates run from 0 to 1.
    pub normalized: bool,
    pub addressing: Addressing,
    pub filter: Filter,
}

/// Declares an enum whose discriminants are SPIR-V's numbers. OpenCL's are those plus `$base`.
macro_rules! numbered {
    ($(#[$attribute:meta])* $name:ident + $base:literal { $($(#[$own:meta])* $variant:ident = $number:literal,)* }) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(rename_all = "kebab-case")]
        pub enum $name {
            $($(#[$own])* $variant = $number,)*
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn opencl(self) -> u32 {
                self as u32 + $base
            }

            pub fn from_opencl(number: u32) -> Option<Self> {
                Self::ALL.iter().copied().find(|it| it.opencl() == number)
            }
        }
    };
}

numbered! {
    /// The channels of a pixel, as they lie in memory.
    Order + 0x10b0 { R = 0, A = 1, Rg = 2, Ra = 3, Rgba = 5, Bgra = 6, Argb = 7, Intensity = 8, Luminance = 9, }
}

numbered! {
    Channel + 0x10d0 {
        Snorm8 = 0, Snorm16 = 1, Unorm8 = 2, Unorm16 = 3,
        I8 = 7, I16 = 8, I32 = 9, U8 = 10, U16 = 11, U32 = 12, F16 = 13, F32 = 14,
    }
}

numbered! {
    #[derive(Default)]
    Addressing + 0x1130 { None = 0, #[default] ClampToEdge = 1, Clamp = 2, Repeat = 3, MirroredRepeat = 4, }
}

numbered! {
    #[derive(Default)]
    Filter + 0x1140 { #[default] Nearest = 0, Linear = 1, }
}

impl Image {
    pub fn pixel_bytes(&self) -> usize {
        self.order.channels() * self.channel.scalar().size
    }

    pub fn bytes(&self) -> u64 {
        (u64::from(self.width) * u64::from(self.height)).saturating_mul(self.pixel_bytes() as u64)
    }

    /// The six fields of a `ze_image_format_t`: the layout, the type, and where a kernel's four channels come from.
    /// Level Zero does not settle the other orders.
    pub fn level_zero_format(&self) -> Option<[u32; 6]> {
        const ZERO: u32 = 4;
        const ONE: u32 = 5;
        if matches!(self.order, Order::Argb | Order::Intensity | Order::Luminance) {
            return None;
        }
        let [x, y, z, w] = self.order.sources().map(|source| source.map(|channel| channel as u32));
        let ([x, y, z], w) = ([x, y, z].map(|source| source.unwrap_or(ZERO)), w.unwrap_or(ONE));
        let layouts = [[0, 3, 4], [1, 5, 6], [2, 7, 8]];
        let layout = layouts[self.channel.scalar().size.ilog2() as usize][self.order.channels().ilog2() as usize];
        let kind = match self.channel {
            Channel::U8 | Channel::U16 | Channel::U32 => 0,
            Channel::I8 | Channel::I16 | Channel::I32 => 1,
            Channel::Unorm8 | Channel::Unorm16 => 2,
            Channel::Snorm8 | Channel::Snorm16 => 3,
            Channel::F16 | Channel::F32 => 4,
        };
        Some([layout, kind, x, y, z, w])
    }
}

impl Sampler {
    /// Whether Intel's driver tells the kernel's code to make up for how its sampler rounds just below 0.
    pub fn snaps_below_zero(&self) -> bool {
        (self.addressing, self.filter) == (Addressing::Clamp, Filter::Nearest)
    }
}

impl Addressing {
    /// A `ze_sampler_address_mode_t`. Filters have SPIR-V's numbers there.
    pub fn level_zero(self) -> u32 {
        match self {
            Self::None => 0,
            Self::Repeat => 1,
            Self::ClampToEdge => 2,
            Self::Clamp => 3,
            Self::MirroredRepeat => 4,
        }
    }
}

impl Order {
    /// For red, green, blue and alpha, the stored channel that gives it.
    pub fn sources(self) -> [Option<usize>; 4] {
        match self {
            Self::R => [Some(0), None, None, None],
            Self::A => [None, None, None, Some(0)],
            Self::Rg => [Some(0), Some(1), None, None],
            Self::Ra => [Some(0), None, None, Some(1)],
            Self::Rgba => [0, 1, 2, 3].map(Some),
            Self::Bgra => [2, 1, 0, 3].map(Some),
            Self::Argb => [1, 2, 3, 0].map(Some),
            Self::Intensity => [Some(0); 4],
            Self::Luminance => [Some(0), Some(0), Some(0), None],
        }
    }

    pub fn channels(self) -> usize {
        match self {
            Self::R | Self::A | Self::Intensity | Self::Luminance => 1,
            Self::Rg | Self::Ra => 2,
            Self::Rgba | Self::Bgra | Self::Argb => 4,
        }
    }
}

impl Channel {
    /// As it is stored.
    pub fn scalar(self) -> Scalar {
        let name = match self {
            Self::Snorm8 | Self::I8 => "i8",
            Self::Snorm16 | Self::I16 => "i16",
            Self::I32 => "i32",
            Self::Unorm8 | Self::U8 => "u8",
            Self::Unorm16 | Self::U16 => "u16",
            Self::U32 => "u32",
            Self::F16 => "f16",
            Self::F32 => "f32",
        };
        Scalar::named(name).expect("each is a scalar's name")
    }

    /// Whether an integer stands for a fraction of its greatest value.
    pub fn is_normalized(self) -> bool {
        matches!(self, Self::Snorm8 | Self::Snorm16 | Self::Unorm8 | Self::Unorm16)
    }
}
