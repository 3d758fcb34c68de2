//! A function's control flow: edges, dominance and structured constructs. Blocks are named by index.

use super::dominators::Dominators;
use super::{Block, Function, Id, Module, Op};

#[derive(Clone, Debug)]
pub struct Flow {
    /// Without repeats, in operand order.
    pub successors: Vec<Vec<usize>>,
    pub predecessors: Vec<Vec<usize>>,
    pub roles: Vec<Role>,
    dominators: Dominators,
}

/// A block's part in the constructs that merge instructions declare.
#[derive(Clone, Copy, Debug, Default)]
pub struct Role {
    /// Set if this block is a header.
    pub header: Option<Construct>,
    /// The header that merges here.
    pub merges: Option<usize>,
    /// The loop header that continues here.
    pub continues: Option<usize>,
    /// The innermost other header whose construct holds this block.
    pub within: Option<usize>,
    pub in_continue_construct: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Construct {
    /// The position of the merge instruction.
    pub position: usize,
    pub merge: usize,
    pub continue_target: Option<usize>,
}

impl Flow {
    fn new(module: &Module, function: &Function) -> Self {
        let index = |label: Id| module.block_index(function, label);
        let count = function.blocks.len();
        let (mut successors, mut predecessors) = (vec![Vec::new(); count], vec![Vec::new(); count]);
        let mut roles = vec![Role::default(); count];
        for (from, block) in function.blocks.iter().enumerate() {
            for to in module[block.terminator].successors().filter_map(index) {
                if predecessors[to].last() != Some(&from) {
                    predecessors[to].push(from);
                    successors[from].push(to);
                }
            }
            let Some(position) = module.merge_instruction(block) else { continue };
            let Some(merge) = index(module[position].word(0)) else { continue };
            let continue_target = index(module[position].word(1)).filter(|_| module[position].op == Op::LoopMerge);
            roles[from].header = Some(Construct { position, merge, continue_target });
            roles[merge].merges = Some(from);
            if let Some(target) = continue_target {
                roles[target].continues = Some(from);
            }
        }
        let dominators = Dominators::new(&successors, &predecessors, 0);
        for &block in &dominators.order {
            let Some(above) = dominators.parent(block) else { continue };
            let (within, in_continue_construct) = match (roles[block].continues, roles[block].merges) {
                (Some(header), _) if header != block => (Some(header), true),
                (_, Some(header)) => (roles[header].within, roles[header].in_continue_construct),
                _ => (roles[above].header.map(|_| above).or(roles[above].within), roles[above].in_continue_construct),
            };
            roles[block] = Role { within, in_continue_construct, ..roles[block] };
        }
        Self { successors, predecessors, roles, dominators }
    }

    /// The reachable blocks, each after its dominators.
    pub fn order(&self) -> &[usize] {
        &self.dominators.order
    }

    pub fn is_reachable(&self, block: usize) -> bool {
        self.dominators.reaches(block)
    }

    pub fn immediate_dominator(&self, block: usize) -> Option<usize> {
        self.dominators.parent(block)
    }

    pub fn dominates(&self, above: usize, below: usize) -> bool {
        self.dominators.dominates(above, below)
    }

    /// For each block, the first other block that every path from it to an exit passes.
    pub fn immediate_post_dominators(&self) -> Vec<Option<usize>> {
        let exit = self.successors.len();
        let (mut forward, mut backward) = (self.successors.clone(), self.predecessors.clone());
        backward.push((0..exit).filter(|&block| forward[block].is_empty()).collect());
        backward[exit].iter().for_each(|&block| forward[block].push(exit));
        forward.push(Vec::new());
        let tree = Dominators::new(&backward, &forward, exit);
        (0..exit).map(|block| tree.parent(block).filter(|&below| below != exit)).collect()
    }
}

impl Module {
    pub fn flow<'m>(&self, function: &'m Function) -> &'m Flow {
        function.flow.get_or_init(|| Flow::new(self, function))
    }

    /// The index in `function` of the block with this label.
    pub fn block_index(&self, function: &Function, label: Id) -> Option<usize> {
        function.block_index(self.position(label)?).filter(|&index| function.blocks[index].label == label)
    }

    /// The function and the index of the block that hold the instruction at `position`.
    pub fn block_at(&self, position: usize) -> Option<(&Function, usize)> {
        let function = self.function_at(position)?;
        Some((function, function.block_index(position)?))
    }

    /// The position of the block's `OpSelectionMerge` or `OpLoopMerge`.
    pub fn merge_instruction(&self, block: &Block) -> Option<usize> {
        block.body().rev().find(|&at| matches!(self[at].op, Op::SelectionMerge | Op::LoopMerge))
    }

    /// The positions of the block's phis.
    pub fn phis(&self, block: &Block) -> impl Iterator<Item = usize> {
        let leading = block.body().take_while(|&at| self[at].op == Op::Phi || self.is_debug_info(&self[at]));
        leading.filter(|&at| self[at].op == Op::Phi)
    }

    /// Whether the instruction at `position` may use `id`. A phi's operand is used at its predecessor's terminator.
    pub fn is_available(&self, id: Id, position: usize) -> bool {
        let Some(defined) = self.position(id) else { return false };
        let Some(function) = self.function_at(defined).filter(|function| function.id != id) else { return true };
        if !function.span.contains(&position) {
            return false;
        }
        match (function.block_index(defined), function.block_index(position)) {
            (Some(above), Some(below)) if above != below && self.flow(function).is_reachable(below) => {
                self.flow(function).dominates(above, below)
            }
            _ => defined < position,
        }
    }

    /// The operands of the instruction at `position` that name a value which is not available there.
    pub fn unavailable_operands(&self, position: usize) -> impl Iterator<Item = usize> {
        let user = &self[position];
        (0..user.operands.len()).filter(move |&index| {
            let super::Operand::Id(id) = user.operands[index] else { return false };
            let used_at = match user.op {
                Op::Phi => self.terminator_of(user.word(index + 1)).unwrap_or(position),
                _ => position,
            };
            self.def(id).is_some_and(|definition| definition.op != Op::Label) && !self.is_available(id, used_at)
        })
    }

    /// The position of the terminator of the block with this label.
    pub fn terminator_of(&self, label: Id) -> Option<usize> {
        self.block_at(self.position(label)?).map(|(function, index)| function.blocks[index].terminator)
    }
}
