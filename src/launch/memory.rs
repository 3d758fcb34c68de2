//! A launch's allocations, and the pointers that lead to them.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Arg, Image, Launch};

/// The size of a pointer inside a value or an allocation.
pub const POINTER_BYTES: usize = 8;

/// Global or constant memory, or an image, with its contents before the launch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Allocation {
    pub data: Data,
    /// Only [`Arg::Image`] leads to an allocation that has one.
    pub image: Option<Image>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Data {
    /// With zeros where a pointer lies.
    pub bytes: Arc<Vec<u8>>,
    /// By the offset of their first byte, in its order. They do not overlap.
    pub pointers: Vec<(usize, Pointer)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pointer {
    /// An index into [`Launch::allocations`].
    pub allocation: usize,
    /// At most the allocation's size.
    pub offset: u64,
}

/// Where a pointer is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Holder {
    /// It is this argument.
    Argument(usize),
    Value {
        argument: usize,
        at: usize,
    },
    Allocation {
        allocation: usize,
        at: usize,
    },
}

impl From<Vec<u8>> for Data {
    fn from(bytes: Vec<u8>) -> Self {
        Self { bytes: Arc::new(bytes), pointers: Vec::new() }
    }
}

impl From<Pointer> for Data {
    fn from(pointer: Pointer) -> Self {
        Self { pointers: vec![(0, pointer)], ..vec![0; POINTER_BYTES].into() }
    }
}

impl<T: Into<Data>> From<T> for Allocation {
    fn from(data: T) -> Self {
        Self { data: data.into(), image: None }
    }
}

impl Allocation {
    pub fn size(&self) -> usize {
        self.data.bytes.len()
    }
}

impl Pointer {
    /// `bases` are where a target has put the allocations.
    pub fn address(self, bases: &[u64]) -> u64 {
        bases[self.allocation].wrapping_add(self.offset)
    }
}

impl Data {
    /// From bytes that hold addresses: each aligned word for which `pointer` gives one becomes that.
    pub fn with_pointers(mut bytes: Vec<u8>, mut pointer: impl FnMut(u64) -> Option<Pointer>) -> Self {
        let mut pointers = Vec::new();
        for (index, word) in bytes.as_chunks_mut::<POINTER_BYTES>().0.iter_mut().enumerate() {
            if let Some(found) = pointer(u64::from_le_bytes(*word)) {
                pointers.push((index * POINTER_BYTES, found));
                word.fill(0);
            }
        }
        Self { pointers, ..bytes.into() }
    }

    /// The bytes with an address for each pointer.
    pub fn placed(&self, bases: &[u64]) -> Cow<'_, [u8]> {
        let mut bytes = Cow::from(&self.bytes[..]);
        for &(at, pointer) in &self.pointers {
            bytes.to_mut()[at..][..POINTER_BYTES].copy_from_slice(&pointer.address(bases).to_le_bytes());
        }
        bytes
    }

    /// Puts zeros back for each address that a run left as it was, so that results from two targets compare.
    pub fn unplace(&self, bytes: &mut [u8], bases: &[u64]) {
        for &(at, pointer) in &self.pointers {
            let place = &mut bytes[at..][..POINTER_BYTES];
            if *place == pointer.address(bases).to_le_bytes() {
                place.fill(0);
            }
        }
    }

    /// The pointer, if it holds one and nothing else.
    pub fn only_pointer(&self) -> Option<Pointer> {
        self.pointers.first().filter(|_| self.bytes.len() == POINTER_BYTES).map(|&(_, pointer)| pointer)
    }

    /// The bytes in `range`, with the pointers that lie wholly inside.
    pub fn part(&self, range: std::ops::Range<usize>) -> Self {
        let inside = self.pointers.iter().filter(|(at, _)| *at >= range.start && at + POINTER_BYTES <= range.end);
        let pointers = inside.map(|&(at, pointer)| (at - range.start, pointer)).collect();
        Self { pointers, ..self.bytes[range].to_vec().into() }
    }
}

