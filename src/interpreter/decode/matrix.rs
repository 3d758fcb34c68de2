//! Cooperative matrices, and Intel's matrix products and two-dimensional block accesses.

use super::{Decoded, Decoder, MALFORMED, UNKNOWN, Value, require};
use crate::interpreter::lower::is_bfloat;
use crate::interpreter::product::{Element, Elements};
use crate::interpreter::program::{
    Block2d, BlockAction, Code, Collective, Extent, GroupAction, MatrixAccess, MatrixLayout, Part, Product,
};
use crate::interpreter::value::{Class, Scalar};
use crate::spirv::{Id, Instruction, NO_ID, Op, Type};

/// Of `SPV_INTEL_joint_matrix`, which the grammar lacks.
const GET_ELEMENT_COORD: u16 = 6440;
const PREFETCH: u16 = 6449;

/// Several times what any device takes, along each side of a block or a product.
const MAX_SIDE: u64 = 256;

const BLOCK_BASE_ALIGN: u64 = 64;

pub(super) fn is_collective(op: Op) -> bool {
    (Op::CooperativeMatrixLoadKHR..=Op::CooperativeMatrixMulAddKHR).contains(&op)
        || (Op::Subgroup2DBlockLoadINTEL..=Op::SubgroupMatrixMultiplyAccumulateINTEL).contains(&op)
}

