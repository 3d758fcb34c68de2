//! The course of one launch, under either API: earlier work finishes, memory is read, the launch runs alone, and memory
//! is read again.

use std::ffi::{CStr, CString};
use std::time::Duration;

use super::foreign::Word;
use super::link::Link;
use super::process::{lock, process};
use super::turns::{self, Turn};
use super::wire::{Offer, Order, Outcome, Plan, Program, Region, Report, Scene};

const OTHER_THREAD: &str = "another thread was giving the device work";
const UNFINISHED: &str = "earlier work had not finished, and may have been waiting for the host (if it was slow, \
                          raise --wait)";
pub const WAITS_FOR_EVENT: &str = "it waits for an event that the application sets later";

/// Where a launch runs.
pub trait Place {
    fn context(&self) -> Word;

    /// How long to wait for earlier work.
    fn patience(&self) -> Duration {
        turns::patience()
    }

    /// Waits for all the work that the process has submitted, and says whether it has finished.
    fn drain(&self, limit: Duration) -> bool;

    /// Whether the events that the launch waits for have happened.
    fn is_free_to_start(&self) -> bool;

    /// Whether the driver runs what it is given. Intel's only pretends to when it is told to do without a GPU.
    fn executes(&self) -> bool;

    /// The address and the size of one of the program's variables.
    fn variable(&self, name: &CStr) -> Option<(Word, usize)>;

    fn read(&self, region: &Region, offset: usize, out: &mut [u8]) -> Result<(), String>;
}

/// A launch that `capture` wants.
pub struct Wanted {
    link: Link,
    variables: Vec<Vec<String>>,
}

/// A launch whose memory has been read, and that is to be submitted next.
pub struct Watch {
    link: Link,
    turn: Turn,
}

type Progress = Box<dyn FnMut() -> Option<Outcome> + Send>;

/// A launch that the application could not be held up for.
pub struct Overdue {
    link: Link,
    progress: Progress,
}

pub fn ask(program: &Program, kernel: &str) -> Option<Plan> {
    let mut link = Link::take()?;
    let order = link.open(&Report::Ask { program: program.id, kernel: kernel.into() }, Some(program))?;
    link.give_back();
    if let Order::Plan { plan } = order { Some(plan) } else { None }
}

pub fn offer(offer: Offer, program: Option<&Program>) -> Option<Wanted> {
    let (mut link, offer) = (Link::take()?, Offer { program: program.map(|program| program.id), ..offer }.into());
    if let Order::Record { variables } = link.open(&Report::Offer { offer }, program)? {
        return Some(Wanted { link, variables });
    }
    link.give_back();
    None
}

/// Reports the overdue launches that have ended since.
pub fn look_at_overdue() {
    let overdue = std::mem::take(&mut *lock(&process().overdue));
    for mut launch in overdue {
        match (launch.progress)() {
            Some(outcome) => drop(launch.link.exchange(&Report::Ended { outcome, is_late: true })),
            None => lock(&process().overdue).push(launch),
        }
    }
}

impl Wanted {
    /// The caller must hold no [`turns::Submission`].
    pub fn begin(mut self, place: &impl Place) -> Option<Watch> {
        let turn = match settle(place) {
            Ok(turn) => turn,
            Err(reason) => {
                self.give_up(reason);
                return None;
            }
        };
        let locate = |name: &String| {
            let (address, size) = place.variable(&CString::new(&**name).ok()?).filter(|it| it.0 != 0 && it.1 != 0)?;
            Some(Region { address: address as u64, size: size as u64, is_variable: true, ..Region::default() })
        };
        let variables: Vec<_> = self.variables.iter().map(|names| names.iter().find_map(locate)).collect();
        let mut regions = process().allocations.regions(place.context());
        regions.extend(variables.iter().flatten().cloned());
        let scene = Scene {
            process: process().id,
            regions,
            variables: variables.into_iter().map(|region| Some(region?.address)).collect(),
            executes: place.executes(),
            exposed: lock(&process().exposed).iter().cloned().collect(),
        };
        if let Order::Go = serve_reads(&mut self.link, &turn, place, Report::Ready { scene })? {
            return Some(Watch { link: self.link, turn });
        }
        self.link.give_back();
        None
    }

    pub fn give_up(mut self, reason: &str) {
        if self.link.exchange(&Report::Trouble { reason: reason.into() }).is_some() {
            self.link.give_back();
        }
    }
}

fn settle(place: &impl Place) -> Result<Turn, &'static str> {
    let turn = Turn::take(place.patience()).ok_or(OTHER_THREAD)?;
    place.drain(place.patience()).then_some(()).ok_or(UNFINISHED)?;
    look_at_overdue();
    place.is_free_to_start().then_some(turn).ok_or(WAITS_FOR_EVENT)
}

impl Watch {
    /// `progress` says how the launch has ended, if it has.
    pub fn end(mut self, place: &impl Place, mut progress: impl FnMut() -> Option<Outcome> + Send + 'static) {
        let Some(outcome) = turns::poll(turns::patience(), &mut progress) else {
            return lock(&process().overdue).push(Overdue { link: self.link, progress: Box::new(progress) });
        };
        if serve_reads(&mut self.link, &self.turn, place, Report::Ended { outcome, is_late: false }).is_some() {
            self.link.give_back();
        }
    }
}

/// Gives the first order that is no read.
fn serve_reads(link: &mut Link, turn: &Turn, place: &impl Place, mut report: Report) -> Option<Order> {
    loop {
        let (region, offset, size) = match link.exchange(&report)? {
            Order::Read { region, offset, size } => (region, offset, size),
            order => return Some(order),
        };
        let mut bytes = vec![0; size as usize];
        report = match place.read(&region, offset as usize, &mut bytes) {
            Ok(()) if turn.is_disturbed() => Report::Trouble { reason: OTHER_THREAD.into() },
            Ok(()) => Report::Contents { bytes: bytes.into() },
            Err(reason) => Report::Trouble { reason },
        };
    }
}
