//! A number for each id. Its size follows the module's, however far apart the ids are.

use rustc_hash::FxHashMap;

use super::Id;

const ABSENT: u32 = u32::MAX;
/// Producers and edits leave gaps between ids, but seldom more than this.
const IDS_PER_INSTRUCTION: usize = 16;

#[derive(Debug)]
pub(super) struct IdMap {
    /// Indexed by id, and never longer than `dense_limit`.
    dense: Vec<u32>,
    dense_limit: usize,
    sparse: FxHashMap<Id, u32>,
}

impl IdMap {
    pub fn for_instructions(count: usize) -> Self {
        Self { dense: Vec::new(), dense_limit: count * IDS_PER_INSTRUCTION, sparse: FxHashMap::default() }
    }

    #[inline]
    pub fn get(&self, id: Id) -> Option<u32> {
        match self.dense.get(id as usize) {
            Some(&ABSENT) => None,
            Some(&number) => Some(number),
            None if self.sparse.is_empty() => None,
            None => self.sparse.get(&id).copied(),
        }
    }

    pub fn insert(&mut self, id: Id, number: u32) {
        let index = id as usize;
        if index >= self.dense_limit {
            self.sparse.insert(id, number);
            return;
        }
        if index >= self.dense.len() {
            self.dense.resize(index + 1, ABSENT);
        }
        self.dense[index] = number;
    }

    /// Greater than every id in the map, and than 0.
    pub fn id_limit(&self) -> Id {
        self.sparse.keys().max().map_or(self.dense.len().max(1) as Id, |largest| largest + 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_distant_id_takes_no_room() {
        let mut map = IdMap::for_instructions(2);
        map.insert(3, 0);
        map.insert(60_000_000, 1);
        assert_eq!([2, 3, 4, 60_000_000].map(|id| map.get(id)), [None, Some(0), None, Some(1)]);
        assert_eq!((map.dense.len(), map.id_limit()), (4, 60_000_001));
    }
}
