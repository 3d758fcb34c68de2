//! Variables, loads, stores and copies, and the checks that every access passes.

use super::Machine;
use super::barrier::Fenced;
use super::bytes::Bytes;
use super::item::Item;
use super::race::Manner;
use crate::interpreter::fault::{Fault, Kind, Ran, quote};
use crate::interpreter::number::Holds;
use crate::interpreter::program::{Contents, Object, Pointer, Shape};
use crate::interpreter::value::{Cause, Class, Lane, NO_OBJECT, ObjectId, Register, Space};

/// Filling or copying this many bytes counts as a step.
pub const BYTES_PER_STEP: usize = 32;

/// No system has memory below this, so such an address is null plus an index.
const NEAR_NULL: u64 = 1 << 16;

/// A pointer's value, and what its use claims about it.
pub type Via<'a> = (Lane, &'a Pointer);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Place {
    pub object: ObjectId,
    pub offset: usize,
}

impl Machine<'_> {
    pub(super) fn name(&self, object: &Object) -> String {
        match object.contents {
            Contents::Argument(index) => format!("argument {index}"),
            Contents::Allocation(index) => self.launch.name_of(index, self.given),
            _ => quote(self.module, object.site),
        }
    }

    /// The memory that holds a place, and the place's index there.
    #[inline]
    pub(super) fn memory<'b>(&'b mut self, private: &'b mut Bytes, place: Place) -> (&'b mut Bytes, usize) {
        let object = &self.program.objects[place.object as usize];
        (if object.is_per_item() { private } else { &mut self.shared }, object.start + place.offset)
    }

    pub(super) fn variable(&mut self, item: &mut Item, to: Register, id: ObjectId) -> Ran {
        let object = &self.program.objects[id as usize];
        item.registers[to as usize] = Lane { object: id, ..Lane::known(self.addresses.base(id, item.local)) };
        match object.contents {
            Contents::Variable { dormant: false, .. } => self.begin_life(item, id),
            _ => Ok(()),
        }
    }

    fn begin_life(&mut self, item: &mut Item, id: ObjectId) -> Ran {
        let object = &self.program.objects[id as usize];
        item.live[id as usize] = true;
        item.private.uninitialise(object);
        self.charge(item, (object.size / BYTES_PER_STEP) as u64)
    }

    pub(super) fn lifetime(&mut self, item: &mut Item, pointer: &Pointer, starts: bool) -> Ran {
        self.fixed(item, pointer.register, "an address")?;
        let (id, _) = self.resolve(item, item.registers[pointer.register as usize], pointer.space);
        let is_running = |function| item.frames.iter().any(|frame| frame.function == function);
        match self.program.objects[id as usize].contents {
            Contents::Variable { function, .. } if is_running(function) => item.live[id as usize] = false,
            _ => {
                return Err(
                    Kind::DeadMemory.because("a lifetime is given to what is not a running function's variable")
                );
            }
        }
        if starts { self.begin_life(item, id) } else { Ok(()) }
    }

    fn is_dead(&self, item: &Item, place: Place) -> bool {
        matches!(self.program.objects[place.object as usize].contents, Contents::Variable { .. })
            && !item.live[place.object as usize]
    }

    /// Checks an access, except for races and for reading dead memory.
    #[inline]
    pub(super) fn locate(&mut self, item: &mut Item, (lane, pointer): Via, size: u64, writes: bool) -> Ran<Place> {
        if lane.unknown != 0 {
            return Err(Fault::reaches(self.module, lane.origin, "an address"));
        }
        let (id, offset) = self.resolve(item, lane, pointer.space);
        let object = &self.program.objects[id as usize];
        if id == NO_OBJECT {
            return Err(match lane.bits {
                0..NEAR_NULL => Kind::OutOfBounds.because("a null pointer is used"),
                _ => Kind::UnknownAddress.because("a pointer to no object is used"),
            });
        }
        if offset > object.size as u64 || size > object.size as u64 - offset {
            let (verb, name) = (if writes { "written" } else { "read" }, self.name(object));
            let detail =
                format!("{size} bytes are {verb} at offset {} of the {} bytes of {name}", offset as i64, object.size);
            return Err(Kind::OutOfBounds.because(detail));
        }
        // A generic pointer that was made from an integer, and not by a cast, may lack the tag of its space.
        let lacks_tag = || {
            self.options.checks.provenance
                && object.space != Space::Private
                && self.addresses.tagged(self.addresses.untagged(lane.bits, Space::Generic), object.space) != lane.bits
        };
        if !object.lies_in(pointer.space) || (matches!(pointer.space, Space::Generic) && lacks_tag()) {
            return Err(
                Kind::WrongSpace.because(format!("{} is reached through a pointer to other memory", self.name(object)))
            );
        }
        self.check_alignment(lane.bits, object, pointer.align)?;
        let place = Place { object: id, offset: offset as usize };
        if writes {
            if object.read_only || matches!(pointer.space, Space::Constant) {
                return Err(Kind::ReadOnly.because(format!("{} is written", self.name(object))));
            }
            if self.is_dead(item, place) {
                return Err(Kind::DeadMemory.because(format!("{} is written outside its lifetime", self.name(object))));
            }
            self.check_purity(item, place)?;
        }
        if !item.promises.is_empty() {
            self.check_promises(item, lane, place, size as usize, writes)?;
        }
        Ok(place)
    }

    #[inline]
    fn access(&mut self, item: &mut Item, via: Via, size: u64, writes: bool) -> Ran<Place> {
        let place = self.locate(item, via, size, writes)?;
        if !self.program.objects[place.object as usize].is_per_item() {
            item.fenced = Fenced::NOTHING;
            self.record(item, place, size as usize, self.stamp(item, Manner::Plain), writes)?;
        }
        Ok(place)
    }

    pub(super) fn load(&mut self, item: &mut Item, to: Register, via: Via, shape: &Shape) -> Ran {
        let (place, site) = (self.access(item, via, shape.extent as u64, false)?, self.site);
        let is_dead = self.is_dead(item, place);
        let lanes = &mut item.registers[to as usize..][..shape.leaves.len()];
        // An optimiser may hoist a load out of a variable's lifetime, so only the use of its value is an error.
        if is_dead {
            lanes.fill(Lane::undefined(Cause::Dead, site));
            return Ok(());
        }
        let (memory, at) = self.memory(&mut item.private, place);
        memory.load(at, shape, lanes, site);
        if !self.learned.handed_over.is_empty() {
            for (leaf, lane) in shape.leaves.iter().zip(lanes.iter_mut()) {
                if self.learned.handed_over.contains(&Place { offset: place.offset + leaf.offset, ..place }) {
                    *lane = self.shared_lane(*lane, leaf.scalar.bits, Holds::Shared);
                }
            }
        }
        if self.holds_pointer[place.object as usize].is_some() {
            for (leaf, lane) in shape.leaves.iter().zip(lanes) {
                match leaf.scalar.class {
                    Class::Pointer(space) if lane.unknown == 0 => *lane = self.adopt(lane.bits, space),
                    Class::Pointer(_) => {}
                    _ => self.expose(),
                }
            }
        }
        Ok(())
    }

    pub(super) fn store(&mut self, item: &mut Item, from: Register, via: Via, shape: &Shape) -> Ran {
        let place = self.locate(item, via, shape.extent as u64, true)?;
        if !self.program.objects[place.object as usize].is_per_item() {
            item.fenced = Fenced::NOTHING;
            if self.try_record(item, place, shape.extent, self.stamp(item, Manner::Plain), true, false)?.is_err() {
                return self.store_again(item, from, place, shape);
            }
        }
        self.put(item, from, place, shape);
        if shape.has_gaps { self.charge(item, (shape.extent / BYTES_PER_STEP) as u64) } else { Ok(()) }
    }

    /// A store that meets another access. That is no race only where it repeats another store.
    fn store_again(&mut self, item: &mut Item, from: Register, place: Place, shape: &Shape) -> Ran {
        let mut stored = Vec::new();
        for (leaf, lane) in shape.leaves.iter().zip(item.row(from, shape.leaves.len() as u32)) {
            let (place, size) = (Place { offset: place.offset + leaf.offset, ..place }, leaf.scalar.bytes());
            stored.push((place, size, self.record_store(item, place, size, *lane)?));
        }
        self.put(item, from, place, shape);
        for (place, size, lane) in stored.into_iter().filter(|(.., lane)| lane.unknown != 0) {
            let (memory, at) = self.memory(&mut item.private, place);
            memory.write(at, size, lane);
        }
        Ok(())
    }

    pub(super) fn initialise(&mut self, item: &mut Item, from: Register, object: ObjectId, shape: &Shape) {
        if shape.extent <= self.program.objects[object as usize].size {
            self.put(item, from, Place { object, offset: 0 }, shape);
        }
    }

    fn put(&mut self, item: &mut Item, from: Register, place: Place, shape: &Shape) {
        for (lane, leaf) in shape.leaves.iter().enumerate() {
            if let Class::Pointer(_) = leaf.scalar.class {
                self.holds_pointer[place.object as usize] = Some(self.site);
                item.lose_track(item.registers[from as usize + lane]);
            }
            self.note_stored(
                Place { offset: place.offset + leaf.offset, ..place },
                leaf.scalar.bytes(),
                leaf.scalar.is_float(),
            );
        }
        let site = self.site;
        let (memory, at) = self.memory(&mut item.private, place);
        memory.store(at, shape, &item.registers[from as usize..], site);
    }

    pub(super) fn copy_memory(&mut self, item: &mut Item, to: &Pointer, from: &Pointer, size: Register) -> Ran {
        let size = self.fixed(item, size, "the size of a copy")?;
        if size == 0 {
            return Ok(());
        }
        let source = self.access(item, (item.registers[from.register as usize], from), size, false)?;
        let target = self.access(item, (item.registers[to.register as usize], to), size, true)?;
        let distance = source.offset.abs_diff(target.offset) as u64;
        if source.object == target.object && (1..size).contains(&distance) {
            return Err(Kind::BrokenPromise.because("the source and the target of a copy overlap"));
        }
        if self.is_dead(item, source) {
            return Err(Kind::DeadMemory.because("a variable is copied outside its lifetime"));
        }
        self.copy_bytes(&mut item.private, target, source, size as usize);
        self.charge(item, size / BYTES_PER_STEP as u64)
    }

    pub(super) fn copy_bytes(&mut self, private: &mut Bytes, target: Place, source: Place, size: usize) {
        let (memory, at) = self.memory(private, source);
        let part = memory.part(at, size);
        let (memory, at) = self.memory(private, target);
        memory.paste(at, &part);
        self.note_stored(target, size, false);
        self.holds_pointer[target.object as usize] =
            self.holds_pointer[target.object as usize].or(self.holds_pointer[source.object as usize]);
    }
}
