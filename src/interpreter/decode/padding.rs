//! Which bytes of a type are padding, and so may reach the output unwritten.

use std::rc::Rc;

use rspirv::spirv::Decoration;

use super::Decoder;
use crate::interpreter::value::Lane;
use crate::spirv::{Id, Type};

/// A larger struct is taken to have no padding.
const MAX_PATTERN_BYTES: u64 = 1 << 16;

impl Decoder<'_> {
    /// Which bytes of the type are padding, as a pattern that repeats. `None` if none is.
    pub(super) fn padding(&mut self, id: Id) -> Option<Rc<[bool]>> {
        if let Some(known) = self.paddings.get(&id) {
            return known.clone();
        }
        let pattern = self.find_padding(id).filter(|pattern| pattern.contains(&true));
        self.paddings.insert(id, pattern.clone());
        pattern
    }

    fn find_padding(&mut self, id: Id) -> Option<Rc<[bool]>> {
        let layout = self.layout(id).ok()?;
        let members = match self.module.ty(id) {
            Type::Array { element, .. } => return self.padding(element),
            _ if layout.size > MAX_PATTERN_BYTES || self.spend(layout.size as usize / size_of::<Lane>()).is_err() => {
                return None;
            }
            Type::Struct { members } => members,
            _ => {
                let extent = self.shape(id).ok()?.extent;
                return Some((0..layout.size as usize).map(|offset| offset >= extent).collect());
            }
        };
        let packed = self.decoration(id, Decoration::CPacked).is_some();
        let mut pattern = vec![true; layout.size as usize];
        for (index, (&member, &offset)) in members.iter().zip(&layout.offsets).enumerate() {
            // Clang spells out padding as an array of bytes, in a packed struct or at the end of an over-aligned one.
            if self.is_byte_array(member) && index > 0 && (packed || index + 1 == members.len()) {
                continue;
            }
            let inner = self.padding(member);
            let bytes = &mut pattern[offset as usize..][..self.layout(member).ok()?.size as usize];
            for (at, byte) in bytes.iter_mut().enumerate() {
                *byte = inner.as_ref().is_some_and(|inner| inner[at % inner.len()]);
            }
        }
        Some(pattern.into())
    }

    fn is_byte_array(&self, ty: Id) -> bool {
        matches!(self.module.ty(ty), Type::Array { element, .. } if self.module.ty(element) == Type::Int { bits: 8 })
    }
}
