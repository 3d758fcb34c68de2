//! Address spaces after code generation has placed memory.
//!
//! A pointer then holds the bits that it has on the device: an offset into local memory, scratch space or a surface, or
//! an address with a tag. Only an access turns it into a pointer of the interpreter's.

use anyhow::{Context, Result, bail};
use rustc_hash::FxHashMap;

use super::builder::{Builder, Lane};
use crate::igc::llvm::{CONSTANT, FIRST_SURFACE, GENERIC, GLOBAL, LOCAL, LOCAL_OFFSET_MASK, PRIVATE, Scalar};
use crate::interpreter::mask;
use crate::spirv::{Id, Op};

/// The space of the binding table's first buffer. The other entries follow it.
pub const FIRST_BOUND: u32 = 2 * FIRST_SURFACE;
/// A pointer to this space is the handle of a buffer. Here that is its address, which always fits.
pub const BINDLESS: u32 = 38 * FIRST_SURFACE;

const TAG_SHIFT: u32 = 61;
const PRIVATE_TAG: u64 = 1;
const LOCAL_TAG: u64 = 2;

/// Added to the address of a private variable, to tell it from an offset into scratch space.
const VARIABLE_MARK: u64 = 1 << 48;

pub struct Spaces {
    /// The variable that holds all of a work-group's local memory.
    pub local: Id,
    /// The start of the scratch space, if private pointers are offsets into it.
    pub scratch: Option<Lane>,
    /// The start of the buffer that each space of the binding table stands for. Only the kernel has them.
    pub surfaces: FxHashMap<u32, Lane>,
}

fn tag_of(space: u32) -> u64 {
    match space {
        PRIVATE => PRIVATE_TAG,
        LOCAL => LOCAL_TAG,
        _ => 0,
    }
}

impl Builder {
    pub fn scratch(&self) -> Option<Lane> {
        self.spaces.as_ref()?.scratch
    }

    /// A private variable's address, as the code holds it.
    pub fn marked(&mut self, variable: Lane) -> Result<Lane> {
        self.advance(variable, if self.scratch().is_some() { VARIABLE_MARK } else { 0 })
    }

    /// The interpreter's pointer to the same memory.
    pub fn reach(&mut self, pointer: Lane) -> Result<Lane> {
        let Scalar::Pointer(space) = pointer.ty else { bail!("{:?} in place of a pointer", pointer.ty) };
        match (&self.spaces, space) {
            (None, FIRST_SURFACE..) => bail!("address space {space}"),
            (None, GLOBAL) if self.prints => self.generic(pointer),
            (None, _) | (_, CONSTANT) => Ok(pointer),
            // IGC reaches private memory through global pointers where it has put it in a global buffer.
            (_, GLOBAL) => self.generic(pointer),
            (_, LOCAL) => self.reach_local(pointer),
            (_, PRIVATE) => self.reach_private(pointer),
            (_, GENERIC) => self.reach_generic(pointer),
            (Some(spaces), _) => {
                let start = *spaces.surfaces.get(&space).with_context(|| format!("address space {space}"))?;
                self.offset_from(start, pointer, mask(32))
            }
        }
    }

    fn generic(&mut self, pointer: Lane) -> Result<Lane> {
        self.op(Op::PtrCastToGeneric, Scalar::Pointer(GENERIC), &[pointer])
    }

    fn bits_of(&mut self, pointer: Lane, kept: u64) -> Result<Lane> {
        let address = self.address(pointer)?;
        self.with_constant(Op::BitwiseAnd, address, kept)
    }

    fn has_bits(&mut self, pointer: Lane, kept: u64, wanted: u64) -> Result<Lane> {
        let (bits, wanted) = (self.bits_of(pointer, kept)?, self.int(64, wanted)?);
        self.compare(Op::IEqual, bits, wanted)
    }

    fn offset_from(&mut self, start: Lane, pointer: Lane, kept: u64) -> Result<Lane> {
        let offset = self.bits_of(pointer, kept)?;
        self.op(Op::PtrAccessChain, start.ty, &[start, offset])
    }

