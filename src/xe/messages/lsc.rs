//! The descriptors of `send.ugm` and `send.slm`.
//!
//! | Bits | Field |
//! |---|---|
//! | 5:0 | Operation |
//! | 8:7 | Size of an address |
//! | 11:9 | Size of an element |
//! | 14:12 | Elements at each address. For a quad, 15:12 are a mask of them. |
//! | 15 | Transposed: one address, whose elements lie side by side in the registers |
//! | 30:29 | Flat, bindless, scratch or binding table |

use super::{Atomic, Kind, Message, Space, Transfer, field};
use crate::xe::execute::Step;
use crate::xe::instruction::Unit;
use crate::xe::platform::Generation;
use crate::xe::{Ran, unknown};

/// From operation 8 on.
const ATOMICS: [Atomic; 19] = {
    use Atomic::*;
    [
        Increment,
        Decrement,
        Load,
        Store,
        Add,
        Subtract,
        SignedMin,
        SignedMax,
        UnsignedMin,
        UnsignedMax,
        CompareAndSwap,
        FloatAdd,
        FloatSubtract,
        FloatMin,
        FloatMax,
        FloatCompareAndSwap,
        And,
        Or,
        Xor,
    ]
};

impl Step<'_, '_> {
    pub(super) fn lsc(&mut self, message: &Message) -> Ran<Transfer> {
        let field = |first, count| field(message.send.descriptor, first, count);
        let (kind, is_quad) = match field(0, 6) {
            operation @ (0 | 2) => (Kind::Load, operation == 2),
            operation @ (4 | 6) => (Kind::Store, operation == 6),
            operation @ 8..=0x1a => (Kind::Atomic(ATOMICS[operation - 8]), false),
            _ => return unknown("this operation on memory"),
        };
        let is_transposed = field(15, 1) == 1 && !is_quad;
        let sizes = match field(9, 3) {
            2 => (4, 4),
            3 => (8, 8),
            4 => (1, 4),
            5 => (2, 4),
            _ => return unknown("elements of this size"),
        };
        let elements = match is_quad {
            true => (0..4).filter(|element| field(12, 4) >> element & 1 == 1).collect(),
            false => (0..[1, 2, 3, 4, 8, 16, 32, 64][field(12, 3)]).collect(),
        };
        let (address_size, width) = (1 << field(7, 2), self.register_bytes());
        if address_size < 4 || is_transposed && (self.instruction.size > 1 || sizes.0 < 4) {
            return unknown("a message of this shape");
        }
        // Whatever its lanes, a message has room for a register of dwords.
        let lanes = self.instruction.size.max(width / 4);
        let data_at = match message.send.second_length {
            0 if !is_transposed => lanes * address_size,
            _ => field(25, 4) * width,
        };
        let (space, offset) = self.lsc_space(message, address_size)?;
        let stride = if is_transposed { sizes.1 } else { lanes * sizes.1 };
        let lanes = self.enabled();
        Ok(Transfer { kind, space, offset, addresses: (0, address_size), data_at, sizes, elements, stride, lanes })
    }

    /// With the immediate offset, which Xe2 keeps in the extended descriptor.
    pub(super) fn lsc_space(&mut self, message: &Message, address_size: usize) -> Ran<(Space, i64)> {
        let (send, immediate) = (message.send, message.send.extended as i32);
        let extended = send.extended_at.map_or(send.extended, |at| self.thread.registers.get(at, 4) as u32);
        let packed_offset = immediate >> 19 << 4 | immediate >> 12 & 15;
        let (space, offset) = match (field(send.descriptor, 29, 2), send.extended_at.is_some(), address_size) {
            (0, false, 4) if send.unit == Unit::Slm => (Space::Local, immediate >> 12),
            _ if send.unit == Unit::Slm => return unknown("such an address in local memory"),
            (0, false, 8) => (Space::Stateless, immediate >> 12),
            (1, true, 4) => (Space::Buffer(self.bindless_surface(extended)?), packed_offset),
            (2, true, 4) => (self.scratch_surface(extended << 4)?, packed_offset),
            (3, _, 4) if extended >> 24 == 255 => (Space::GeneralState, (extended as i32) << 8 >> 20),
            (3, _, 4) => (Space::Buffer(self.bound_surface(extended >> 24)?), (extended as i32) << 8 >> 20),
            _ => return unknown("this way of addressing"),
        };
        if offset != 0 && self.generation() < Generation::Xe2 {
            return unknown("this extended descriptor");
        }
        Ok((space, offset.into()))
    }
}
