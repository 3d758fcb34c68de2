//! Hooks on whatever gives a queue work, and waiting for all of it.

use std::time::Duration;

use super::super::foreign::{Word, call, items};
use super::super::process::process;
use super::super::turns::{Submission, poll};
use super::super::watch::look_at_overdue;
use super::api::{Entry, Hooks, NULL, below, entry, event_status, hook, release_event};
use super::objects;

macro_rules! enqueues {
    ($entry:ident, $($name:ident)*) => {
        entry!($entry, |pass, queue: Word $(, $name: Word)*| -> i32 { submit(queue, pass) })
    };
}

macro_rules! maps {
    ($entry:ident, $($name:ident)*) => {
        entry!($entry, |pass, queue: Word $(, $name: Word)*| -> Word {
            let mut address = NULL;
            submit(queue, || {
                address = pass();
                (address == NULL).into()
            });
            address
        })
    };
}

pub fn hooks() -> Hooks {
    vec![
        enqueues!(EnqueueReadBuffer, b c d e f g h i),
        enqueues!(EnqueueWriteBuffer, b c d e f g h i),
        enqueues!(EnqueueCopyBuffer, b c d e f g h i),
        enqueues!(EnqueueFillBuffer, b c d e f g h i),
        enqueues!(EnqueueReadBufferRect, b c d e f g h i j k l m n),
        enqueues!(EnqueueWriteBufferRect, b c d e f g h i j k l m n),
        enqueues!(EnqueueCopyBufferRect, b c d e f g h i j k l m),
        enqueues!(EnqueueReadImage, b c d e f g h i j k),
        enqueues!(EnqueueWriteImage, b c d e f g h i j k),
        enqueues!(EnqueueCopyImage, b c d e f g h i),
        enqueues!(EnqueueFillImage, b c d e f g h),
        enqueues!(EnqueueCopyImageToBuffer, b c d e f g h i),
        enqueues!(EnqueueCopyBufferToImage, b c d e f g h i),
        maps!(EnqueueMapBuffer, b c d e f g h i j),
        maps!(EnqueueMapImage, b c d e f g h i j k l),
        enqueues!(EnqueueUnmapMemObject, b c d e f),
        enqueues!(EnqueueMigrateMemObjects, b c d e f g),
        enqueues!(EnqueueNativeKernel, b c d e f g h i j),
        enqueues!(EnqueueWaitForEvents, b c),
        enqueues!(EnqueueMarkerWithWaitList, b c d),
        enqueues!(EnqueueBarrierWithWaitList, b c d),
        enqueues!(EnqueueAcquireGlObjects, b c d e f),
        enqueues!(EnqueueReleaseGlObjects, b c d e f),
        enqueues!(EnqueueSvmMemcpy, b c d e f g h),
        enqueues!(EnqueueSvmMemFill, b c d e f g h),
        enqueues!(EnqueueSvmMap, b c d e f g h),
        enqueues!(EnqueueSvmUnmap, b c d e),
        enqueues!(EnqueueSvmMigrateMem, b c d e f g h),
        entry!(EnqueueSvmFree, |pass,
                                queue: Word,
                                count: u32,
                                addresses: *const Word,
                                d: Word,
                                e: Word,
                                f: Word,
                                g: Word,
                                h: Word|
         -> i32 {
            // SAFETY: the list is null or has that many addresses.
            let addresses = unsafe { items(addresses, count as usize) };
            addresses.iter().for_each(|&address| process().allocations.remove(address));
            submit(queue, pass)
        }),
        entry!(ReleaseCommandQueue, |pass, queue: Word| -> i32 {
            let _submission = Submission::begin();
            // Its work goes on after its last release.
            if objects().queues.remove(&queue) {
                mark(queue);
                has_finished();
            }
            pass()
        }),
        entry!(Finish, |pass, queue: Word| -> i32 { after_waiting(pass()) }),
        entry!(WaitForEvents, |pass, count: Word, events: Word| -> i32 { after_waiting(pass()) }),
        entry!(CreateUserEvent, |pass, context: Word, error: Word| -> Word {
            let event = pass();
            objects().unset_user_events.extend(Some(event).filter(|&event| event != NULL));
            event
        }),
        entry!(SetUserEventStatus, |pass, event: Word, status: i32| -> i32 {
            let status = pass();
            objects().unset_user_events.remove(&event);
            status
        }),
    ]
}

fn after_waiting(status: i32) -> i32 {
    look_at_overdue();
    status
}

pub fn submit(queue: Word, pass: impl FnOnce() -> i32) -> i32 {
    let (_submission, status) = (Submission::begin(), pass());
    note_work(queue, status);
    after_waiting(status)
}

pub fn note_work(queue: Word, status: i32) {
    objects().queues.extend(Some(queue).filter(|&queue| status == 0 && queue != NULL));
}

/// Puts a marker behind all that the queue has, and sends it to the device.
fn mark(queue: Word) -> bool {
    let mut marker = NULL;
    // SAFETY: the queue is live, since a release takes it out of `queues` first, and never during a recording.
    let is_marked = unsafe {
        let status = below!(EnqueueMarkerWithWaitList(queue, 0_u32, NULL, &raw mut marker));
        below!(Flush(queue));
        status == 0
    };
    objects().markers.extend(is_marked.then_some(marker));
    is_marked
}

fn has_finished() -> bool {
    let markers = std::mem::take(&mut objects().markers);
    let (pending, finished): (Vec<_>, _) = markers.into_iter().partition(|&marker| event_status(marker) > 0);
    finished.into_iter().for_each(release_event);
    objects().markers.extend(&pending);
    pending.is_empty()
}

pub fn drain(limit: Duration) -> bool {
    let queues = objects().queues.clone();
    queues.into_iter().all(mark) && poll(limit, || has_finished().then_some(())).is_some()
}
