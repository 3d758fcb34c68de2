//! A function's blocks in reverse postorder, and its loops.
//!
//! Together with each loop's count of iterations, that order tells whether two work-items that wait at one barrier are
//! at the same instance of it, and which of two work-items is behind.

use rustc_hash::FxHashMap;

use crate::spirv::{Block, Function, Id, Module};

/// Blocks are named by their index in `blocks`.
pub(super) struct Flow<'a> {
    /// The reachable ones.
    pub blocks: Vec<&'a Block>,
    pub index: FxHashMap<Id, usize>,
    /// The header of the innermost loop that holds each block. A header is in its own loop.
    pub header: Vec<Option<usize>>,
    /// For a header, that of the loop around its own.
    pub outer: Vec<Option<usize>>,
    /// The last block, of those where work-items meet, that leads to each block.
    meeting: Vec<Option<usize>>,
}

impl<'a> Flow<'a> {
    pub fn new(module: &Module, function: &'a Function) -> Self {
        let mut unseen: FxHashMap<Id, &Block> =
            function.blocks.iter().skip(1).map(|block| (block.label, block)).collect();
        let visit = |block: &'a Block| (block, module[block.terminator].successors());
        let mut path: Vec<_> = function.blocks.first().map(visit).into_iter().collect();
        let mut blocks = Vec::new();
        while let Some((block, successors)) = path.last_mut() {
            match successors.next() {
                Some(label) => path.extend(unseen.remove(&label).map(visit)),
                None => {
                    blocks.push(*block);
                    path.pop();
                }
            }
        }
        blocks.reverse();
        let index = blocks.iter().enumerate().map(|(index, block)| (block.label, index)).collect();
        let none = vec![None; blocks.len()];
        Self { blocks, index, header: none.clone(), outer: none.clone(), meeting: none }
    }

    pub fn find_loops(&mut self, module: &Module, is_meeting: impl Fn(&Block) -> bool) {
        let mut predecessors = vec![Vec::new(); self.blocks.len()];
        for (from, block) in self.blocks.iter().enumerate() {
            let targets = module[block.terminator].successors().filter_map(|label| self.index.get(&label));
            targets.for_each(|&to| predecessors[to].push(from));
        }
        let meets: Vec<bool> = self.blocks.iter().map(|block| is_meeting(block)).collect();
        // Each block's outermost header so far, as a union-find forest.
        let mut root: Vec<usize> = (0..self.blocks.len()).collect();
        for header in (0..self.blocks.len()).rev() {
            let mut work: Vec<usize> = predecessors[header].iter().copied().filter(|&from| from >= header).collect();
            self.header[header] = (!work.is_empty()).then_some(header);
            while let Some(mut block) = work.pop() {
                while root[block] != block {
                    root[block] = root[root[block]];
                    block = root[block];
                }
                if block > header {
                    root[block] = header;
                    *if self.header[block].is_some() { &mut self.outer[block] } else { &mut self.header[block] } =
                        Some(header);
                    work.extend(&predecessors[block]);
                }
            }
        }
        let mut holds_meeting = vec![false; self.blocks.len()];
        for block in (0..self.blocks.len()).rev() {
            let around = if self.header[block] == Some(block) { self.outer[block] } else { self.header[block] };
            if let Some(around) = around {
                holds_meeting[around] |= meets[block] || holds_meeting[block];
            }
        }
        for block in 0..self.blocks.len() {
            // To the loops around it, a loop that holds a meeting is one.
            let passed = |from: usize| {
                let left =
                    self.header[from].filter(|&header| holds_meeting[header] && self.header[block] != Some(header));
                self.meeting[from].max(left.filter(|_| self.outer[block] != left))
            };
            let before =
                predecessors[block].iter().filter(|&&from| from < block).filter_map(|&from| passed(from)).max();
            self.meeting[block] = if meets[block] { Some(block) } else { before };
        }
    }

    /// Whether going back from `latch` to `header` counts as an iteration. It does not if no meeting can have come
    /// since the header: an optimiser may have merged an inner loop's header with the outer one's.
    pub fn counts(&self, latch: usize, header: usize) -> bool {
        self.meeting[latch].is_some_and(|meeting| meeting >= header) || self.header[latch] != Some(header)
    }
}
