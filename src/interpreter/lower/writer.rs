//! Writes the instructions that take the place of one, and declares what they need.

use rspirv::spirv::{BuiltIn, Decoration, StorageClass};
use rustc_hash::FxHashMap;

use crate::spirv::{Id, Instruction, Module, NO_ID, Op, Operand, Type};

/// Its methods give `None` for an instruction that they cannot rewrite.
pub struct Writer<'a> {
    /// As it was.
    pub module: &'a Module,
    /// Of the instruction that is being replaced, like `result_type`.
    pub result: Id,
    pub result_type: Id,
    globals: Vec<Instruction>,
    code: Vec<Instruction>,
    declared: FxHashMap<(Op, Id, Vec<Operand>), Id>,
    next_id: Id,
}

pub fn ids(ids: &[Id]) -> Vec<Operand> {
    ids.iter().copied().map(Operand::Id).collect()
}

impl<'a> Writer<'a> {
    pub fn new(module: &'a Module, globals: Vec<Instruction>) -> Self {
        let (code, declared, next_id) = (Vec::new(), FxHashMap::default(), module.id_limit());
        Self { module, result: NO_ID, result_type: NO_ID, globals, code, declared, next_id }
    }

    /// Adds what `write` writes, or else `original`.
    pub fn replace(&mut self, original: &Instruction, write: impl FnOnce(&mut Self) -> Option<()>) {
        (self.result, self.result_type) = (original.result, original.result_type);
        let before = self.code.len();
        if write(self).is_none() {
            self.code.truncate(before);
            self.code.push(original.clone());
        }
    }

    pub fn finish(mut self) -> Module {
        self.globals.append(&mut self.code);
        Module::new(self.module.header, self.globals)
    }

    pub fn fresh_id(&mut self) -> Id {
        self.next_id += 1;
        self.next_id - 1
    }

    pub fn add(&mut self, instruction: Instruction) {
        self.code.push(instruction);
    }

    /// Adds a step on the way to the result.
    pub fn step(&mut self, op: Op, ty: Id, operands: &[Id]) -> Id {
        let id = self.fresh_id();
        self.add(Instruction::new(op, ty, id, ids(operands)));
        id
    }

    /// Adds the instruction that has the result.
    pub fn give(&mut self, op: Op, operands: &[Id]) -> Option<()> {
        self.give_operands(op, ids(operands))
    }

    pub fn give_operands(&mut self, op: Op, operands: Vec<Operand>) -> Option<()> {
        self.add(Instruction::new(op, self.result_type, self.result, operands));
        Some(())
    }

    /// Gives a condition as OpenCL C does: true is 1, and -1 in a vector.
    pub fn give_truth(&mut self, op: Op, operands: &[Id]) -> Option<()> {
        let bools = self.like(self.result_type, Op::TypeBool, &[]);
        let truth = self.step(op, bools, operands);
        self.give(if self.module.lanes(self.result_type).1 > 1 { Op::SConvert } else { Op::UConvert }, &[truth])
    }

    pub fn declare(&mut self, op: Op, ty: Id, operands: Vec<Operand>) -> Id {
        let key = (op, ty, operands);
        if let Some(&id) = self.declared.get(&key) {
            return id;
        }
        let id = self.fresh_id();
        self.globals.push(Instruction::new(op, ty, id, key.2.iter().copied()));
        self.declared.insert(key, id);
        id
    }

    pub fn scalar_type(&mut self, op: Op, literals: &[u32]) -> Id {
        self.declare(op, NO_ID, literals.iter().copied().map(Operand::Literal).collect())
    }

    pub fn int_type(&mut self, bits: u32) -> Id {
        self.scalar_type(Op::TypeInt, &[bits, 0])
    }

    pub fn vector_type(&mut self, element: Id, lanes: u32) -> Id {
        if lanes == 1 {
            return element;
        }
        self.declare(Op::TypeVector, NO_ID, vec![Operand::Id(element), Operand::Literal(lanes)])
    }

