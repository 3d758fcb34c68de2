//! One run of a program, with one set of the choices that a device is free to make.

mod access;
mod addresses;
mod atomic;
mod barrier;
mod block_2d;
mod bytes;
mod collective;
mod conflict;
mod handover;
mod history;
mod image;
mod interleave;
mod item;
mod matrix;
mod order;
mod ordered_atomic;
mod outputs;
mod pointer;
mod promise;
mod race;
mod range;
mod schedule;
mod shadow;
mod shared_copy;
mod step;

use std::time::Instant;

use rustc_hash::{FxHashMap, FxHashSet};

pub use addresses::Placement;
pub use matrix::Sharing;
pub use order::{Order, Sequence};

use super::fault::{Fault, Kind, Ran, quote};
use super::lanewise::{Arithmetic, Lean};
use super::program::{Contents, Program};
use super::value::{Lane, Register, Site};
use super::{Execution, Options, Steps};
use crate::launch::{Arg, Buffer, Launch, Trace};
use crate::spirv::Module;
use access::Place;
use addresses::Addresses;
use bytes::Bytes;
use item::Item;
use race::Clocks;
use range::Range;
use shadow::Shadow;

/// The most memory that work-items and race detection may take.
const MAX_HELD_BYTES: usize = 2 << 30;

/// Steps between looks at the clock and the cancel flag.
const POLL_STEPS: u64 = 1 << 14;

#[derive(Clone, Copy)]
pub struct Choices {
    pub placement: Placement,
    pub sub_group_size: u32,
    pub lean: Lean,
    pub sharing: Sharing,
    /// Without one, the run stands for all orders, and what depends on the order is open.
    pub order: Option<Order>,
}

pub struct Finished {
    pub execution: Execution,
    /// The first instruction that could see the bits of an address.
    pub exposed: Option<Site>,
    /// The first instruction whose result a device may compute otherwise.
    pub imprecise: Option<Site>,
    /// The first store that repeated another work-item's.
    pub equal_stores: Option<Site>,
    /// If it took an order to get a result.
    pub ordered: Option<Ordered>,
}

pub struct Ordered {
    /// The first atomic whose value was used.
    pub site: Site,
    /// The numbers of the work-items that did any.
    pub contenders: Vec<u32>,
}

/// The first work-item at a place cannot know that others will follow. A second pass knows it from the first.
#[derive(Default)]
struct Learned {
    contended: FxHashSet<atomic::Contended>,
    /// The places that work-items update under a lock.
    handed_over: FxHashSet<Place>,
}

struct Machine<'a> {
    /// Linked and lowered.
    module: &'a Module,
    /// As it was given, with the types that the launch fits.
    given: &'a Module,
    program: &'a Program,
    launch: &'a Launch,
    options: &'a Options<'a>,
    choices: Choices,
    trace: Option<&'a mut Trace>,
    range: Range,
    addresses: Addresses,
    arithmetic: Arithmetic,
    shared: Bytes,
    /// By object.
    shadows: Vec<Shadow>,
    /// By object: an instruction that stored a pointer in it.
    holds_pointer: Vec<Option<Site>>,
    /// By object, for an allocation that got a float: at each byte, the size of a float that was stored from there on.
    stored_floats: Vec<Vec<u8>>,
    clocks: Clocks,
    /// By object. A run with an order has these in place of the shadows.
    histories: Vec<history::History>,
    handovers: handover::Handovers,
    turns: interleave::Turns,
    learned: Learned,
    /// By place, and for local memory by the first work-item of the group.
    added: FxHashMap<(Place, Option<u32>), atomic::Added>,
    /// The first atomic whose value was used.
    reading_atomic: Option<Site>,
    contenders: Vec<u32>,
    equal_stores: Option<Site>,
    /// Some bounds rest on an operation whose error the specification does not bound.
    is_estimated: bool,
    /// The asynchronous ones that are under way.
    copies: Vec<shared_copy::Pending>,
    exposed: Option<Site>,
    steps: Steps,
    next_poll: u64,
    held_bytes: usize,
    /// Of the step that is running.
    site: Site,
    /// Holds the values of phis on their way.
    scratch: Vec<Lane>,
}

