//! Functions, blocks and phis. Each LLVM block becomes exactly one SPIR-V block.

use anyhow::{Context, Result, ensure};
use rustc_hash::{FxHashMap, FxHashSet};

use super::builder::{Lane, ids};
use super::calls::PRINTF_BUFFER;
use super::operands::Unlifted;
use super::{Lifter, Value};
use crate::igc::llvm::{Block, Cursor, Function, Parameter, Type};
use crate::spirv::{Id, Instruction, NO_ID, Op, Operand};

type Labels<'f> = FxHashMap<&'f str, Id>;

#[derive(Default)]
struct LiftedBlock<'a> {
    label: Id,
    /// Each phi's result, and the text of its incoming values.
    phis: Vec<(Value, Cursor<'a>)>,
    code: Vec<Instruction>,
    /// `None` if the block could not be lifted. A run that reaches it stops there.
    terminator: Option<Instruction>,
}

impl<'a> Lifter<'a> {
    pub fn call_function(&mut self, symbol: &'a str, returns: Type, arguments: &[Value]) -> Result<Value> {
        let callee = match self.functions.get(symbol) {
            Some(&known) => known,
            None => {
                let (function, id) = (self.ir.function(symbol)?, self.out.fresh());
                self.pending.push((id, function));
                *self.functions.entry(symbol).or_insert(id)
            }
        };
        let (ty, scratch) = (self.return_type(&returns)?, self.out.scratch());
        let operands = [Operand::Id(callee)].into_iter().chain(ids(scratch.as_slice()));
        let operands = operands.chain(arguments.iter().flat_map(|value| ids(&value.lanes)));
        let result = self.out.emit(Op::FunctionCall, ty, operands);
        let scalars = self.ir.lanes(&returns)?.into_iter().map(|(_, scalar)| scalar);
        Ok(Value { lanes: self.out.unpack(result, scalars)?, ty: returns })
    }

    /// A function returns a struct of its result's lanes.
    fn return_type(&mut self, ty: &Type) -> Result<Id> {
        let members = self.ir.lanes(ty)?.into_iter().map(|(_, scalar)| self.out.type_id(scalar).map(Operand::Id));
        let members = members.collect::<Result<Vec<_>>>()?;
        Ok(self.out.declare(if members.is_empty() { Op::TypeVoid } else { Op::TypeStruct }, NO_ID, members))
    }

    pub fn parameter(&mut self, ty: Id) -> Instruction {
        Instruction::new(Op::FunctionParameter, ty, self.out.fresh(), [])
    }

    /// Writes a function other than the kernel. It has a parameter for the scratch space, if there is one, and for each
    /// lane of its own.
    pub fn subroutine(&mut self, id: Id, function: &Function<'a>) -> Result<()> {
        let mut parameters = Vec::new();
        if let Some(mut spaces) = self.out.spaces.take() {
            spaces.surfaces.clear();
            if let Some(scratch) = &mut spaces.scratch {
                let parameter = self.out.type_id(scratch.ty).map(|ty| self.parameter(ty))?;
                scratch.id = parameter.result;
                parameters.push(parameter);
            }
            self.out.spaces = Some(spaces);
        }
        for Parameter { name, ty, by_value } in &function.parameters {
            let mut lanes = Vec::new();
            for (_, scalar) in self.ir.lanes(ty)? {
                let type_id = self.out.type_id(scalar)?;
                let parameter = self.parameter(type_id);
                lanes.push(Lane { id: parameter.result, ty: scalar });
                parameters.push(parameter);
            }
            if *name == PRINTF_BUFFER {
                self.printf_buffers.extend(lanes.iter().map(|lane| lane.id));
            }
            if let (Some(pointee), [pointer]) = (by_value, lanes.as_mut_slice()) {
                let size = self.ir.size(pointee);
                let (copy, size) = (self.out.private_memory(size, self.ir.align(pointee))?, self.out.int(64, size)?);
                self.out.copy(copy, *pointer, size)?;
                *pointer = self.out.cast("addrspacecast", copy, pointer.ty, None)?;
            }
            self.values.insert(name, Value { ty: ty.clone(), lanes });
        }
        self.body(id, function, parameters)
    }

