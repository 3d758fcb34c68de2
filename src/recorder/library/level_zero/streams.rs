//! Queues and immediate lists, which are what gives a device work, and waiting for them.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::super::foreign::{Word, call};
use super::super::process::lock;
use super::super::turns::{SHORT_WAIT, Submission, poll};
use super::super::watch::look_at_overdue;
use super::api::{After, DEVICE_LOST, Descriptor, Hook, NOT_READY, NULL, after, on_success, trace, ze};
use super::objects;

const POOL_DESCRIPTOR: u32 = 0x10;
const EVENT_DESCRIPTOR: u32 = 0x11;
const VISIBLE_TO_HOST: u32 = 1;
const HOST_SCOPE: u32 = 4;

pub struct Stream {
    pub handle: Word,
    pub context: Word,
    pub device: Word,
    wait: Wait,
    state: Mutex<State>,
}

#[derive(Clone, Copy, PartialEq)]
/// What is waited for.
enum Wait {
    Queue,
    List,
    /// Older drivers and loaders cannot wait for a list, so it gets a barrier with an event of the library's.
    Event,
}

#[derive(Default)]
struct State {
    pool: Word,
    event: Word,
    is_marked: bool,
    is_destroyed: bool,
}

pub fn hooks() -> Vec<Hook> {
    vec![
        trace!("CommandQueueCreate", |context: Word, device: Word, _c: Word, out: *const Word| {
            creates(*context, *device, *out, true)
        }),
        trace!("CommandListCreateImmediate", |context: Word, device: Word, _c: Word, out: *const Word| {
            creates(*context, *device, *out, false)
        }),
        trace!("CommandQueueDestroy", |queue: Word| {
            forget(*queue);
            None
        }),
        trace!("CommandQueueSynchronize", |_object: Word| after(has_waited)),
        trace!("CommandListHostSynchronize", |_object: Word| after(has_waited)),
        trace!("EventHostSynchronize", |_object: Word| after(has_waited)),
        trace!("EventQueryStatus", |_object: Word| after(has_waited)),
        trace!("FenceHostSynchronize", |_object: Word| after(has_waited)),
    ]
}

/// Intel's driver notices a hang only in a long wait, which the library never makes.
fn has_waited(result: u32) {
    objects().is_device_lost |= result == DEVICE_LOST;
    look_at_overdue();
}

fn creates(context: Word, device: Word, out: *const Word, is_queue: bool) -> After {
    on_success(move || {
        // SAFETY: the driver has written there.
        let handle = unsafe { *out };
        let wait = match is_queue {
            true => Wait::Queue,
            // SAFETY: the driver has just made the list.
            false if unsafe { ze!(zeCommandListHostSynchronize(handle, 0_u64)) } <= NOT_READY => Wait::List,
            false => Wait::Event,
        };
        objects().streams.insert(handle, Stream { handle, context, device, wait, state: Mutex::default() }.into());
    })
}

pub fn find(handle: Word) -> Option<Arc<Stream>> {
    objects().streams.get(&handle).cloned()
}

/// Before it is destroyed.
pub fn forget(handle: Word) {
    let _submission = Submission::begin();
    look_at_overdue();
    let Some(stream) = objects().streams.remove(&handle) else { return };
    // The application has waited for its own commands, and the marker is right behind them.
    let is_idle = stream.wait != Wait::Event || poll(SHORT_WAIT, || stream.result()).is_some();
    let mut state = lock(&stream.state);
    state.is_destroyed = true;
    if is_idle && state.event != NULL {
        // SAFETY: they are the library's, and nothing is about to signal the event.
        unsafe { (ze!(zeEventDestroy(state.event)), ze!(zeEventPoolDestroy(state.pool))) };
    }
}

pub fn forget_context(context: Word) {
    let streams: Vec<_> = objects().streams.values().filter(|it| it.context == context).map(|it| it.handle).collect();
    streams.into_iter().for_each(forget);
}

impl Stream {
    /// From now on [`Self::result`] waits for all that it has been given. The last mark must have been reached.
    pub fn mark(&self) -> bool {
        let mut state = lock(&self.state);
        if self.wait != Wait::Event || state.is_destroyed {
            return true;
        }
        let pool = Descriptor::new(POOL_DESCRIPTOR, [VISIBLE_TO_HOST, 1]);
        let event = Descriptor::new(EVENT_DESCRIPTOR, [0, HOST_SCOPE, HOST_SCOPE]);
        // SAFETY: the list is live, and no other thread appends to it during a turn.
        state.is_marked = unsafe {
            let has_event = match state.event {
                NULL => {
                    ze!(zeEventPoolCreate(self.context, &raw const pool, 0_u32, NULL, &raw mut state.pool)) == 0
                        && ze!(zeEventCreate(state.pool, &raw const event, &raw mut state.event)) == 0
                }
                used => ze!(zeEventHostReset(used)) == 0,
            };
            has_event && ze!(zeCommandListAppendBarrier(self.handle, state.event, 0_u32, NULL)) == 0
        };
        state.is_marked
    }

    /// `None` while it is busy.
    pub fn result(&self) -> Option<u32> {
        let state = lock(&self.state);
        // SAFETY: neither has been destroyed.
        let result = unsafe {
            match (state.is_destroyed, self.wait, state.is_marked) {
                (false, Wait::Queue, _) => ze!(zeCommandQueueSynchronize(self.handle, 0_u64)),
                (false, Wait::List, _) => ze!(zeCommandListHostSynchronize(self.handle, 0_u64)),
                (false, Wait::Event, true) => ze!(zeEventHostSynchronize(state.event, 0_u64)),
                _ => 0,
            }
        };
        if result == NOT_READY { objects().is_device_lost.then_some(DEVICE_LOST) } else { Some(result) }
    }
}

pub fn drain(limit: Duration) -> bool {
    let streams: Vec<_> = objects().streams.values().cloned().collect();
    let wait = || poll(limit, || streams.iter().all(|stream| stream.result().is_some()).then_some(())).is_some();
    wait() && streams.iter().all(|stream| stream.mark()) && wait()
}
