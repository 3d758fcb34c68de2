//! A function's blocks, and the edges between them.

use rustc_hash::FxHashMap;

use super::loops::Order;
use super::{Decoded, Decoder, group, require};
use crate::interpreter::program::{Code, Count, Edge, EdgeId, Loop, Pc, Pointer, ZERO};
use crate::interpreter::value::{Class, Lane, Register, Site, mask};
use crate::spirv::{Block, Function, Id, Instruction, Op};

/// The function being decoded.
struct Body<'a> {
    returns: Id,
    order: Order<'a>,
    /// By the labels at their ends.
    edges: FxHashMap<(Id, Id), EdgeId>,
}

impl<'a> Decoder<'a> {
    pub(super) fn blocks(&mut self, function: &'a Function) {
        let module = self.module;
        let mut order = Order::new(module, function);
        if self.has_collectives {
            let meets = |op| op == Op::FunctionCall || group::is_collective(op);
            order.find_loops(|block| block.body().any(|position| meets(module[position].op)));
        }
        let mut body = Body { returns: module.type_of(function.id), order, edges: FxHashMap::default() };
        // For each block, its first step, and the loop that it is the header of.
        let (mut starts, mut loops) = (Vec::new(), vec![None; body.order.blocks.len()]);
        for number in 0..body.order.blocks.len() {
            starts.push(self.pc());
            if body.order.is_header(number) {
                loops[number] = Some(self.add_loop(body.order.outer[number].and_then(|outer| loops[outer])));
            }
            self.in_loop = body.order.header[number].and_then(|header| loops[header]);
            self.block(body.order.blocks[number], &mut body);
        }
        self.in_loop = None;
        for ((from, to), &edge) in &body.edges {
            let (from, to) = (body.order.index[from], body.order.index[to]);
            let edge = &mut self.program.edges[edge as usize];
            edge.target = starts[to];
            edge.counter = match loops[to].map(|index| self.program.loops[index as usize].counter) {
                Some(counter) if from < to => Some(Count::Reset(counter)),
                Some(counter) if body.order.counts(from, to) => Some(Count::Advance(counter)),
                _ => None,
            };
        }
        self.phis(&body);
    }

    /// A loop whose header starts at the next step.
    fn add_loop(&mut self, parent: Option<u32>) -> u32 {
        let counter = self.program.registers.len() as Register;
        self.program.registers.push(Lane::known(0));
        self.program.loops.push(Loop { header: self.pc(), counter, parent });
        self.program.loops.len() as u32 - 1
    }

    fn block(&mut self, block: &Block, body: &mut Body) {
        if self.is_traced(block.label) {
            self.emit(Code::Visit(block.label));
        }
        for position in block.body() {
            self.attempt(position, |this, instruction| match instruction.op {
                Op::Phi => this.value(instruction.result).map(drop),
                _ => this.instruction(instruction),
            });
        }
        self.attempt(block.terminator, |this, last| this.terminator(last, block.label, body));
    }

    /// Decodes the instruction at `position` with `decode`, or leaves a refusal in its place.
    pub(super) fn attempt(&mut self, position: usize, decode: impl FnOnce(&mut Self, &Instruction) -> Decoded) {
        let instruction = &self.module[position];
        self.site = position as Site;
        match decode(self, instruction) {
            Ok(()) => self.watch_result(instruction),
            Err(reason) => self.emit(Code::Refuse(reason)),
        }
    }

    /// Adds the step that checks a pointer's `Alignment` decoration, or that traces a number.
    fn watch_result(&mut self, instruction: &Instruction) {
        let id = instruction.result;
        let Some(value) = self.values.get(&id).cloned() else { return };
        match value.shape.element.map(|scalar| scalar.class) {
            Some(Class::Pointer(space)) if self.checks.alignment && instruction.op != Op::Variable => {
                if let Some(align) = self.alignment(id) {
                    self.emit(Code::Aligned(Pointer { register: value.register, space, align }));
                }
            }
            Some(Class::Bool | Class::Int | Class::Float) if self.is_traced(id) => {
                self.emit(Code::Observe { id, from: value.register, lanes: value.lanes() });
            }
            _ => {}
        }
    }