impl Decoder<'_> {
    /// If `ty` was a cooperative matrix before it was lowered.
    pub(super) fn extent(&self, ty: Id) -> Option<Extent> {
        let vector = self.module.def(ty).filter(|it| it.op == Op::TypeVector && it.operands.len() == 4)?;
        Some(Extent { rows: vector.word(2), columns: vector.word(3) })
    }

    fn extent_of(&self, value: Id) -> Decoded<Extent> {
        self.extent(self.module.type_of(value)).ok_or(MALFORMED)
    }

    /// Producers take a matrix in memory to be as large as a pointer, so its bytes mean nothing.
    pub(super) fn check_matrix_cast(&self, cast: &Instruction) -> Decoded {
        let to_matrix = |id| self.pointee(id).is_ok_and(|pointee| self.holds_matrix(pointee));
        let is_lifetime = |op| matches!(op, Op::LifetimeStart | Op::LifetimeStop);
        let is_used = || self.module.dependents(cast.result).any(|(_, user)| !is_lifetime(user.op));
        if to_matrix(cast.word(0)) && !to_matrix(cast.result) && is_used() {
            return Err("it does not know how a cooperative matrix lies in memory");
        }
        Ok(())
    }

    fn holds_matrix(&self, ty: Id) -> bool {
        // Only a type that is not cyclic has a layout.
        self.module.layout(ty).is_some()
            && match self.module.ty(ty) {
                Type::Array { element, .. } => self.holds_matrix(element),
                Type::Struct { members } => matches!(members[..], [only] if self.holds_matrix(only)),
                _ => self.extent(ty).is_some(),
            }
    }

    pub(super) fn matrix(&mut self, instruction: &Instruction) -> Decoded {
        let word = |index| instruction.word(index);
        let (action, value) = match instruction.op {
            Op::Nop if instruction.opcode() == PREFETCH => return Ok(()),
            Op::Nop if instruction.opcode() == GET_ELEMENT_COORD => {
                let to = self.value(instruction.result)?.of(Class::Int)?;
                require(to.lanes() == 2)?;
                (GroupAction::Coordinates { extent: self.extent_of(word(0))?, index: self.scalar(word(1))? }, to)
            }
            Op::CooperativeMatrixLengthKHR => {
                // DPC++ names a matrix, and not its type.
                let ty = if self.extent(word(0)).is_some() { word(0) } else { self.module.type_of(word(0)) };
                let (to, length) = (self.value(instruction.result)?.of(Class::Int)?, self.shape(ty)?.leaves.len());
                let length = self.literal(to.element()?, length as u64)?;
                return self.copy(&to, &length);
            }
            Op::CooperativeMatrixLoadKHR => self.matrix_access(instruction, instruction.result, 1)?,
            Op::CooperativeMatrixStoreKHR => self.matrix_access(instruction, word(1), 2)?,
            Op::CooperativeMatrixMulAddKHR => (self.cooperative_product(instruction)?, self.value(instruction.result)?),
            Op::SubgroupMatrixMultiplyAccumulateINTEL => {
                (self.intel_product(instruction)?, self.value(instruction.result)?)
            }
            op if is_collective(op) => self.block_2d(instruction)?,
            _ => return Err(UNKNOWN),
        };
        self.program.uses_sub_groups = true;
        let (to, lanes, scalar) = (value.register, value.lanes(), value.element()?);
        let needs_all = !matches!(action, GroupAction::Coordinates { .. });
        self.emit(Code::Collective(Collective { whole_group: false, needs_all, to, value: to, lanes, scalar, action }));
        Ok(())
    }

    /// The layout is operand `first`, and the stride follows it.
    fn matrix_access(&mut self, instruction: &Instruction, matrix: Id, first: usize) -> Decoded<(GroupAction, Value)> {
        let (value, extent) = (self.value(matrix)?, self.extent_of(matrix)?);
        let (scalar, pointee) = (value.element()?, self.pointee(instruction.word(0))?);
        require(scalar.bits >= 8 && scalar.bits.is_power_of_two())?;
        // The stride counts pointees by the extension and elements for IGC. A pointer to bytes stands for an untyped one.
        if pointee != NO_ID && ![1, scalar.bytes() as u64].contains(&self.layout(pointee)?.size) {
            return Err("drivers disagree on the stride of a matrix whose pointer is of another type");
        }
        let layout = match self.constant(instruction.word(first))? {
            0 => MatrixLayout::RowMajor,
            1 => MatrixLayout::ColumnMajor,
            2 => MatrixLayout::Packed,
            _ => return Err(MALFORMED),
        };
        let pointer = self.aligned(instruction.word(0), scalar.bytes() as u64)?;
        let (stride, writes) = (self.scalar(instruction.word(first + 1))?, matrix != instruction.result);
        Ok((GroupAction::Matrix(Box::new(MatrixAccess { pointer, extent, layout, stride, writes })), value))
    }

    /// What the type of `id` says of its elements.
    fn declared_element(&mut self, id: Id, is_signed: bool) -> Decoded<Element> {
        match self.value(id)?.element()? {
            _ if is_bfloat(self.module, self.module.type_of(id)) => Ok(Element::BFloat),
            Scalar { class: Class::Float, bits } => Ok(Element::Float { bits }),
            Scalar { class: Class::Int, bits } => Ok(Element::Int { bits, is_signed }),
            _ => Err(MALFORMED),
        }
    }

    fn cooperative_product(&mut self, instruction: &Instruction) -> Decoded<GroupAction> {
        let ([a, b, c], result) = ([0, 1, 2].map(|index| instruction.word(index)), instruction.result);
        let has = |bit: u32| instruction.word(3) >> bit & 1 == 1;
        // With the bits of the operand that say: signed, TF32, and bfloat16.
        let mut element = |id, is_signed, is_tf32, is_bfloat| match (has(is_bfloat), is_tf32) {
            (true, _) => Ok(Element::BFloat),
            (_, true) => Ok(Element::Tf32),
            _ => self.declared_element(id, has(is_signed)),
        };
        let elements = Elements {
            a: element(a, 0, has(5), 6)?,
            b: element(b, 1, has(5), 6)?,
            c: element(c, 2, false, 7)?,
            result: element(result, 3, false, 8)?,
            saturates: has(4),
        };
        let (left, extent) = (self.extent_of(a)?, self.extent_of(result)?);
        require(instruction.word(3) >> 9 == 0 && self.extent_of(c)? == extent && left.rows == extent.rows)?;
        require(self.extent_of(b)? == Extent { rows: left.columns, ..extent })?;
        require(self.value(a)?.element()?.bits == elements.a.bits())?;
        require(self.value(b)?.element()?.bits == elements.b.bits())?;
        self.product([a, b, c, result], elements, left.columns, Some(extent))
    }

    fn intel_product(&mut self, instruction: &Instruction) -> Decoded<GroupAction> {
        let ([a, b, c], result) = ([1, 2, 3].map(|index| instruction.word(index)), instruction.result);
        let has = |bit: u32| instruction.word(4) >> bit & 1 == 1;
        // Each bit of the operand for `a` is followed by the same one for `b`.
        let mut factor = |id, side: u32| match [4, 6, 8, 10, 12].map(|bit| has(bit + side)) {
            [true, ..] => Ok(Element::Int { bits: 8, is_signed: has(side) }),
            [_, true, ..] => Ok(Element::Int { bits: 4, is_signed: has(side) }),
            [_, _, true, ..] => Ok(Element::Tf32),
            [.., true, _] => Ok(Element::Float { bits: 16 }),
            [.., true] => Ok(Element::BFloat),
            _ => self.declared_element(id, has(side)),
        };
        let (left, right) = (factor(a, 0)?, factor(b, 1)?);
        let mut sum =
            |id, is_bfloat| if has(is_bfloat) { Ok(Element::BFloat) } else { self.declared_element(id, true) };
        let elements = Elements { a: left, b: right, c: sum(c, 2)?, result: sum(result, 3)?, saturates: false };
        require(instruction.word(4) >> 14 == 0)?;
        let inner = self.side(instruction.word(0))?;
        self.product([a, b, c, result], elements, inner, None)
    }

    fn product(
        &mut self,
        ids: [Id; 4],
        elements: Elements,
        inner: u32,
        extent: Option<Extent>,
    ) -> Decoded<GroupAction> {
        let [a, b, c, result] = ids.map(|id| {
            let value = self.value(id)?;
            Ok::<_, &str>(Part { register: value.register, lanes: value.lanes(), bits: value.element()?.bits })
        });
        let (parts @ [a, b, c], result) = ([a?, b?, c?], result?);
        let is_integer = elements.result.is_integer();
        require([elements.a, elements.b, elements.c].iter().all(|it| it.is_integer() == is_integer))?;
        require(a.bits % elements.a.bits() == 0 && b.bits % elements.b.bits() == 0 && c.lanes == result.lanes)?;
        require(c.bits == elements.c.bits() && result.bits == elements.result.bits())?;
        // The precision is the device's to choose.
        self.program.is_estimated |= !is_integer;
        Ok(GroupAction::Product(Box::new(Product { parts, elements, inner, extent })))
    }

    fn side(&self, id: Id) -> Decoded<u32> {
        let side = self.constant(id)?;
        require((1..=MAX_SIDE).contains(&side)).map(|()| side as u32)
    }

    /// With a register for an element on its way.
    fn block_2d(&mut self, instruction: &Instruction) -> Decoded<(GroupAction, Value)> {
        let word = |index| instruction.word(index);
        // With the operands that point to the region and to the work-item's elements.
        let (action, base, private) = match instruction.op {
            Op::Subgroup2DBlockLoadINTEL => (BlockAction::Load, 4, 9),
            Op::Subgroup2DBlockLoadTransformINTEL => (BlockAction::Transform, 4, 9),
            Op::Subgroup2DBlockLoadTransposeINTEL => (BlockAction::Transpose, 4, 9),
            Op::Subgroup2DBlockPrefetchINTEL => (BlockAction::Prefetch, 4, 4),
            _ => (BlockAction::Store, 5, 4),
        };
        let [element_bytes, columns, rows, count] = [0, 1, 2, 3].map(|index| self.side(word(index)));
        let (element_bytes, extent) = (element_bytes?, Extent { rows: rows?, columns: columns? });
        require(matches!(element_bytes, 1 | 2 | 4 | 8) && extent.columns * element_bytes % 4 == 0)?;
        require(action != BlockAction::Transform || element_bytes < 4)?;
        let [width, height, pitch] = [1, 2, 3].map(|index| self.scalar(word(base + index)));
        let corner = self.value(word(base + 4))?.of(Class::Int)?;
        require(corner.lanes() == 2)?;
        let block = Block2d {
            action,
            element_bytes,
            extent,
            count: count?,
            base: self.aligned(word(base), BLOCK_BASE_ALIGN)?,
            region: [width?, height?, pitch?],
            corner: corner.register,
            corner_bits: corner.element()?.bits,
            private: self.aligned(word(private), element_bytes.into())?,
        };
        let element = self.temporary(Scalar::int(element_bytes * 8), 1)?;
        Ok((GroupAction::Block2d(Box::new(block)), element))
    }
}
