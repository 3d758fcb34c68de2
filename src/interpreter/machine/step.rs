//! Runs one work-item until it ends or has to wait for others.

use super::Machine;
use super::item::{Frame, Item, State};
use crate::interpreter::fault::{Kind, Ran};
use crate::interpreter::program::{Code, Count, EdgeId, LANES_PER_STEP, Move};
use crate::interpreter::value::{Lane, Register};
use crate::launch::Observed;
use crate::spirv::Id;

#[inline(always)]
fn transfer(registers: &mut [Lane], Move { to, from, lanes }: Move) {
    match lanes {
        1 => registers[to as usize] = registers[from as usize],
        _ => registers.copy_within(from as usize..(from + lanes) as usize, to as usize),
    }
}

impl Machine<'_> {
    pub(super) fn resume(&mut self, item: &mut Item) -> Ran {
        let state = self.steps_until_pause(item).map_err(|fault| fault.and(&self.whereabouts(self.site, item.number)));
        self.steps.per_item = self.steps.per_item.max(item.steps);
        item.state = state?;
        Ok(())
    }

    fn steps_until_pause(&mut self, item: &mut Item) -> Ran<State> {
        let steps = self.program.steps.as_slice();
        loop {
            let step = &steps[item.pc as usize];
            self.site = step.site;
            self.charge(item, step.cost as u64)?;
            item.pc += 1;
            match &step.code {
                Code::Map(map) => self.arithmetic.map(map, &mut item.registers, step.site)?,
                Code::Move(one) => transfer(&mut item.registers, *one),
                Code::Gather { to, from } => {
                    for (to, from) in (*to as usize..).zip(from) {
                        item.registers[to] = item.registers[*from as usize];
                    }
                }
                Code::Vector(vector) => self.arithmetic.vector(vector, &mut item.registers, step.site),
                Code::Variable { to, object } => self.variable(item, *to, *object)?,
                Code::Lifetime { pointer, starts } => self.lifetime(item, pointer, *starts)?,
                Code::Aligned(pointer) => self.claimed_alignment(item, pointer)?,
                Code::Chain(chain) => item.registers[chain.to as usize] = self.chain(item, chain),
                Code::Cast { to, from, lanes, cast } => {
                    for lane in 0..*lanes {
                        item.registers[(to + lane) as usize] = self.cast(item, from + lane, *cast);
                    }
                }
                Code::Load { to, pointer, shape } => {
                    self.load(item, *to, (item.registers[pointer.register as usize], pointer), shape)?
                }
                Code::Store { from, pointer, shape } => {
                    self.store(item, *from, (item.registers[pointer.register as usize], pointer), shape)?
                }
                Code::Initialise { from, object, shape } => self.initialise(item, *from, *object, shape),
                Code::CopyMemory { to, from, size } => self.copy_memory(item, to, from, *size)?,
                Code::Atomic(atomic) => {
                    if self.atomic(item, atomic)? {
                        return Ok(State::Yielded);
                    }
                }
                Code::Image(step) => self.image(item, step)?,
                Code::Guard(condition) => item.pc += u32::from(self.fixed(item, *condition, "a predicate")? == 0),
                Code::Fence { scope, semantics } => self.fence(item, *scope, *semantics)?,
                Code::Collective(_) => {
                    item.pc -= 1;
                    return Ok(State::Waiting);
                }
                Code::Assume(condition) => {
                    if self.fixed(item, *condition, "an assumption")? == 0 {
                        return Err(Kind::BrokenPromise.because("an assumption is false"));
                    }
                }
                Code::Jump(edge) => self.jump(item, *edge)?,
                Code::Branch { condition, edges } => {
                    self.jump(item, edges[(self.fixed(item, *condition, "a branch")? != 0) as usize])?
                }
                Code::Switch { selector, default, cases } => {
                    let selector = self.fixed(item, *selector, "a branch")?;
                    let found = cases.binary_search_by_key(&selector, |&(literal, _)| literal);
                    self.jump(item, found.map_or(*default, |index| cases[index].1))?;
                }
                Code::Call { function, arguments, to } => {
                    self.charge(item, (item.frames.len() / LANES_PER_STEP) as u64)?;
                    if item.frames.iter().any(|frame| frame.function == *function) {
                        return Err(Kind::Recursion.because("a function is called while it runs"));
                    }
                    arguments.iter().for_each(|argument| transfer(&mut item.registers, *argument));
                    self.enter(item, *function, *to);
                }
                Code::Return { from, lanes } => {
                    if self.leave(item, *from, *lanes)? {
                        return Ok(State::Waiting);
                    }
                }
                Code::Unreachable => return Err(Kind::Unreachable.because("execution arrives")),
                Code::Refuse(reason) => return Err(Kind::CannotTell.because(*reason)),
                Code::Visit(label) => {
                    if let Some(trace) = &mut self.trace {
                        trace.blocks.insert(*label);
                    }
                }
                Code::Observe { id, from, lanes } => self.observe(*id, item.row(*from, *lanes)),
            }
        }
    }

    fn jump(&mut self, item: &mut Item, edge: EdgeId) -> Ran {
        let edge = &self.program.edges[edge as usize];
        item.pc = edge.target;
        match edge.counter {
            Some(Count::Reset(counter)) => item.registers[counter as usize].bits = 0,
            Some(Count::Advance(counter)) => item.registers[counter as usize].bits += 1,
            None => {}
        }
        if let Some(trace) = &mut self.trace {
            trace.edges.insert(edge.labels);
        }
        if edge.moves.is_empty() {
            return Ok(());
        }
        self.scratch.clear();
        edge.moves.iter().for_each(|one| self.scratch.extend_from_slice(item.row(one.from, one.lanes)));
        let mut rest = self.scratch.as_slice();
        for one in &edge.moves {
            let lanes;
            (lanes, rest) = rest.split_at(one.lanes as usize);
            item.registers[one.to as usize..][..lanes.len()].copy_from_slice(lanes);
        }
        self.charge(item, (edge.moves.len() + self.scratch.len() / LANES_PER_STEP) as u64)
    }

    /// The work-item's `pc` is just past the call.
    pub(super) fn enter(&mut self, item: &mut Item, index: u32, result: Register) {
        let function = &self.program.functions[index as usize];
        let inherited = item.frames.last().and_then(|frame| frame.writes_nothing);
        let writes_nothing = function.writes_nothing.then_some(item.frames.len()).or(inherited);
        item.frames.push(Frame {
            function: index,
            pc: item.pc.wrapping_sub(1),
            result,
            promises: item.promises.len(),
            writes_nothing,
        });
        item.make_promises(&function.promises);
        item.pc = function.entry;
    }

    /// Whether that ends the work-item.
    fn leave(&mut self, item: &mut Item, from: Register, lanes: u32) -> Ran<bool> {
        let Some(frame) = item.frames.pop() else { return Ok(true) };
        let variables = &self.program.functions[frame.function as usize].variables;
        variables.iter().for_each(|&variable| item.live[variable as usize] = false);
        self.charge(item, (variables.len() / LANES_PER_STEP) as u64)?;
        if item.frames.is_empty() {
            return Ok(true);
        }
        transfer(&mut item.registers, Move { to: frame.result, from, lanes });
        self.end_promises(item, &frame, lanes)?;
        item.pc = frame.pc + 1;
        Ok(false)
    }

    fn observe(&mut self, id: Id, lanes: &[Lane]) {
        let Some(trace) = self.trace.as_mut().filter(|_| lanes.iter().all(|lane| lane.unknown == 0)) else { return };
        let bits = || lanes.iter().map(|lane| lane.bits);
        let observed = trace.values.entry(id).or_insert_with(|| Observed { first: bits().collect(), varied: false });
        observed.varied = observed.varied || !bits().eq(observed.first.iter().copied());
    }
}