    fn is_traced(&self, id: Id) -> bool {
        self.traced_ids.is_some_and(|limit| id < limit)
    }

    fn edge(&mut self, labels @ (from, to): (Id, Id), body: &mut Body) -> Decoded<EdgeId> {
        require(body.order.index.contains_key(&from) && body.order.index.contains_key(&to))?;
        Ok(*body.edges.entry(labels).or_insert_with(|| {
            self.program.edges.push(Edge { labels, ..Edge::default() });
            self.program.edges.len() as EdgeId - 1
        }))
    }

    fn terminator(&mut self, last: &Instruction, label: Id, body: &mut Body) -> Decoded {
        let code = match last.op {
            Op::Branch => Code::Jump(self.edge((label, last.word(0)), body)?),
            Op::BranchConditional => Code::Branch {
                condition: self.scalar(last.word(0))?,
                edges: [self.edge((label, last.word(2)), body)?, self.edge((label, last.word(1)), body)?],
            },
            Op::Switch => self.switch(last, label, body)?,
            Op::Return => {
                require(self.shape(body.returns)?.leaves.is_empty())?;
                Code::Return { from: ZERO, lanes: 0 }
            }
            Op::ReturnValue => {
                let value = self.value_of_type(last.word(0), body.returns)?;
                Code::Return { from: value.register, lanes: value.lanes() }
            }
            Op::Unreachable => Code::Unreachable,
            _ => return Err("a block ends without a branch or a return"),
        };
        self.emit(code);
        Ok(())
    }

    fn switch(&mut self, switch: &Instruction, label: Id, body: &mut Body) -> Decoded<Code> {
        let (selector, bits) = (self.scalar(switch.word(0))?, self.operand(switch, 0)?.element()?.bits);
        let literal_words = bits.div_ceil(32) as usize;
        let words: Vec<u32> = switch.words_from(2).collect();
        let mut cases = Vec::new();
        for case in words.chunks_exact(literal_words + 1) {
            let literal = case[..literal_words].iter().rfold(0, |high, &word| high << 32 | u64::from(word));
            cases.push((literal & mask(bits), self.edge((label, case[literal_words]), body)?));
        }
        cases.sort_unstable();
        require(cases.windows(2).all(|pair| pair[0].0 != pair[1].0))?;
        Ok(Code::Switch { selector, default: self.edge((label, switch.word(1)), body)?, cases: cases.into() })
    }

    /// Gives each edge the moves of its target's phis. One that lacks any leads to a refusal.
    fn phis(&mut self, body: &Body) {
        let module = self.module;
        // By label: how many phis the block has, and its refusal.
        let mut wanted: FxHashMap<Id, (usize, Pc)> = FxHashMap::default();
        for block in &body.order.blocks {
            let mut count = 0;
            for position in block.body().filter(|&position| module[position].op == Op::Phi) {
                let Ok(to) = self.value(module[position].result) else { continue };
                for (value, from) in module[position].incoming() {
                    let Some(&edge) = body.edges.get(&(from, block.label)) else { continue };
                    let transfer = self.value(value).and_then(|value| to.move_from(&value));
                    let moves = &mut self.program.edges[edge as usize].moves;
                    // A phi adds one move, even if it names the edge twice.
                    moves.extend(transfer.ok().filter(|_| moves.len() == count));
                }
                count += 1;
                self.site = position as Site;
            }
            if count > 0 {
                wanted.insert(block.label, (count, self.pc()));
                self.emit(Code::Refuse("a phi has no fitting value for the edge that was taken"));
            }
        }
        for ((_, to), &edge) in &body.edges {
            let edge = &mut self.program.edges[edge as usize];
            if let Some(&(_, refusal)) = wanted.get(to).filter(|(count, _)| *count != edge.moves.len()) {
                edge.target = refusal;
            }
        }
    }
}
