//! What releases and acquires order.
//!
//! The releases that an acquire of one place can see form a chain. A chain has a log for each memory, once for the
//! device and once for each group. A work-item knows some logs up to some clock, and so is ordered after whatever was
//! published in them by then. That keeps a lock's knowledge small, however many work-items have held it.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::race::{Clocks, MEMORIES, Reach, Stamp};

/// Logs, each with the clock up to which it is known. It is sorted.
#[derive(Clone, Default)]
pub struct Known(SmallVec<[(u32, u32); 2]>);

impl Known {
    fn learn(&mut self, log: u32, clock: u32) {
        match self.0.binary_search_by_key(&log, |&(log, _)| log) {
            Ok(index) => self.0[index].1 = self.0[index].1.max(clock),
            Err(index) => self.0.insert(index, (log, clock)),
        }
    }

    pub fn join(&mut self, other: &Self) {
        other.0.iter().for_each(|&(log, clock)| self.learn(log, clock));
    }

    fn reaches(&self, log: u32, clock: u32) -> bool {
        self.0.binary_search_by_key(&log, |&(log, _)| log).is_ok_and(|index| self.0[index].1 >= clock)
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.0[..])
    }
}

/// Whose accesses a release publishes: a reach, and the number of the first work-item within it.
type Source = (Reach, u32);

/// What came before a release.
#[derive(Clone)]
pub struct Release {
    /// For the work-item, its sub-group and its group: the clock before which their accesses are published.
    covers: [(Source, u32); 3],
    known: Known,
    /// It reaches the device, and not only the group.
    is_wide: bool,
}

/// A work-item's part in the handovers.
#[derive(Default)]
pub struct Synced {
    pub known: Known,
    /// By memory, and for a narrow and a wide scope: what a fence would acquire from the atomics so far.
    seen: [[Known; 2]; MEMORIES],
    /// By memory and scope likewise: what the last fence released, which each later atomic write publishes.
    fenced: [[Option<Release>; 2]; MEMORIES],
    /// It has passed a sequentially consistent fence.
    pub is_sequential: bool,
}

impl Synced {
    /// What the work-item `number` releases now.
    pub fn release(&self, clocks: &Clocks, number: u32, memory: usize, is_wide: bool) -> Release {
        let sub_group = (number - clocks.first_item) / clocks.sub_group_size;
        let covers = [
            ((Reach::Item, number), clocks.now),
            (
                (Reach::SubGroup, clocks.first_item + sub_group * clocks.sub_group_size),
                clocks.sub_groups[sub_group as usize][memory],
            ),
            ((Reach::Group, clocks.first_item), clocks.group[memory]),
        ];
        Release { covers, known: self.known.clone(), is_wide }
    }

    pub fn acquire_fence(&mut self, memory: usize, is_wide: bool) {
        self.known.join(&self.seen[memory][usize::from(is_wide)]);
    }

    pub fn release_fence(&mut self, memory: usize, release: Release) {
        let scope = usize::from(release.is_wide);
        self.fenced[memory][scope] = Some(release);
    }

    pub fn fenced(&self, memory: usize) -> impl Iterator<Item = &Release> {
        self.fenced[memory].iter().flatten()
    }
}

struct Log {
    chain: u32,
    /// What its releases knew.
    known: Known,
    /// It is a group's, and has a release that the device's log lacks.
    has_own: bool,
}

struct Publication {
    log: u32,
    at: u32,
    covers: u32,
}

#[derive(Default)]
pub struct Handovers {
    logs: Vec<Log>,
    /// By chain, memory and the first work-item of a group.
    log_ids: FxHashMap<(u32, usize, Option<u32>), u32>,
    /// By memory and source.
    published: FxHashMap<(usize, Source), Vec<Publication>>,
}

impl Handovers {
    /// Adds a release to a chain, and gives about how many bytes that takes.
    pub fn publish(&mut self, chain: u32, memory: usize, release: &Release, clocks: &Clocks) -> usize {
        let mut held = 0;
        for group in [Some(clocks.first_item)].into_iter().chain(release.is_wide.then_some(None)) {
            let log = *self.log_ids.entry((chain, memory, group)).or_insert_with(|| {
                self.logs.push(Log { chain, known: Known::default(), has_own: false });
                held += 2 * size_of::<Log>();
                self.logs.len() as u32 - 1
            });
            let Log { known, has_own, .. } = &mut self.logs[log as usize];
            let before = known.bytes();
            known.join(&release.known);
            *has_own |= !release.is_wide;
            held += known.bytes() - before + release.covers.len() * 4 * size_of::<Publication>();
            for (source, covers) in release.covers.into_iter().filter(|(_, covers)| *covers != 0) {
                self.published.entry((memory, source)).or_default().push(Publication { log, at: clocks.now, covers });
            }
        }
        held
    }

    /// Notes that an atomic has read from a chain. A fence acquires what it saw.
    pub fn see(&self, synced: &mut Synced, chain: u32, clocks: &Clocks) {
        for (memory, scopes) in synced.seen.iter_mut().enumerate() {
            for (is_wide, seen) in [false, true].into_iter().zip(scopes) {
                self.acquire(seen, chain, memory, is_wide, clocks);
            }
        }
    }

    pub fn acquire(&self, known: &mut Known, chain: u32, memory: usize, is_wide: bool, clocks: &Clocks) {
        let log = |group| self.log_ids.get(&(chain, memory, group)).copied();
        let own = log(Some(clocks.first_item)).filter(|&own| !is_wide || self.logs[own as usize].has_own);
        for log in own.into_iter().chain(log(None).filter(|_| is_wide)) {
            known.learn(log, clocks.now);
            known.join(&self.logs[log as usize].known);
        }
    }

    pub fn has_acquired(&self, known: &Known, chain: u32) -> bool {
        known.0.iter().any(|&(log, _)| self.logs[log as usize].chain == chain)
    }

    /// Whether `known` holds a release that `earlier` came before. Groups have `group_size` numbers each.
    pub fn orders(&self, known: &Known, earlier: &Stamp, memory: usize, group_size: u32, sub_group_size: u32) -> bool {
        let local = earlier.item % group_size;
        let sources = [(Reach::Item, 0), (Reach::SubGroup, local % sub_group_size), (Reach::Group, local)];
        sources.into_iter().filter(|(reach, _)| *reach >= earlier.reach).any(|(reach, back)| {
            let all = self.published.get(&(memory, (reach, earlier.item - back))).into_iter().flatten();
            all.rev().any(|it| it.covers > earlier.clock && known.reaches(it.log, it.at))
        })
    }
}