    /// Writes the function. The code that is already in the builder runs first.
    pub fn body(&mut self, id: Id, function: &Function<'a>, parameters: Vec<Instruction>) -> Result<()> {
        let prologue = std::mem::take(&mut self.out.code);
        let order = reverse_post_order(&function.blocks).context("a jump to a missing block")?;
        let labels: Labels = order.iter().map(|block| (block.label.as_str(), self.out.fresh())).collect();
        let mut blocks: Vec<_> =
            order.iter().enumerate().map(|(index, block)| self.block(block, index == 0, &labels)).collect();
        let phis = self.phis(&mut blocks, &order)?;

        let returns = self.return_type(&function.returns)?;
        let types = [returns].into_iter().chain(parameters.iter().map(|parameter| parameter.result_type));
        let signature = self.out.declare(Op::TypeFunction, NO_ID, types.map(Operand::Id));
        let bare = |op, result| Instruction::new(op, NO_ID, result, []);
        let all = &mut self.out.functions;
        all.push(Instruction::new(Op::Function, returns, id, [Operand::Literal(0), Operand::Id(signature)]));
        all.extend(parameters);
        let mut opening = self.out.variables.drain(..).chain(prologue);
        for (block, phis) in blocks.into_iter().zip(phis) {
            all.push(bare(Op::Label, block.label));
            all.extend(opening.by_ref().chain(phis).chain(block.code));
            all.push(block.terminator.unwrap_or(bare(Op::Unreachable, NO_ID)));
        }
        all.push(bare(Op::FunctionEnd, NO_ID));
        self.values.clear();
        self.frame = None;
        self.unknown_parameters.clear();
        Ok(())
    }

