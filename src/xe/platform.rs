//! What differs between the generations of the GPU.

pub struct Platform {
    /// The product families that a zebin's notes may name for it.
    families: &'static [u32],
    /// The core family, which a note may name in their place.
    core: u32,
    /// IGA's number for it.
    pub iga: u32,
    pub register_bytes: usize,
    pub generation: Generation,
    /// The bits of `sr0.0` that tell hardware threads apart, as far as every part has them.
    pub thread_id_bits: &'static [u32],
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Generation {
    XeLp,
    XeHpg,
    XeHpc,
    Xe2,
}

pub static PLATFORMS: [Platform; 5] = [
    Platform {
        families: &[29, 30, 31, 32, 33, 1210],
        core: 18,
        iga: 0x100_0000,
        register_bytes: 32,
        generation: Generation::XeLp,
        thread_id_bits: &[0, 1, 4, 5, 7, 8, 9, 10],
    },
    Platform {
        families: &[1270, 1272, 1273],
        core: 0xc07,
        iga: 0x100_0002,
        register_bytes: 32,
        generation: Generation::XeHpg,
        thread_id_bits: &[0, 1, 4, 5, 7, 8, 9, 10],
    },
    Platform {
        families: &[1271],
        core: 0xc08,
        iga: 0x100_0004,
        register_bytes: 64,
        generation: Generation::XeHpc,
        thread_id_bits: &[0, 1, 4, 5, 8, 9, 10, 12],
    },
    Platform {
        families: &[1274, 1275],
        core: 0xc09,
        iga: 0x200_0000,
        register_bytes: 64,
        generation: Generation::Xe2,
        thread_id_bits: &[0, 1, 4, 5, 6],
    },
    Platform {
        families: &[1300],
        core: 0x1e00,
        iga: 0x300_0000,
        register_bytes: 64,
        generation: Generation::Xe2,
        thread_id_bits: &[0, 1, 4, 5, 6],
    },
];

impl Platform {
    pub fn of(family: u32, core: u32) -> Option<&'static Self> {
        PLATFORMS.iter().find(|platform| platform.families.contains(&family) || platform.core == core)
    }
}
