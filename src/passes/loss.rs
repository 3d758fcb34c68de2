//! What a candidate lacks, compared with the one that it was made from.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::spirv::{Id, Instruction, Key, Module, Op};

/// Each list is sorted.
#[derive(Clone, Default)]
pub struct Loss {
    code: Vec<Key>,
    /// Code that stays, but has lost a way to go, or has got a constant that a compiler may fold it with.
    folded: Vec<Key>,
    /// Parameters, types, constants and the like.
    rest: Vec<Key>,
}

impl Loss {
    /// `edited` must still have the ids of `base`.
    pub fn between(base: &Module, edited: &Module) -> Self {
        let kept: FxHashMap<Key, &Instruction> = edited.instructions().iter().map(|new| (new.key, new)).collect();
        let is_fixed =
            |module: &Module, id: Id| module.def(id).is_some_and(|it| it.op.is_constant() || it.op == Op::Undef);
        let folds = |(old, new): (Id, Id)| {
            old != new && is_fixed(edited, new) && (!is_fixed(base, old) || edited.constant_bits(new) == Some(0))
        };
        let loses_a_way = |old: &Instruction, new: &Instruction| {
            old.op.is_control_flow() && (new.op != old.op || new.operands.len() < old.operands.len())
        };
        let mut loss = Self::default();
        for (position, old) in base.instructions().iter().enumerate() {
            match (base.block_at(position).is_some(), kept.get(&old.key)) {
                (true, None) => loss.code.push(old.key),
                (true, Some(new)) if loses_a_way(old, new) || old.ids().zip(new.ids()).any(folds) => {
                    loss.folded.push(old.key)
                }
                // A function's type is replaced whenever its parameters change.
                (false, None) if old.op != Op::TypeFunction && !old.is_attachment() => loss.rest.push(old.key),
                _ => {}
            }
        }
        [&mut loss.code, &mut loss.folded, &mut loss.rest].into_iter().for_each(|keys| keys.sort_unstable());
        loss
    }

    pub fn harmed_code(&self) -> usize {
        self.code.len() + self.folded.len()
    }

    pub fn is_empty(&self) -> bool {
        self.harmed_code() == 0 && self.rest.is_empty()
    }

    /// The sweep takes whatever only lost code needed, so with it the code says enough.
    pub fn covers(&self, other: &Self, is_swept: bool) -> bool {
        let has = |keys: &[Key], key: &Key| keys.binary_search(key).is_ok();
        other.code.iter().all(|key| has(&self.code, key))
            && other.folded.iter().all(|key| has(&self.folded, key) || has(&self.code, key))
            && (is_swept && !other.code.is_empty() || other.rest.iter().all(|key| has(&self.rest, key)))
    }

    /// The part of it that is among these instructions. `None` if that is nothing, or lacks all the code that this has.
    pub fn among(&self, left: &FxHashSet<Key>) -> Option<Self> {
        let keep = |keys: &[Key]| keys.iter().copied().filter(|key| left.contains(key)).collect();
        let part = Self { code: keep(&self.code), folded: keep(&self.folded), rest: keep(&self.rest) };
        Some(part).filter(|part| !part.is_empty() && part.code.is_empty() == self.code.is_empty())
    }
}
