//! The two-dimensional block accesses of `SPV_INTEL_2d_block_io`.

use super::Machine;
use super::item::Item;
use crate::interpreter::fault::{Kind, Ran};
use crate::interpreter::program::{Block2d, BlockAction, Collective, Extent, Pointer, Shape};
use crate::interpreter::value::{Cause, Lane, signed};

const MIN_WIDTH: u64 = 64;
const MAX_SIDE: u64 = 1 << 24;
const PITCH_MULTIPLE: u64 = 16;

/// The memory that blocks lie in, and where the first one starts.
struct Region {
    /// In elements, like `corner`.
    columns: i64,
    rows: i64,
    /// In bytes.
    pitch: u64,
    corner: [i64; 2],
}

impl Block2d {
    /// How many elements a cell holds. Only a transform packs several.
    fn per_cell(&self) -> u32 {
        if self.action == BlockAction::Transform { 4 / self.element_bytes } else { 1 }
    }

    /// Of the cells that the work-items share out, once a block is padded and transposed or transformed.
    fn cells(&self) -> Extent {
        let Extent { rows, columns } = self.extent;
        match self.action {
            BlockAction::Transpose => Extent { rows: columns, columns: rows.next_power_of_two() },
            _ => Extent { rows: rows.div_ceil(self.per_cell()), columns: columns.next_power_of_two() },
        }
    }

    /// The row and the column in a block of the element at `index` in the work-item `own`, among `width`. They may lie
    /// in the padding. `None` if the block has ended before this work-item's turn.
    fn source(&self, own: u32, width: u32, index: u32) -> Option<[u32; 2]> {
        let (cells, cell) = (self.cells(), index / self.per_cell());
        let run = (cells.columns / width).max(1);
        let number = (cell / run * width + own) * run + cell % run;
        let (row, column) = (number / cells.columns, number % cells.columns);
        (row < cells.rows).then(|| match self.action {
            BlockAction::Transpose => [column, row],
            _ => [row * self.per_cell() + index % self.per_cell(), column],
        })
    }
}

impl Machine<'_> {
    pub(super) fn block_2d(&mut self, items: &mut [&mut Item], collective: &Collective, block: &Block2d) -> Ran {
        let (region, width, cells) = (self.region(items, block)?, self.range.sub_group_size, block.cells());
        if block.action == BlockAction::Prefetch {
            return Ok(());
        }
        if block.count > 1 && cells.rows * cells.columns % width != 0 {
            return Err(Kind::CannotTell.because("it does not know how blocks follow one that ends within a sub-group"));
        }
        let per_block = (cells.rows * cells.columns).div_ceil(width) * block.per_cell();
        let (shape, register) = (Shape::row(collective.scalar, 1), collective.to);
        let (size, element) = (u64::from(block.element_bytes), Pointer { align: 1, ..block.base });
        for (own, item) in (0..).zip(items) {
            self.charge(item, (block.count * per_block).into())?;
            for index in 0..block.count * per_block {
                let source = block.source(own, width, index % per_block);
                let inside = source.filter(|&[row, column]| row < block.extent.rows && column < block.extent.columns);
                let offset = inside.and_then(|[row, column]| {
                    let x = region.corner[0].checked_add((index / per_block * block.extent.columns + column).into())?;
                    let y = region.corner[1].checked_add(row.into())?;
                    let is_inside = (0..region.columns).contains(&x) && (0..region.rows).contains(&y);
                    is_inside.then(|| (y as u64).wrapping_mul(region.pitch).wrapping_add(x as u64 * size))
                });
                let shared = offset.map(|offset| (self.offset_by(item, &element, offset), &element));
                let private = (self.offset_by(item, &block.private, u64::from(index) * size), &block.private);
                match (block.action, shared) {
                    (BlockAction::Store, None) => continue,
                    (BlockAction::Store, Some(shared)) => {
                        self.load(item, register, private, &shape)?;
                        self.store(item, register, shared, &shape)?;
                        continue;
                    }
                    (_, Some(shared)) => self.load(item, register, shared, &shape)?,
                    (_, None) if source.is_some() => item.registers[register as usize] = Lane::known(0),
                    (_, None) => item.registers[register as usize] = Lane::undefined(Cause::AbsentLane, self.site),
                }
                self.store(item, register, private, &shape)?;
            }
        }
        Ok(())
    }

    /// Checks what the extension requires of the operands.
    fn region(&mut self, items: &[&mut Item], block: &Block2d) -> Ran<Region> {
        self.check_whole(items, "a block is read or written")?;
        self.uniform(items, block.base.register)?;
        self.claimed_alignment(items[0], &block.base)?;
        let [width, height, pitch] = block.region.map(|register| self.uniform(items, register));
        let (width, height, pitch, size) = (width?, height?, pitch?, u64::from(block.element_bytes));
        let [x, y] =
            [0, 1].map(|axis| self.uniform(items, block.corner + axis).map(|it| signed(it, block.corner_bits)));
        let corner = [x?, y?];
        let broken = if !(MIN_WIDTH..=MAX_SIDE).contains(&width) || width % size.max(4) != 0 {
            format!("the width, {width} bytes, is not a multiple of {} from 64 to 2^24", size.max(4))
        } else if !(1..=MAX_SIDE).contains(&height) {
            format!("the height, {height}, is not from 1 to 2^24")
        } else if pitch < width || pitch % PITCH_MULTIPLE != 0 {
            format!("the pitch, {pitch} bytes, is less than the width or is no multiple of 16")
        } else if corner[0].wrapping_mul(size as i64) % 4 != 0 {
            format!("column {} does not start at a multiple of 4 bytes", corner[0])
        } else if !self.range.sub_group_size.is_power_of_two() {
            "the size of a sub-group is no power of two".into()
        } else {
            return Ok(Region { columns: (width / size) as i64, rows: height as i64, pitch, corner });
        };
        Err(Kind::InvalidOperand.because(broken))
    }
}
