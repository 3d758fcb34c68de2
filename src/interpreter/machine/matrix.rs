//! Cooperative matrices and Intel's matrix products: which work-item holds each element.

use super::Machine;
use super::item::Item;
use crate::interpreter::fault::{Kind, Ran};
use crate::interpreter::product::Element;
use crate::interpreter::program::{Collective, Extent, MatrixAccess, MatrixLayout, Part, Product, Shape};
use crate::interpreter::value::{Cause, Lane, Register, mask};

/// A step takes about as long as this many terms of a product.
const TERMS_PER_STEP: u64 = 2;

/// How a device shares out the elements of a cooperative matrix.
#[derive(Clone, Copy)]
pub enum Sharing {
    /// Along the rows, to each work-item in turn.
    InTurn,
    /// From the last column back, with a run for each work-item.
    InRuns,
}

/// The element of these bits at `index` among those that `part` packs.
fn unpack(item: &Item, part: Part, index: u32, bits: u32) -> Option<Lane> {
    let per_lane = part.bits / bits;
    let lane = *item.row(part.register, part.lanes).get((index / per_lane) as usize)?;
    let cut = |all: u64| all >> (index % per_lane * bits) & mask(bits);
    Some(if per_lane == 1 { lane } else { Lane::partly(cut(lane.bits), cut(lane.unknown), lane.origin) })
}

impl Machine<'_> {
    pub(super) fn check_whole(&self, items: &[&mut Item], deed: &str) -> Ran {
        match items.len() < self.range.sub_group_size as usize {
            true => Err(Kind::Divergence.because(format!("{deed} by a partial sub-group"))),
            false => Ok(()),
        }
    }

    /// The row and the column of the element at `index` in the sub-group's work-item `own`.
    fn coordinates(&self, Extent { rows, columns }: Extent, own: u32, index: u32) -> [u32; 2] {
        let (width, all) = (self.range.sub_group_size, rows * columns);
        match self.choices.sharing {
            Sharing::InTurn => [(index * width + own) / columns, (index * width + own) % columns],
            Sharing::InRuns => {
                let number = all - 1 - (own * (all / width) + index);
                [number % rows, number / rows]
            }
        }
    }

    pub(super) fn tell_coordinates(&self, items: &mut [&mut Item], to: Register, extent: Extent, index: Register) {
        let width = self.range.sub_group_size;
        for item in items {
            let lanes = match item.registers[index as usize] {
                index if index.unknown != 0 => [index.smeared(); 2],
                index if index.bits >= (extent.rows * extent.columns / width).into() => {
                    [Lane::undefined(Cause::Operands, self.site); 2]
                }
                index => {
                    self.coordinates(extent, item.local % width, index.bits as u32).map(|it| Lane::known(it.into()))
                }
            };
            item.registers[to as usize..][..2].copy_from_slice(&lanes);
        }
    }

    pub(super) fn matrix_access(
        &mut self,
        items: &mut [&mut Item],
        collective: &Collective,
        access: &MatrixAccess,
    ) -> Ran {
        self.check_whole(items, "a matrix is read or written")?;
        self.uniform(items, access.pointer.register)?;
        let (stride, shape) = (self.uniform(items, access.stride)?, Shape::row(collective.scalar, 1));
        let per_word = u64::from(32 / collective.scalar.bits).max(1);
        for (own, item) in (0..).zip(items) {
            for index in 0..collective.lanes {
                let [row, column] = self.coordinates(access.extent, own, index).map(u64::from);
                let (line, within) = match access.layout {
                    MatrixLayout::RowMajor => (row, column),
                    MatrixLayout::ColumnMajor => (column, row),
                    MatrixLayout::Packed => (row / per_word, column * per_word + row % per_word),
                };
                let offset = line.wrapping_mul(stride).wrapping_add(within).wrapping_mul(shape.extent as u64);
                let via = (self.offset_by(item, &access.pointer, offset), &access.pointer);
                match access.writes {
                    true => self.store(item, collective.value + index, via, &shape)?,
                    false => self.load(item, collective.to + index, via, &shape)?,
                }
            }
            self.charge(item, collective.lanes.into())?;
        }
        Ok(())
    }

    pub(super) fn product(&mut self, items: &mut [&mut Item], to: Register, product: &Product) -> Ran {
        self.check_whole(items, "matrices are multiplied")?;
        let (&Product { parts: [a, b, c], elements, inner, .. }, width) = (product, self.range.sub_group_size);
        let Extent { rows, columns } = product.extent.unwrap_or(Extent { rows: c.lanes, columns: width });
        let factors = match product.extent {
            Some(_) => Some(
                [(a, rows, inner), (b, inner, columns)]
                    .map(|(part, rows, columns)| self.whole(items, part, Extent { rows, columns })),
            ),
            None => intel_factors(items, [(a, elements.a), (b, elements.b)], rows, inner),
        };
        let [left, right] = factors.ok_or_else(|| {
            Kind::CannotTell.because(format!("the operands do not fit a sub-group of {width}; set --sub-group-size"))
        })?;
        let mut terms = Vec::new();
        for (own, item) in (0..).zip(items) {
            self.charge(item, u64::from(c.lanes) * u64::from(inner) / TERMS_PER_STEP)?;
            for index in 0..c.lanes {
                let [row, column] = product.extent.map_or([index, own], |extent| self.coordinates(extent, own, index));
                terms.clear();
                terms.extend(
                    (0..inner).map(|at| (left[(row * inner + at) as usize], right[(at * columns + column) as usize])),
                );
                let addend = item.registers[(c.register + index) as usize];
                item.registers[(to + index) as usize] =
                    self.arithmetic.inner_product(elements, &terms, addend, self.site);
            }
        }
        Ok(())
    }

    /// A cooperative matrix, row by row.
    fn whole(&self, items: &[&mut Item], part: Part, extent: Extent) -> Vec<Lane> {
        let mut matrix = vec![Lane::known(0); (extent.rows * extent.columns) as usize];
        for (own, item) in (0..).zip(items) {
            for (index, lane) in (0..).zip(item.row(part.register, part.lanes)) {
                let [row, column] = self.coordinates(extent, own, index);
                matrix[(row * extent.columns + column) as usize] = *lane;
            }
        }
        matrix
    }
}

/// The two factors, row by row. The lanes of the first go round the work-items, and each has a column of the second.
fn intel_factors(items: &[&mut Item], factors: [(Part, Element); 2], rows: u32, inner: u32) -> Option<[Vec<Lane>; 2]> {
    let ([(a, a_bits), (b, b_bits)], width) = (factors.map(|(part, it)| (part, it.bits())), items.len() as u32);
    let per_lane = a.bits / a_bits;
    if per_lane != (inner / width).max(1) || b.lanes * b.bits != inner * b_bits {
        return None;
    }
    let left = (0..rows * inner).map(|at| {
        let lane = at / per_lane;
        unpack(items[(lane % width) as usize], a, lane / width * per_lane + at % per_lane, a_bits)
    });
    let right = (0..inner * width).map(|at| unpack(items[(at % width) as usize], b, at / width, b_bits));
    Some([left.collect::<Option<_>>()?, right.collect::<Option<_>>()?])
}
