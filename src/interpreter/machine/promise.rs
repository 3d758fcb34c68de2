//! Holds functions to what their controls and their parameters' attributes claim, since optimisers rely on it.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Machine;
use super::access::Place;
use super::item::{Frame, Item};
use crate::interpreter::fault::{Fault, Kind, Ran, quote};
use crate::interpreter::program::{Contents, LANES_PER_STEP, Promise};
use crate::interpreter::value::{Lane, ObjectId};

// How a byte was used: through the `NoAlias` parameter, through another pointer, and to write.
const THROUGH_IT: u8 = 1;
const OTHERWISE: u8 = 2;
const WRITTEN: u8 = 4;

/// Past this many bytes or accesses, a `NoAlias` claim is no longer followed.
const MAX_TRACKED: usize = 1 << 16;

/// A promise of a function that is running.
pub struct Kept {
    promise: Promise,
    object: ObjectId,
    /// The promise that the argument itself came through, like [`Lane::promise`].
    outer: u16,
    /// For `NoAlias`: how each byte of the object was used, by offset.
    uses: FxHashMap<usize, u8>,
    /// Uses that are not in `uses` yet, as offset, size and kind. Most objects are never reached another way.
    backlog: Vec<(usize, usize, u8)>,
}

impl Item {
    /// The promises that a pointer came through, innermost first, as indices.
    fn promises_behind(&self, pointer: Lane) -> impl Iterator<Item = usize> {
        let index = |promise: u16| usize::from(promise).checked_sub(1).filter(|&index| index < self.promises.len());
        std::iter::successors(index(pointer.promise), move |&inner| {
            index(self.promises[inner].outer).filter(|&outer| outer < inner)
        })
    }

    /// The pointer goes where it cannot be followed, so others may be based on it.
    pub(super) fn lose_track(&mut self, pointer: Lane) {
        for index in self.promises_behind(pointer).collect::<SmallVec<[usize; 4]>>() {
            self.promises[index].promise.no_alias = false;
        }
    }

    /// Marks each parameter as coming through its promise, for as many as a lane can number.
    pub(super) fn make_promises(&mut self, promises: &[Promise]) {
        for &promise in promises.iter().take(usize::from(u16::MAX) - self.promises.len()) {
            let pointer = &mut self.registers[promise.parameter as usize];
            self.promises.push(Kept {
                promise,
                object: pointer.object,
                outer: pointer.promise,
                uses: Default::default(),
                backlog: Vec::new(),
            });
            pointer.promise = self.promises.len() as u16;
        }
    }
}

impl Machine<'_> {
    fn broken(&self, promise: &Promise, how: &str) -> Box<Fault> {
        Kind::BrokenPromise.because(format!("{} {how}", quote(self.module, promise.site)))
    }

    /// Drops the promises of a frame that has returned `lanes` lanes, which keep only those of its callers.
    pub(super) fn end_promises(&self, item: &mut Item, frame: &Frame, lanes: u32) -> Ran {
        if item.promises.len() == frame.promises {
            return Ok(());
        }
        for register in frame.result as usize..(frame.result + lanes) as usize {
            let mut outer = 0;
            for index in item.promises_behind(item.registers[register]) {
                if index < frame.promises {
                    outer = index as u16 + 1;
                    break;
                }
                if item.promises[index].promise.no_capture {
                    return Err(self.broken(&item.promises[index].promise, "is NoCapture and is returned"));
                }
            }
            item.registers[register].promise = outer;
        }
        item.promises.truncate(frame.promises);
        Ok(())
    }

    pub(super) fn check_purity(&self, item: &Item, place: Place) -> Ran {
        let Some(depth) = item.frames.last().and_then(|frame| frame.writes_nothing) else { return Ok(()) };
        let is_own = |owner| item.frames[depth..].iter().any(|frame| frame.function == owner);
        match self.program.objects[place.object as usize].contents {
            Contents::Variable { function, .. } if is_own(function) => Ok(()),
            _ => Err(Kind::BrokenPromise.because("a Pure or Const function writes memory that outlives it")),
        }
    }

    pub(super) fn check_promises(
        &mut self,
        item: &mut Item,
        pointer: Lane,
        place: Place,
        size: usize,
        writes: bool,
    ) -> Ran {
        let behind: SmallVec<[usize; 4]> = item.promises_behind(pointer).collect();
        let mut work = item.promises.len();
        for (index, Kept { promise, object, uses, backlog, .. }) in item.promises.iter_mut().enumerate() {
            let through_it = behind.contains(&index);
            if through_it && (promise.no_read || (promise.no_write && writes)) {
                return Err(self.broken(promise, "is NoWrite or NoReadWrite, and is used so"));
            }
            if !promise.no_alias || *object != place.object || backlog.len().max(uses.len() + size) > MAX_TRACKED {
                continue;
            }
            let kind = if through_it { THROUGH_IT } else { OTHERWISE } | if writes { WRITTEN } else { 0 };
            backlog.push((place.offset, size, kind));
            if through_it && uses.is_empty() {
                continue;
            }
            for (start, size, kind) in backlog.drain(..) {
                work += size;
                for offset in start..start + size.min(MAX_TRACKED.saturating_sub(uses.len())) {
                    let used = uses.entry(offset).or_default();
                    *used |= kind;
                    if *used == THROUGH_IT | OTHERWISE | WRITTEN {
                        return Err(self.broken(promise, "is NoAlias, and another pointer reaches the same bytes"));
                    }
                }
            }
        }
        self.charge(item, (work / LANES_PER_STEP) as u64)
    }
}