    fn block(&mut self, block: &Block<'a>, is_entry: bool, labels: &Labels) -> LiftedBlock<'a> {
        let mut lifted = LiftedBlock { label: labels[block.label.as_str()], ..LiftedBlock::default() };
        for line in &block.instructions {
            if let Err(error) = self.instruction(Cursor::new(line), is_entry, labels, &mut lifted) {
                if !error.is::<Unlifted>() {
                    self.gaps.insert(format!("{error:#}"));
                }
                break;
            }
        }
        lifted.code = std::mem::take(&mut self.out.code);
        lifted
    }

    fn instruction(
        &mut self,
        mut cursor: Cursor<'a>,
        is_entry: bool,
        labels: &Labels,
        block: &mut LiftedBlock<'a>,
    ) -> Result<()> {
        let result = if cursor.peek().starts_with('%') { cursor.take() } else { "" };
        cursor.eat("=");
        if matches!(cursor.peek(), "tail" | "musttail" | "notail") {
            cursor.take();
        }
        let value = match cursor.take() {
            name @ ("br" | "switch" | "ret" | "unreachable") => {
                let (op, operands) = self.terminator(name, &mut cursor, labels)?;
                block.terminator = Some(Instruction::new(op, NO_ID, NO_ID, operands));
                return Ok(());
            }
            "phi" => {
                cursor.words();
                let ty = self.ir.ty(&mut cursor)?;
                let lanes = self.fill(&ty, |out, ty| out.type_id(ty).map(|_| Lane { id: out.fresh(), ty }))?;
                block.phis.push((Value { ty: ty.clone(), lanes: lanes.clone() }, cursor));
                Value { ty, lanes }
            }
            name => {
                ensure!(is_entry || name != "alloca", "an alloca outside the entry block");
                self.expression(name, &mut cursor)?
            }
        };
        self.values.insert(result, value);
        Ok(())
    }

    fn terminator(&mut self, name: &str, cursor: &mut Cursor<'a>, labels: &Labels) -> Result<(Op, Vec<Operand>)> {
        let label = |cursor: &mut Cursor| {
            cursor.eat(",");
            cursor.expect("label")?;
            labels.get(cursor.take()).map(|&id| Operand::Id(id)).context("a jump to a missing block")
        };
        Ok(match name {
            "unreachable" => (Op::Unreachable, Vec::new()),
            "ret" if cursor.eat("void") => (Op::Return, Vec::new()),
            "ret" => {
                let value = self.typed_operand(cursor)?;
                ensure!(!value.lanes.is_empty(), "a returned struct with no members");
                let ty = self.return_type(&value.ty)?;
                (Op::ReturnValue, vec![Operand::Id(self.out.emit(Op::CompositeConstruct, ty, ids(&value.lanes)))])
            }
            "br" if cursor.peek() == "label" => (Op::Branch, vec![label(cursor)?]),
            "br" => {
                let condition = self.typed_operand(cursor)?.lane()?;
                (Op::BranchConditional, vec![Operand::Id(condition.id), label(cursor)?, label(cursor)?])
            }
            _ => {
                let selector = self.typed_operand(cursor)?.lane()?;
                let mut operands = vec![Operand::Id(self.out.resize(selector, 64, false)?.id), label(cursor)?];
                cursor.expect("[")?;
                while !cursor.peek().is_empty() {
                    let case = self.constant_operand(cursor)?;
                    operands.extend([
                        Operand::Literal(case as u32),
                        Operand::Literal((case >> 32) as u32),
                        label(cursor)?,
                    ]);
                }
                (Op::Switch, operands)
            }
        })
    }

    /// The phis of each block. A constant expression among their values is computed in its predecessor.
    fn phis(&mut self, blocks: &mut [LiftedBlock<'a>], order: &[&Block]) -> Result<Vec<Vec<Instruction>>> {
        let places: FxHashMap<&str, usize> = order.iter().map(|block| block.label.as_str()).zip(0..).collect();
        let mut all = vec![Vec::new(); blocks.len()];
        for (index, phis) in all.iter_mut().enumerate() {
            for (result, mut cursor) in std::mem::take(&mut blocks[index].phis) {
                let mut incoming = vec![Vec::new(); result.lanes.len()];
                let mut seen = FxHashSet::default();
                while cursor.eat("[") {
                    // A value that was not lifted comes only by an edge that no run takes.
                    let value = self.operand(&mut cursor, result.ty.clone()).or_else(|error| {
                        error.downcast::<Unlifted>()?;
                        self.operand(&mut Cursor::new("undef"), result.ty.clone())
                    })?;
                    let code = std::mem::take(&mut self.out.code);
                    cursor.expect(",")?;
                    let from = places.get(cursor.take()).filter(|&&from| blocks[from].terminator.is_some());
                    if let Some(&from) = from.filter(|&&from| seen.insert(from)) {
                        blocks[from].code.extend(code);
                        for (pairs, lane) in incoming.iter_mut().zip(value.lanes) {
                            pairs.extend([lane.id, blocks[from].label].map(Operand::Id));
                        }
                    }
                    cursor.expect("]")?;
                    cursor.eat(",");
                }
                for (lane, pairs) in result.lanes.into_iter().zip(incoming) {
                    phis.push(Instruction::new(Op::Phi, self.out.type_id(lane.ty)?, lane.id, pairs));
                }
            }
        }
        Ok(all)
    }
}

/// The reachable blocks, each after those that dominate it.
fn reverse_post_order<'f, 'a>(blocks: &'f [Block<'a>]) -> Option<Vec<&'f Block<'a>>> {
    let by_label: FxHashMap<&str, &Block> = blocks.iter().map(|block| (block.label.as_str(), block)).collect();
    let entry = blocks.first()?;
    let mut seen = FxHashSet::default();
    let mut path = vec![(entry, entry.successors())];
    let mut order = Vec::new();
    while let Some((block, successors)) = path.last_mut() {
        if let Some(label) = successors.find(|&label| seen.insert(label)) {
            let next = *by_label.get(label)?;
            path.push((next, next.successors()));
        } else {
            order.push(*block);
            path.pop();
        }
    }
    order.reverse();
    Some(order)
}