    fn reach_local(&mut self, pointer: Lane) -> Result<Lane> {
        let start = self.untyped(self.spaces.as_ref().context("no local memory")?.local, LOCAL)?;
        self.offset_from(start, pointer, LOCAL_OFFSET_MASK)
    }

    fn reach_private(&mut self, pointer: Lane) -> Result<Lane> {
        let Some(scratch) = self.scratch() else { return Ok(pointer) };
        let is_variable = self.has_bits(pointer, VARIABLE_MARK, VARIABLE_MARK)?;
        let variable = self.advance(pointer, VARIABLE_MARK.wrapping_neg())?;
        let in_scratch = self.offset_from(scratch, pointer, mask(32))?;
        self.select(is_variable, variable, in_scratch)
    }

    fn reach_generic(&mut self, pointer: Lane) -> Result<Lane> {
        let mut reached = pointer;
        for space in [LOCAL, PRIVATE] {
            let is_there = self.points_to(pointer, space)?;
            let named = self.change_space(pointer, space)?;
            let there = self.reach(named).and_then(|there| self.generic(there))?;
            reached = self.select(is_there, there, reached)?;
        }
        Ok(reached)
    }

    fn points_to(&mut self, generic: Lane, space: u32) -> Result<Lane> {
        self.has_bits(generic, !mask(TAG_SHIFT), tag_of(space) << TAG_SHIFT)
    }

    /// A generic pointer as one to local or private memory, or null if it points elsewhere.
    pub fn narrowed(&mut self, generic: Lane, space: u32) -> Result<Lane> {
        let (is_there, null) = (self.points_to(generic, space)?, self.constant(Scalar::Pointer(space), 0)?);
        let named = self.change_space(generic, space)?;
        self.select(is_there, named, null)
    }

    /// `inttoptr`. An offset has 32 bits, whatever the data layout says.
    pub fn pointer_at(&mut self, mut address: Lane, space: u32) -> Result<Lane> {
        if self.spaces.is_some() && matches!(space, LOCAL | FIRST_SURFACE..) {
            address = self.resize(address, 32, false)?;
        }
        let address = self.resize(address, self.pointer_bits, false)?;
        self.op(Op::ConvertUToPtr, Scalar::Pointer(space), &[address])
    }

    /// `addrspacecast`, which sets or clears a tag.
    pub fn change_space(&mut self, pointer: Lane, to: u32) -> Result<Lane> {
        let tag = match (pointer.ty, to) {
            (Scalar::Pointer(FIRST_SURFACE..), _) | (_, FIRST_SURFACE..) => bail!("a cast of a surface"),
            _ if self.known(pointer) == Some(0) => return self.constant(Scalar::Pointer(to), 0),
            (Scalar::Pointer(from), GENERIC) => tag_of(from),
            _ => 0,
        };
        let bare = self.bits_of(pointer, mask(TAG_SHIFT))?;
        let mut address = self.with_constant(Op::BitwiseOr, bare, tag << TAG_SHIFT)?;
        // Null stays null, except that scratch space starts at 0.
        if tag == LOCAL_TAG || (tag == PRIVATE_TAG && self.scratch().is_none()) {
            let is_null = self.has_bits(pointer, u64::MAX, 0)?;
            address = self.select(is_null, bare, address)?;
        }
        self.pointer_at(address, to)
    }

    /// The address that lies `offset` bytes into the surface that `surface` names.
    pub fn in_surface(&mut self, surface: Lane, offset: Lane) -> Result<Lane> {
        match surface.ty {
            Scalar::Pointer(BINDLESS) => {
                let (start, offset) = (self.address(surface)?, self.resize(offset, 64, false)?);
                let address = self.binary(Op::IAdd, start, offset)?;
                self.pointer_at(address, GLOBAL)
            }
            Scalar::Pointer(space @ (LOCAL | FIRST_SURFACE..)) => self.pointer_at(offset, space),
            other => bail!("{other:?} in place of a surface"),
        }
    }
}
