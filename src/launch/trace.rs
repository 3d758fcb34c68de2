//! What happened in one well-defined run of a launch, over all work-items.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::spirv::Id;

#[derive(Debug, Default)]
pub struct Trace {
    /// The labels of the blocks that ran.
    pub blocks: FxHashSet<Id>,
    /// The jumps that were taken, as `(from, to)` labels.
    pub edges: FxHashSet<(Id, Id)>,
    /// Results and parameters of bool, integer or float type, scalar or vector, that held a defined value.
    pub values: FxHashMap<Id, Observed>,
    /// Set before the run: an allocation and the offset of a byte in it that a target gets wrong.
    pub wrong_byte: Option<(usize, usize)>,
    /// The id of the work-group that wrote that byte last.
    pub wrong_group: Option<[u64; 3]>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Observed {
    /// The bits of each lane of the first defined value.
    pub first: Vec<u64>,
    /// Whether it ever held another.
    pub varied: bool,
}