impl Launch {
    /// Every pointer that the arguments lead to, nearest first. An image argument counts as one.
    pub(super) fn pointers(&self) -> Vec<(Holder, Pointer)> {
        let mut found = Vec::new();
        for (argument, arg) in self.args.iter().enumerate() {
            match arg {
                Arg::Pointer(pointer) => found.push((Holder::Argument(argument), *pointer)),
                &Arg::Image { allocation } => {
                    found.push((Holder::Argument(argument), Pointer { allocation, offset: 0 }))
                }
                Arg::Value(data) => {
                    found.extend(data.pointers.iter().map(|&(at, to)| (Holder::Value { argument, at }, to)))
                }
                Arg::Null | Arg::Local(_) | Arg::Sampler(_) => {}
            }
        }
        let (mut is_followed, mut next) = (vec![false; self.allocations.len()], 0);
        while let Some(&(_, Pointer { allocation, .. })) = found.get(next) {
            if is_followed.get_mut(allocation).is_some_and(|followed| !std::mem::replace(followed, true)) {
                let inside = self.allocations[allocation].data.pointers.iter();
                found.extend(inside.map(|&(at, to)| (Holder::Allocation { allocation, at }, to)));
            }
            next += 1;
        }
        found
    }

    /// Whether the kernel finds an address inside a value or an allocation.
    pub fn has_nested_pointers(&self) -> bool {
        self.all_data().any(|data| !data.pointers.is_empty())
    }

    /// Whether the host has to know where the allocations lie, to give the kernel its pointers.
    pub fn needs_addresses(&self) -> bool {
        self.has_nested_pointers() || self.args.iter().any(|arg| matches!(arg, Arg::Pointer(to) if to.offset > 0))
    }

    /// For each allocation, the argument that points to its start, if nothing else points into it.
    pub fn sole_arguments(&self) -> Vec<Option<usize>> {
        let (mut sole, mut is_seen) = (vec![None; self.allocations.len()], vec![false; self.allocations.len()]);
        for (holder, Pointer { allocation, offset }) in self.pointers() {
            let argument = match holder {
                Holder::Argument(argument) => Some(argument),
                Holder::Value { argument, .. } => {
                    matches!(&self.args[argument], Arg::Value(data) if data.only_pointer().is_some())
                        .then_some(argument)
                }
                Holder::Allocation { .. } => None,
            };
            sole[allocation] = argument.filter(|_| offset == 0 && !is_seen[allocation]);
            is_seen[allocation] = true;
        }
        sole
    }

    /// The indices of the allocations that the arguments lead to, nearest first.
    pub fn reached(&self) -> Vec<usize> {
        let mut is_seen = vec![false; self.allocations.len()];
        let allocations = self.pointers().into_iter().map(|(_, pointer)| pointer.allocation);
        allocations.filter(|&allocation| !std::mem::replace(&mut is_seen[allocation], true)).collect()
    }

    /// With the allocations of [`Self::reached`], in that order, and no offset of zeros.
    pub fn tidied(mut self) -> Self {
        if self.origin() == [0; 3] {
            self.offset.clear();
        }
        let (order, mut indices) = (self.reached(), vec![0; self.allocations.len()]);
        order.iter().enumerate().for_each(|(new, &old)| indices[old] = new);
        self.allocations = order.iter().map(|&old| std::mem::take(&mut self.allocations[old])).collect();
        self.change_pointers(|pointer| pointer.allocation = indices[pointer.allocation]);
        self
    }

    pub(super) fn change_pointers(&mut self, mut change: impl FnMut(&mut Pointer)) {
        let mut all_data: Vec<_> = self.allocations.iter_mut().map(|allocation| &mut allocation.data).collect();
        for arg in &mut self.args {
            match arg {
                Arg::Pointer(pointer) => change(pointer),
                Arg::Image { allocation } => {
                    let mut pointer = Pointer { allocation: *allocation, offset: 0 };
                    change(&mut pointer);
                    *allocation = pointer.allocation;
                }
                Arg::Value(data) => all_data.push(data),
                Arg::Null | Arg::Local(_) | Arg::Sampler(_) => {}
            }
        }
        all_data.into_iter().flat_map(|data| &mut data.pointers).for_each(|(_, pointer)| change(pointer));
    }
}