/// `given` is the module before it was linked and lowered.
pub fn run(
    [given, module]: [&Module; 2],
    program: &Program,
    launch: &Launch,
    options: &Options,
    mut choices: Choices,
    mut trace: Option<&mut Trace>,
) -> Ran<Finished> {
    let (mut learned, mut is_second) = (Learned::default(), false);
    loop {
        let range = Range::new(launch, choices.sub_group_size)?;
        let mut machine = Machine {
            module,
            given,
            choices,
            program,
            launch,
            options,
            trace: trace.as_deref_mut(),
            addresses: Addresses::new(program, choices.placement, range.full_group().into())?,
            range,
            arithmetic: Arithmetic {
                lean: choices.lean,
                flushes: program.flushes,
                maskable_poison: !options.checks.poison,
                imprecise: None,
            },
            shared: Bytes::zeroed(program.shared_bytes),
            shadows: program.objects.iter().map(|_| Shadow::default()).collect(),
            holds_pointer: vec![None; program.objects.len()],
            stored_floats: vec![Vec::new(); program.objects.len()],
            clocks: Clocks { sub_group_size: choices.sub_group_size, ..Clocks::default() },
            histories: program.objects.iter().map(|_| history::History::default()).collect(),
            handovers: handover::Handovers::default(),
            turns: interleave::Turns::default(),
            learned,
            added: FxHashMap::default(),
            reading_atomic: None,
            contenders: Vec::new(),
            equal_stores: None,
            is_estimated: program.is_estimated,
            copies: Vec::new(),
            exposed: None,
            steps: Steps { total: 0, per_item: 0 },
            next_poll: 0,
            held_bytes: 0,
            site: 0,
            scratch: Vec::new(),
        };
        machine.fill();
        let launched = machine.launch();
        let Learned { contended, handed_over } = &machine.learned;
        let has_learned = machine.reading_atomic.is_some() && !(contended.is_empty() && handed_over.is_empty());
        if launched.is_ok() && has_learned && !is_second {
            (learned, is_second) = (machine.learned, true);
            continue;
        }
        match launched.and_then(|()| machine.outputs()) {
            Ok(outputs) => return Ok(machine.finish(outputs)),
            Err(fault) if !machine.needs_order(&fault) => return Err(fault),
            Err(_) => (choices.order, learned, is_second) = (Some(Order::FORWARD), Learned::default(), false),
        }
    }
}

impl Machine<'_> {
    /// Whether the fault may come only of leaving open what atomics find, or of ignoring what they order.
    fn needs_order(&self, fault: &Fault) -> bool {
        let is_final = matches!(fault.kind, Kind::CannotTell | Kind::StepBudget);
        self.choices.order.is_none() && self.reading_atomic.is_some() && !is_final
    }

    fn finish(self, outputs: Vec<Buffer>) -> Finished {
        let site = self.reading_atomic.filter(|_| self.choices.order.is_some());
        Finished {
            execution: Execution { outputs, steps: self.steps, notes: Vec::new() },
            exposed: self.exposed,
            imprecise: self.arithmetic.imprecise,
            equal_stores: self.equal_stores,
            ordered: site.map(|site| Ordered { site, contenders: self.contenders }),
        }
    }

    fn fill(&mut self) {
        let bases = self.bases();
        for (id, object) in self.program.objects.iter().enumerate() {
            let data = match object.contents {
                Contents::Allocation(index) => &self.launch.allocations[index].data,
                Contents::Argument(index) => match &self.launch.args[index] {
                    Arg::Value(data) => data,
                    _ => continue,
                },
                Contents::Uninitialised => {
                    self.shared.uninitialise(object);
                    continue;
                }
                _ => continue,
            };
            self.shared.data[object.start..][..object.size].copy_from_slice(&data.placed(&bases));
            self.holds_pointer[id] = Some(object.site).filter(|_| !data.pointers.is_empty());
        }
    }

    /// Where the launch's allocations lie.
    fn bases(&self) -> Vec<u64> {
        self.program.allocations.iter().map(|&object| self.addresses.base(object, 0)).collect()
    }

    /// The end of a message.
    fn whereabouts(&self, site: Site, item: u32) -> String {
        format!(" at {} in {}", quote(self.module, site), self.range.name(item))
    }

    /// The bits of a lane that must be fixed, since it is used as `role`.
    #[inline]
    fn fixed(&self, item: &Item, register: Register, role: &str) -> Ran<u64> {
        let lane = &item.registers[register as usize];
        if lane.unknown == 0 { Ok(lane.bits) } else { Err(Fault::reaches(self.module, lane.origin, role)) }
    }

    /// Notes that this step can see the bits of an address.
    fn expose(&mut self) {
        self.exposed.get_or_insert(self.site);
    }

    /// Takes steps from the budget.
    #[inline(always)]
    fn charge(&mut self, item: &mut Item, steps: u64) -> Ran {
        item.steps += steps;
        self.steps.total += steps;
        if self.steps.total >= self.next_poll || item.steps > self.options.budget.per_item {
            self.poll(item)
        } else {
            Ok(())
        }
    }

    fn poll(&mut self, item: &Item) -> Ran {
        let Steps { total, per_item } = self.options.budget;
        if self.steps.total > total || item.steps > per_item {
            let (who, limit) = if item.steps > per_item { ("one work-item", per_item) } else { ("the launch", total) };
            return Err(Kind::StepBudget
                .because(format!("{who} takes more than {limit} steps (if it does end, raise --max-steps)")));
        }
        if self.options.cancel.is_cancelled() || self.options.deadline.is_some_and(|deadline| Instant::now() > deadline)
        {
            return Err(Kind::CannotTell.because("it was stopped, or ran out of time"));
        }
        self.next_poll = (self.steps.total + POLL_STEPS).min(total.saturating_add(1));
        Ok(())
    }

    /// Counts memory that the interpreter takes, and checks the total.
    fn hold(&mut self, bytes: usize) -> Ran {
        self.held_bytes += bytes;
        if self.held_bytes + self.shared.held_for_floats() > MAX_HELD_BYTES {
            return Err(Kind::CannotTell.because("it would need over 2 GiB; use a smaller launch"));
        }
        Ok(())
    }
}
