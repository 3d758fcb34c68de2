//! What a program may use. Each uses only a few, so that one bug in a compiler spoils few programs.

use fastrand::Rng;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Feature {
    Bytes,
    Shorts,
    Longs,
    Division,
    Saturation,
    MadSat,
    BuiltIns,
    Vectors,
    Floats,
    Halves,
    Doubles,
    RoundingModes,
    Arrays,
    Structs,
    Tables,
    GenericPointers,
    /// `to_global` and the like, which give null for a pointer into another space.
    SpaceCasts,
    Branches,
    Switches,
    Loops,
    Returns,
    Calls,
    NoInline,
    LocalMemory,
    Atomics,
    SubGroups,
    Pressure,
}

use Feature::*;

/// Each with its chance in percent, and the features of which it needs one.
const CHANCES: [(Feature, u8, &[Feature]); 27] = [
    (Bytes, 45, &[]),
    (Shorts, 45, &[]),
    (Longs, 45, &[]),
    (Division, 30, &[]),
    (Saturation, 30, &[]),
    (MadSat, 30, &[Saturation]),
    (BuiltIns, 45, &[]),
    (Vectors, 40, &[]),
    (Floats, 25, &[]),
    (Halves, 15, &[]),
    (Doubles, 8, &[]),
    (RoundingModes, 50, &[Floats, Halves, Doubles]),
    (Arrays, 35, &[]),
    (Structs, 25, &[]),
    (Tables, 25, &[]),
    (GenericPointers, 22, &[]),
    (SpaceCasts, 50, &[GenericPointers]),
    (Branches, 55, &[]),
    (Switches, 30, &[]),
    (Loops, 50, &[]),
    (Returns, 35, &[Branches, Switches, Loops]),
    (Calls, 35, &[]),
    (NoInline, 50, &[Calls]),
    (LocalMemory, 28, &[]),
    (Atomics, 20, &[]),
    (SubGroups, 20, &[]),
    (Pressure, 12, &[]),
];

pub fn draw(random: &mut Rng, without: &[Feature]) -> Vec<Feature> {
    let mut drawn = Vec::new();
    for (feature, chance, needs) in CHANCES {
        let is_possible = needs.is_empty() || needs.iter().any(|need| drawn.contains(need));
        if random.u8(..100) < chance && is_possible && !without.contains(&feature) {
            drawn.push(feature);
        }
    }
    drawn
}
