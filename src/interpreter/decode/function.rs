//! Functions: parameters, calls, blocks and the edges between them.

use rspirv::spirv::{Decoration, FunctionControl, FunctionParameterAttribute as Attribute};
use rustc_hash::FxHashMap;

use super::flow::Flow;
use super::{Decoded, Decoder, MALFORMED, Value, group, require};
use crate::interpreter::program::{Code, Edge, Function, Loop, Pc, Pointer, Promise, ZERO};
use crate::interpreter::value::{Cause, Class, Lane, Scalar, Site, mask};
use crate::spirv::{self, Id, Instruction, NO_ID, Op};

/// The edges of the function being decoded, by their labels.
type Edges = FxHashMap<(Id, Id), u32>;

/// No module has an id this large. Set in a by-value parameter's id, it names the caller's pointer.
const INCOMING: Id = 1 << 31;

impl Decoder<'_> {
    pub(super) fn function_index(&mut self, id: Id) -> u32 {
        *self.function_indices.entry(id).or_insert_with(|| {
            self.functions.push(id);
            self.functions.len() as u32 - 1
        })
    }

    pub(super) fn has_attribute(&self, parameter: Id, attribute: Attribute) -> bool {
        self.module.decorations(parameter, Decoration::FuncParamAttr).any(|found| found.word(2) == attribute as u32)
    }

    /// Where the caller puts an argument.
    pub(super) fn incoming(&mut self, parameter: Id) -> Decoded<Value> {
        let value = self.value(parameter)?;
        if !self.has_attribute(parameter, Attribute::ByVal) || self.pointee(parameter).unwrap_or(NO_ID) == NO_ID {
            return Ok(value);
        }
        if !self.values.contains_key(&(parameter | INCOMING)) {
            let pointer = self.allocate(value.shape, Lane::undefined(Cause::Unmodelled, self.site))?;
            self.values.insert(parameter | INCOMING, pointer);
        }
        self.value(parameter | INCOMING)
    }

    pub(super) fn call(&mut self, call: &Instruction) -> Decoded {
        let callee = self.module.function(call.word(0)).ok_or(MALFORMED)?;
        if callee.blocks.is_empty() {
            return Err("the module has no body for the function that is called");
        }
        require(callee.parameters.len() + 1 == call.operands.len())?;
        let mut arguments = Vec::new();
        for (&position, argument) in callee.parameters.iter().zip(call.words_from(1)) {
            arguments.push(self.incoming(self.module[position].result)?.move_from(&self.value(argument)?)?);
        }
        let to = self.value(call.result)?;
        require(to.shape.leaves == self.shape(self.module.type_of(callee.id))?.leaves)?;
        let function = self.function_index(callee.id);
        self.emit(Code::Call { function, arguments: arguments.into(), to: to.register });
        Ok(())
    }

    /// Decodes the instruction at `position` with `decode`, or leaves a refusal in its place.
    fn attempt(&mut self, position: usize, decode: impl FnOnce(&mut Self, &Instruction) -> Decoded) {
        let instruction = &self.module[position];
        self.site = position as Site;
        match decode(self, instruction) {
            Ok(()) => self.check_result(instruction),
            Err(reason) => self.emit(Code::Refuse(reason)),
        }
    }

    fn check_result(&mut self, instruction: &Instruction) {
        let id = instruction.result;
        let Some(value) = self.values.get(&id).cloned() else { return };
        match value.shape.element.map(|scalar| scalar.class) {
            Some(Class::Pointer(space)) if !self.lowered && instruction.op != Op::Variable => {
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

    pub(super) fn function(&mut self, index: u32) {
        let module = self.module;
        self.program.functions.push(Function { entry: self.pc(), ..Function::default() });
        let Some(function) = module.function(self.functions[index as usize]).filter(|found| !found.blocks.is_empty())
        else {
            return self.emit(Code::Refuse("the kernel has no body"));
        };
        // Some producers swap these two, so only what both promise is checked.
        let control = FunctionControl::from_bits_truncate(module[function.span.start].word(0));
        self.program.functions[index as usize].writes_nothing =
            control.intersects(FunctionControl::PURE | FunctionControl::CONST) && !self.lowered;
        for &position in &function.parameters {
            self.attempt(position, |this, parameter| this.parameter(parameter.result, index));
        }

        let mut flow = Flow::new(module, function);
        if self.has_collectives {
            let meets = |op| op == Op::FunctionCall || group::is_collective(op);
            flow.find_loops(module, |block| block.body().any(|position| meets(module[position].op)));
        }
        let (mut edges, mut starts) = (Edges::default(), Vec::new());
        let mut loops = vec![0; flow.blocks.len()];
        for (number, block) in flow.blocks.iter().enumerate() {
            starts.push(self.pc());
            if flow.header[number] == Some(number) {
                let counter = self.program.registers.len() as u32;
                self.program.registers.push(Lane::known(0));
                self.program.loops.push(Loop {
                    header: self.pc(),
                    counter,
                    parent: flow.outer[number].map_or(0, |outer| loops[outer]),
                });
                loops[number] = self.program.loops.len() as u32;
            }
            self.in_loop = flow.header[number].map_or(0, |header| loops[header]);
            if self.is_traced(block.label) {
                self.emit(Code::Visit(block.label));
            }
            for position in block.body() {
                self.attempt(position, |this, instruction| match instruction.op {
                    Op::Phi => this.value(instruction.result).map(drop),
                    _ => this.instruction(instruction),
                });
            }
            self.attempt(block.terminator, |this, last| {
                this.terminator(last, function, block.label, &flow, &mut edges)
            });
        }
        self.in_loop = 0;
        for (&(from, to), &edge) in &edges {
            let (from, to) = (flow.index[&from], flow.index[&to]);
            let counter = loops[to].checked_sub(1).map(|index| self.program.loops[index as usize].counter);
            let edge = &mut self.program.edges[edge as usize];
            edge.target = starts[to];
            edge.counter = counter.filter(|_| from < to || flow.counts(from, to)).map(|counter| (counter, from >= to));
        }
        self.phis(&flow, &edges);
    }

    fn parameter(&mut self, id: Id, function: u32) -> Decoded {
        // A parameter of an unknown type matters only where it is used.
        let Ok(incoming) = self.incoming(id) else { return Ok(()) };
        let Ok(pointer) = self.pointer(id) else { return Ok(()) };
        if incoming.register != pointer.register {
            let held = self.pointee(id)?;
            let size = self.literal(Scalar::int(64), self.layout(held)?.size)?.register;
            let object = self.private_copy(id, held, false)?;
            self.program.objects[object as usize].read_only = false;
            self.emit(Code::CopyMemory { to: pointer, from: Pointer { register: incoming.register, ..pointer }, size });
            return Ok(());
        }
        let [no_write, no_read, no_alias, no_capture] =
            [Attribute::NoWrite, Attribute::NoReadWrite, Attribute::NoAlias, Attribute::NoCapture]
                .map(|claim| self.has_attribute(id, claim));
        let no_alias = no_alias || self.decoration(id, Decoration::Restrict).is_some();
        // The kernel's own arguments never alias, and are read-only objects if it promises not to write them.
        if (no_write || no_read || no_alias || no_capture) && function != 0 && !self.lowered {
            let promise =
                Promise { parameter: pointer.register, site: self.site, no_write, no_read, no_alias, no_capture };
            self.program.functions[function as usize].promises.push(promise);
        }
        Ok(())
    }

    fn terminator(
        &mut self,
        last: &Instruction,
        function: &spirv::Function,
        label: Id,
        flow: &Flow,
        edges: &mut Edges,
    ) -> Decoded {
        let mut edge = |this: &mut Self, target: Id| -> Decoded<u32> {
            require(flow.index.contains_key(&target) && flow.index.contains_key(&label))?;
            Ok(*edges.entry((label, target)).or_insert_with(|| {
                this.program.edges.push(Edge { labels: (label, target), ..Edge::default() });
                this.program.edges.len() as u32 - 1
            }))
        };
        let code = match last.op {
            Op::Branch => Code::Jump(edge(self, last.word(0))?),
            Op::BranchConditional => Code::Branch {
                condition: self.scalar(last.word(0))?,
                edges: [edge(self, last.word(2))?, edge(self, last.word(1))?],
            },
            Op::Switch => {
                let (selector, bits) = (self.scalar(last.word(0))?, self.operand(last, 0)?.element()?.bits);
                let words: Vec<u32> = last.words_from(2).collect();
                let mut cases = Vec::new();
                for case in words.chunks_exact(if bits > 32 { 3 } else { 2 }) {
                    let literal = (u64::from(case[0]) | u64::from(case[1]) << 32) & mask(bits);
                    cases.push((literal, edge(self, case[case.len() - 1])?));
                }
                cases.sort_unstable();
                require(cases.windows(2).all(|pair| pair[0].0 != pair[1].0))?;
                Code::Switch { selector, default: edge(self, last.word(1))?, cases: cases.into() }
            }
            Op::Return => {
                require(self.shape(self.module.type_of(function.id))?.leaves.is_empty())?;
                Code::Return { from: ZERO, lanes: 0 }
            }
            Op::ReturnValue => {
                let value = self.operand(last, 0)?;
                require(value.shape.leaves == self.shape(self.module.type_of(function.id))?.leaves)?;
                Code::Return { from: value.register, lanes: value.lanes() }
            }
            Op::Unreachable => Code::Unreachable,
            _ => return Err("a block ends without a branch or a return"),
        };
        self.emit(code);
        Ok(())
    }

    /// Gives each edge the moves of its target's phis. One that lacks any leads to a refusal.
    fn phis(&mut self, flow: &Flow, edges: &Edges) {
        let module = self.module;
        let mut wanted: FxHashMap<Id, (usize, Pc)> = FxHashMap::default();
        for block in &flow.blocks {
            let mut count = 0;
            for position in block.body().filter(|&position| module[position].op == Op::Phi) {
                let Ok(to) = self.value(module[position].result) else { continue };
                for (value, from) in module[position].incoming() {
                    let Some(&edge) = edges.get(&(from, block.label)) else { continue };
                    let transfer = self.value(value).and_then(|value| to.move_from(&value));
                    let moves = &mut self.program.edges[edge as usize].moves;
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
        for &edge in edges.values() {
            let edge = &mut self.program.edges[edge as usize];
            if let Some(&(_, refusal)) = wanted.get(&edge.labels.1).filter(|(count, _)| *count != edge.moves.len()) {
                edge.target = refusal;
            }
        }
    }
}
