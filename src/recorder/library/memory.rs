//! The live allocations that have addresses.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use super::foreign::Word;
use super::process::{lock, this_thread};
use super::wire::Region;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Host,
    Shared,
    Device,
    CoarseSvm,
    FineSvm,
}

pub struct Allocation {
    pub kind: Kind,
    /// 0 if the API names none.
    pub device: Word,
    context: Word,
    size: usize,
    thread: usize,
    /// Held during a read, so that a free waits for it.
    is_live: Mutex<bool>,
}

#[derive(Default)]
pub struct Allocations(Mutex<BTreeMap<Word, Arc<Allocation>>>);

impl Allocations {
    pub fn add(&self, address: Word, size: usize, kind: Kind, context: Word, device: Word) {
        if address != 0 {
            let allocation = Allocation { kind, device, context, size, thread: this_thread(), is_live: true.into() };
            lock(&self.0).insert(address, allocation.into());
        }
    }

    /// Call it before the driver frees the memory.
    pub fn remove(&self, address: Word) {
        let removed = lock(&self.0).remove(&address);
        removed.inspect(|allocation| *lock(&allocation.is_live) = false);
    }

    pub fn remove_context(&self, context: Word) {
        self.regions(context).into_iter().for_each(|region| self.remove(region.address as Word));
    }

    pub fn holds(&self, address: Word) -> bool {
        lock(&self.0).range(..=address).next_back().is_some_and(|(start, allocation)| address - start < allocation.size)
    }

    pub fn regions(&self, context: Word) -> Vec<Region> {
        let region = |(&address, allocation): (&Word, &Arc<Allocation>)| Region {
            address: address as u64,
            size: allocation.size as u64,
            is_on_host: matches!(allocation.kind, Kind::Host | Kind::Shared | Kind::FineSvm),
            is_from_other_thread: allocation.thread != this_thread(),
            ..Region::default()
        };
        lock(&self.0).iter().filter(|(_, allocation)| allocation.context == context).map(region).collect()
    }

    /// Fills `out` from `offset` on. `copy` does it through the driver, unless the host has to.
    pub fn read(
        &self,
        (region, offset): (&Region, usize),
        out: &mut [u8],
        executes: bool,
        copy: impl FnOnce(&Allocation, Word, &mut [u8]) -> Result<(), String>,
    ) -> Result<(), String> {
        const FREED: &str = "another thread freed memory that it reaches";
        let allocation = lock(&self.0).get(&(region.address as Word)).cloned().ok_or(FREED)?;
        let (is_live, address) = (lock(&allocation.is_live), region.address as Word + offset);
        if !*is_live || offset + out.len() > allocation.size {
            return Err(FREED.into());
        }
        // A touch from the host would move shared memory off the device, so that is the last resort.
        if allocation.kind == Kind::Host || region.is_on_host && !executes {
            // SAFETY: the range is inside an allocation that the host may read, and that cannot be freed meanwhile.
            unsafe { std::ptr::copy_nonoverlapping(address as *const u8, out.as_mut_ptr(), out.len()) };
            return Ok(());
        }
        copy(&allocation, address, out)
    }
}
