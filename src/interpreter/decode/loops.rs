//! A function's blocks in reverse postorder, and its loops.
//!
//! Together with each loop's count of iterations, that order tells whether two work-items that wait at one barrier are
//! at the same instance of it, and which of two work-items is behind.

use rustc_hash::FxHashMap;

use crate::spirv::{Block, Function, Id, Module};

/// Blocks are named by their index in `blocks`. A meeting is a block in which work-items may wait for each other.
pub(super) struct Order<'a> {
    /// The reachable ones.
    pub blocks: Vec<&'a Block>,
    /// By label.
    pub index: FxHashMap<Id, usize>,
    /// The header of the innermost loop that holds each block. A header is in its own loop.
    pub header: Vec<Option<usize>>,
    /// For a header, that of the loop around its own.
    pub outer: Vec<Option<usize>>,
    /// The last meeting that leads to each block.
    meeting: Vec<Option<usize>>,
    module: &'a Module,
}

impl<'a> Order<'a> {
    /// With no loops yet: they matter only where work-items meet.
    pub fn new(module: &'a Module, function: &'a Function) -> Self {
        let blocks: Vec<_> = module.flow(function).order().iter().map(|&block| &function.blocks[block]).collect();
        let index = blocks.iter().enumerate().map(|(index, block)| (block.label, index)).collect();
        let none = vec![None; blocks.len()];
        Self { blocks, index, header: none.clone(), outer: none.clone(), meeting: none, module }
    }

    pub fn is_header(&self, block: usize) -> bool {
        self.header[block] == Some(block)
    }

    pub fn find_loops(&mut self, is_meeting: impl Fn(&Block) -> bool) {
        let mut predecessors = vec![Vec::new(); self.blocks.len()];
        for (from, block) in self.blocks.iter().enumerate() {
            let targets = self.module[block.terminator].successors().filter_map(|label| self.index.get(&label));
            targets.for_each(|&to| predecessors[to].push(from));
        }
        let meets: Vec<bool> = self.blocks.iter().map(|block| is_meeting(block)).collect();
        self.nest_loops(&predecessors);
        self.follow_meetings(&predecessors, &meets);
    }

    /// Inner loops first, walks back from each edge that returns to a header.
    fn nest_loops(&mut self, predecessors: &[Vec<usize>]) {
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
                    let around = if self.is_header(block) { &mut self.outer } else { &mut self.header };
                    around[block] = Some(header);
                    work.extend(&predecessors[block]);
                }
            }
        }
    }

    fn follow_meetings(&mut self, predecessors: &[Vec<usize>], meets: &[bool]) {
        // By header.
        let mut holds_meeting = vec![false; self.blocks.len()];
        for block in (0..self.blocks.len()).rev() {
            let around = if self.is_header(block) { self.outer[block] } else { self.header[block] };
            if let Some(around) = around {
                holds_meeting[around] |= meets[block] || holds_meeting[block];
            }
        }
        for block in 0..self.blocks.len() {
            // Leaving a loop that holds a meeting counts as passing a meeting at its header.
            let left_loop = |from: usize| {
                let is_left = |header| ![self.header[block], self.outer[block]].contains(&Some(header));
                self.header[from].filter(|&header| holds_meeting[header] && is_left(header))
            };
            let earlier = predecessors[block].iter().filter(|&&from| from < block);
            let passed = earlier.filter_map(|&from| self.meeting[from].max(left_loop(from))).max();
            self.meeting[block] = if meets[block] { Some(block) } else { passed };
        }
    }

    /// Whether going back from `latch` to `header` counts as an iteration. It does not if no meeting can have come
    /// since the header: an optimiser may have merged an inner loop's header with the outer one's.
    pub fn counts(&self, latch: usize, header: usize) -> bool {
        self.meeting[latch].is_some_and(|meeting| meeting >= header) || self.header[latch] != Some(header)
    }
}
