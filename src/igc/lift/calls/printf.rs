//! `printf`, which succeeds and prints nothing, as it does in the interpreter.
//!
//! IGC's code takes room in the driver's buffer with an atomic, and stores the arguments there. Here each work-item has a
//! private buffer and always gets its first place, so that nothing depends on the order of the work-items.

use anyhow::Result;

use crate::igc::lift::Lifter;
use crate::igc::lift::builder::Lane;
use crate::igc::llvm::{GLOBAL, PRIVATE};

/// A call that stores more overruns the buffer, and the replay cannot tell.
const BUFFER_BYTES: u64 = 4096;
/// After the buffer's counter.
const FIRST_PLACE: u64 = 4;

/// The name of the implicit argument.
pub const PRINTF_BUFFER: &str = "%printfBuffer";

/// Whether a dump has the buffer, as an argument or from an intrinsic.
pub fn has_printf_buffer(dump: &str) -> bool {
    dump.contains(PRINTF_BUFFER) || dump.contains("getPrintfBuffer") || dump.contains("get_printf_buffer")
}

impl Lifter<'_> {
    pub fn printf_buffer(&mut self) -> Result<Lane> {
        let variable = self.out.allocate(PRIVATE, BUFFER_BYTES, 8, None)?;
        let address = self.out.untyped(variable, PRIVATE).and_then(|start| self.out.address(start))?;
        let buffer = self.out.pointer_at(address, GLOBAL)?;
        self.printf_buffers.push(buffer.id);
        Ok(buffer)
    }

    /// What an atomic gives, if it is one that takes room in the buffer.
    pub(super) fn printf_place(&mut self, pointer: Lane) -> Option<Result<Lane>> {
        self.printf_buffers.contains(&pointer.id).then(|| self.out.int(32, FIRST_PLACE))
    }
}
