//! Types, flattened to lanes.

use std::rc::Rc;

use rspirv::spirv::StorageClass;

use super::{Decoded, Decoder, MALFORMED, TOO_LARGE, require};
use crate::interpreter::lower::is_bfloat;
use crate::interpreter::program::{Leaf, Shape};
use crate::interpreter::value::{Class, Scalar, Space};
use crate::spirv::{Id, Layout, Op, Type};

const MAX_VECTOR_LANES: u32 = 4096;

pub(super) fn space(storage: StorageClass) -> Decoded<Space> {
    match storage {
        StorageClass::Function | StorageClass::Private | StorageClass::Input => Ok(Space::Private),
        StorageClass::Workgroup => Ok(Space::Local),
        StorageClass::UniformConstant => Ok(Space::Constant),
        StorageClass::Generic => Ok(Space::Generic),
        StorageClass::CrossWorkgroup | StorageClass::DeviceOnlyALTERA | StorageClass::HostOnlyALTERA => {
            Ok(Space::Global)
        }
        _ => Err(MALFORMED),
    }
}

impl<'a> Decoder<'a> {
    pub(super) fn layout(&self, id: Id) -> Decoded<&'a Layout> {
        self.module.layout(id).ok_or(MALFORMED)
    }

    pub(super) fn shape(&mut self, id: Id) -> Decoded<Rc<Shape>> {
        if let Some(known) = self.shapes.get(&id) {
            return known.clone();
        }
        let shape = self.flatten(id);
        self.shapes.insert(id, shape.clone());
        shape
    }

    fn flatten(&mut self, id: Id) -> Decoded<Rc<Shape>> {
        let scalar = |class, bits| Ok(Shape::row(Scalar { class, bits }, 1));
        let parts: Vec<(u64, Id)> = match self.module.ty(id) {
            Type::Void => return Ok(Rc::default()),
            Type::Bool => return scalar(Class::Bool, 1),
            Type::Int { bits: bits @ 1..=64 } => return scalar(Class::Int, bits),
            // A second operand names another encoding. A bfloat16 is held as its bits.
            Type::Float { bits: bits @ (16 | 32 | 64) }
                if self.module.def(id).is_some_and(|ty| ty.operands.len() == 1) =>
            {
                return scalar(Class::Float, bits);
            }
            Type::Float { .. } if is_bfloat(self.module, id) => return scalar(Class::Int, 16),
            Type::Pointer { storage, .. } => return scalar(Class::Pointer(space(storage)?), self.program.pointer_bits),
            Type::Vector { element, count: count @ 1..=MAX_VECTOR_LANES } => {
                self.spend(count as usize)?;
                let element = self.shape(element)?;
                require(element.leaves.len() == 1)?;
                return Ok(Shape::row(element.element.ok_or(MALFORMED)?, count));
            }
            Type::Array { element, length: Some(length) } => {
                let stride = self.layout(id).and(self.layout(element))?.size;
                self.spend(usize::try_from(length).map_err(|_| TOO_LARGE)?)?;
                (0..length).map(|index| (index * stride, element)).collect()
            }
            Type::Struct { members } => self.layout(id)?.offsets.iter().copied().zip(members).collect(),
            _ => return Err(MALFORMED),
        };
        let extent = u32::try_from(self.layout(id)?.size).map_err(|_| TOO_LARGE)? as usize;
        let mut shape = Shape { extent, ..Shape::default() };
        let is_struct = self.module.def(id).is_some_and(|ty| ty.op == Op::TypeStruct);
        for (offset, part) in parts {
            let part = self.shape(part)?;
            self.spend(part.leaves.len())?;
            shape.starts.extend(is_struct.then_some(shape.leaves.len() as u32));
            shape.leaves.extend(part.leaves.iter().map(|leaf| Leaf { offset: leaf.offset + offset as usize, ..*leaf }));
        }
        shape.has_gaps = shape.leaves.iter().map(|leaf| leaf.scalar.bytes()).sum::<usize>() < extent;
        Ok(Rc::new(shape))
    }
}
