//! Imports that read and write a region of a vector, which is how ESIMD selects and merges elements.

use super::writer::{Writer, ids};
use crate::spirv::{Id, Op, Operand};

/// The decoder refuses a longer vector.
const MAX_LANES: u32 = 4096;

impl Writer<'_> {
    /// `name` is what follows `llvm.genx.`.
    pub(super) fn region_import(&mut self, name: &str, arguments: &[Id]) -> Option<()> {
        match arguments {
            [whole, region @ .., _] if name.starts_with("rdregion") => {
                let indices = self.region(*whole, self.result_type, region)?;
                self.give_shuffle([*whole; 2], indices)
            }
            &[whole, new, ref region @ .., _, mask] if name.starts_with("wrregion") => {
                let (ty, lanes) = (self.module.type_of(new), self.module.lanes(self.result_type).1);
                let indices = self.region(whole, ty, region)?;
                let mut chosen: Vec<u32> = (0..Some(lanes).filter(|lanes| *lanes <= MAX_LANES)?).collect();
                for (index, &place) in (lanes..).zip(&indices) {
                    *chosen.get_mut(place as usize)? = index;
                }
                let old = self.aside(ty, |this| this.give_shuffle([whole; 2], indices))?;
                let merged = self.step(Op::Select, ty, &[mask, new, old]);
                self.give_shuffle([whole, merged], chosen)
            }
            _ => None,
        }
    }

    /// Where each lane of a part of type `ty` lies in `whole`. Only a region that is constant can be told.
    fn region(&self, whole: Id, ty: Id, operands: &[Id]) -> Option<Vec<u32>> {
        let &[row_stride, width, stride, start] = operands else { return None };
        let [row_stride, width, stride, start] = [row_stride, width, stride, start].map(|id| self.constant(id));
        let (element, lanes) = self.module.lanes(self.module.type_of(whole));
        let first = start?.checked_div(self.module.layout(element)?.size as u32)?;
        let index = |lane: u32| {
            let (row, column) = (lane.checked_div(width?)?, lane % width?);
            row.checked_mul(row_stride?)?.checked_add(column.checked_mul(stride?)?)?.checked_add(first)
        };
        (0..self.module.lanes(ty).1.min(MAX_LANES)).map(|lane| index(lane).filter(|&index| index < lanes)).collect()
    }

    fn give_shuffle(&mut self, vectors: [Id; 2], indices: Vec<u32>) -> Option<()> {
        self.give_operands(
            Op::VectorShuffle,
            ids(&vectors).into_iter().chain(indices.into_iter().map(Operand::Literal)).collect(),
        )
    }
}