    /// A type with the lanes of `ty`, and this element.
    pub fn like(&mut self, ty: Id, op: Op, literals: &[u32]) -> Id {
        let element = self.scalar_type(op, literals);
        match self.module.def(ty).filter(|matrix| matrix.op == Op::TypeCooperativeMatrixKHR) {
            Some(_) => {
                let sized = self.module.position(ty).and_then(|position| self.globals.get(position));
                let rest = sized.into_iter().flat_map(|sized| sized.words_from(1)).map(Operand::Literal);
                self.declare(Op::TypeVector, NO_ID, [Operand::Id(element)].into_iter().chain(rest).collect())
            }
            None => self.vector_type(element, self.module.lanes(ty).1),
        }
    }

    /// A constant of 32 bits.
    pub fn number(&mut self, value: u32) -> Id {
        let ty = self.int_type(32);
        self.declare(Op::Constant, ty, vec![Operand::Literal(value)])
    }

    /// The value of a constant of the module.
    pub fn constant(&self, id: Id) -> Option<u32> {
        self.module.constant_bits(id).map(|bits| bits as u32)
    }

    /// The type of the value `id`, or of its lanes.
    pub fn element(&self, id: Id) -> Type {
        self.module.ty(self.module.lanes(self.module.type_of(id)).0)
    }

    pub fn is_float(&self, id: Id) -> bool {
        matches!(self.element(id), Type::Float { .. })
    }

    /// Whether each lane of the integer or bool `id` is not 0.
    pub fn condition(&mut self, id: Id) -> Id {
        let ty = self.module.type_of(id);
        let bool = self.like(ty, Op::TypeBool, &[]);
        let zero = self.declare(Op::ConstantNull, ty, Vec::new());
        self.step(Op::INotEqual, bool, &[id, zero])
    }

    pub fn decorate(&mut self, id: Id, decoration: Decoration, parameters: impl IntoIterator<Item = u32>) {
        let literals = [decoration as u32].into_iter().chain(parameters).map(Operand::Literal);
        self.globals.push(Instruction::new(Op::Decorate, NO_ID, NO_ID, [Operand::Id(id)].into_iter().chain(literals)));
    }

    /// Gives a built-in, or its component along the axis that is the one argument.
    pub fn give_built_in(&mut self, which: BuiltIn, arguments: &[Id]) -> Option<()> {
        let held = match arguments {
            [] => self.result_type,
            [_] => self.vector_type(self.result_type, 3),
            _ => return None,
        };
        let input = Operand::Literal(StorageClass::Input as u32);
        // The last operand gives each built-in a pointer type, and so a variable, of its own.
        let pointer =
            self.declare(Op::TypePointer, NO_ID, vec![input, Operand::Id(held), Operand::Literal(which as u32)]);
        let variable = self.declare(Op::Variable, pointer, vec![input]);
        self.decorate(variable, Decoration::BuiltIn, [which as u32]);
        let &[axis] = arguments else { return self.give(Op::Load, &[variable]) };
        let all = self.step(Op::Load, held, &[variable]);
        let along = self.step(Op::VectorExtractDynamic, self.result_type, &[all, axis]);

        // Along any further axis, sizes are 1 and ids are 0.
        use BuiltIn::{EnqueuedWorkgroupSize, GlobalSize, NumWorkgroups, WorkgroupSize};
        let is_size = matches!(which, GlobalSize | WorkgroupSize | EnqueuedWorkgroupSize | NumWorkgroups);
        let beyond = self.declare(Op::Constant, self.result_type, vec![Operand::Literal(is_size.into())]);
        let axes = self.declare(Op::Constant, self.module.type_of(axis), vec![Operand::Literal(3)]);
        let bool = self.scalar_type(Op::TypeBool, &[]);
        let exists = self.step(Op::ULessThan, bool, &[axis, axes]);
        self.give(Op::Select, &[exists, along, beyond])
    }
}
