//! The hooks on appending a launch, and on executing lists.

use std::sync::Arc;

use super::super::foreign::{Word, call, items};
use super::super::process::lock;
use super::super::turns::Submission;
use super::super::watch::{self, Wanted, Watch};
use super::super::wire::{Offer, Outcome};
use super::api::{After, Head, Hook, NULL, after, error_name, trace, ze};
use super::device::{self, Site};
use super::kernels::{self, Launch};
use super::streams::{self, Stream};
use super::{lists, objects};

const COOPERATIVE: u32 = 0x2_0036;
const INDIRECT: &str = "its number of groups is in the device's memory";

type Groups = *const [u32; 3];
type Handles = *const Word;

pub fn hooks() -> Vec<Hook> {
    vec![
        trace!("CommandListAppendLaunchKernel", |list: Word,
                                                 kernel: Word,
                                                 groups: Groups,
                                                 _d: Word,
                                                 count: u32,
                                                 waits: Handles| {
            // SAFETY: they are the application's arguments.
            append(list, unsafe { describe(*kernel, *groups, NULL, *count, *waits) })
        }),
        trace!(
            "CommandListAppendLaunchCooperativeKernel",
            |list: Word, kernel: Word, groups: Groups, _d: Word, count: u32, waits: Handles| {
                // SAFETY: as above.
                append(list, unsafe { describe(*kernel, *groups, NULL, *count, *waits) })
            }
        ),
        trace!(
            "CommandListAppendLaunchKernelWithParameters",
            |list: Word, kernel: Word, groups: Groups, next: Word, _e: Word, count: u32, waits: Handles| {
                // SAFETY: as above.
                append(list, unsafe { describe(*kernel, *groups, *next, *count, *waits) })
            }
        ),
        trace!(
            "CommandListAppendLaunchKernelWithArguments",
            |list: Word,
             kernel: Word,
             groups: [u32; 3],
             group: [u32; 3],
             values: *const *const u8,
             next: Word,
             _g: Word,
             count: u32,
             waits: Handles| {
                // SAFETY: as above.
                append(list, unsafe {
                    kernels::set_all(*kernel, *group, *values);
                    describe(*kernel, groups, *next, *count, *waits)
                })
            }
        ),
        trace!("CommandListAppendLaunchKernelIndirect", |list: Word, kernel: Word| append(list, indirect(*kernel))),
        trace!("CommandListAppendLaunchMultipleKernelsIndirect", |list: Word, count: u32, kernels: Handles| {
            // SAFETY: the list is null or has that many kernels.
            let kernels = unsafe { items(*kernels, *count as usize) };
            kernels
                .iter()
                .map(|&kernel| indirect(kernel))
                .for_each(|it| drop(watch::offer(it.offer, it.program.as_deref())));
            lists::appends(list)
        }),
        trace!("CommandQueueExecuteCommandLists", |queue: Word, count: u32, lists: Handles| {
            let queue = *queue;
            // SAFETY: the application's queue, and closed lists of its own or the library's.
            execute(queue, count, lists, |lists| unsafe {
                ze!(zeCommandQueueExecuteCommandLists(queue, lists.len() as u32, lists.as_ptr(), NULL))
            })
        }),
        trace!(
            "CommandListImmediateAppendCommandListsExp",
            |list: Word, count: u32, lists: Handles, _d: Word, wait_count: u32, waits: Handles| {
                execute_in_list(*list, count, lists, wait_count, waits)
            }
        ),
        trace!(
            "CommandListImmediateAppendCommandListsWithParameters",
            |list: Word, count: u32, lists: Handles, _d: Word, _e: Word, wait_count: u32, waits: Handles| {
                execute_in_list(*list, count, lists, wait_count, waits)
            }
        ),
    ]
}

/// # Safety
/// Each pointer is null, or what a launch takes.
unsafe fn describe(kernel: Word, groups: Groups, mut next: Word, count: u32, waits: Handles) -> Launch {
    // SAFETY: the caller's promise.
    unsafe {
        let mut launch = kernels::describe(kernel, groups.as_ref().copied().unwrap_or_default());
        while let Some(extension) = (next as *const Head).as_ref() {
            if extension.kind != COOPERATIVE {
                launch.offer.obstacle = Some("it has an extension that is not known".into());
            }
            next = extension.next;
        }
        Launch { waits: items(waits, count as usize).into(), ..launch }
    }
}

fn indirect(kernel: Word) -> Launch {
    let mut launch = kernels::describe(kernel, [1; 3]);
    launch.offer.obstacle = Some(INDIRECT.into());
    launch
}

fn append(handle: &mut Word, launch: Launch) -> After {
    if let Some(list) = lists::find(*handle) {
        return lists::append_launch(list, handle, launch);
    }
    let stream = streams::find(*handle)?;
    let (wanted, site) = (offer(&launch, &stream), Site { stream, module: launch.module, waits: launch.waits });
    match wanted.and_then(|wanted| wanted.begin(&site)) {
        Some(watch) => after(move |result| end(watch, &site, result)),
        None => lists::submits(),
    }
}

fn offer(launch: &Launch, stream: &Stream) -> Option<Wanted> {
    let mut offer = Offer { device: device::describe(stream.device), ..launch.offer.clone() };
    if objects().captures_graphs {
        offer.obstacle = Some("the application captures graphs, whose runs are not counted".into());
    }
    watch::offer(offer, launch.program.as_deref())
}

/// `result` is that of submitting it.
fn end(watch: Watch, site: &Site, result: u32) {
    if result != 0 {
        return watch.end(site, move || Some(Outcome::Refused { error: error_name(result) }));
    }
    let (stream, is_marked) = (site.stream.clone(), site.stream.mark());
    watch.end(site, move || match stream.result().filter(|_| is_marked)? {
        0 => Some(Outcome::Finished),
        result => Some(Outcome::Failed { error: error_name(result) }),
    });
}

fn execute_in_list(
    list: Word,
    count: &mut u32,
    lists: &mut Handles,
    wait_count: &mut u32,
    waits: &mut Handles,
) -> After {
    execute(list, count, lists, |lists| {
        // SAFETY: as for a queue, with the application's events.
        let result = unsafe {
            ze!(zeCommandListImmediateAppendCommandListsExp(
                list,
                lists.len() as u32,
                lists.as_ptr(),
                NULL,
                *wait_count,
                *waits
            ))
        };
        // The lists may reset them, so they are waited for once.
        if result == 0 {
            (*wait_count, *waits) = (0, std::ptr::null());
        }
        result
    })
}

/// Submits the parts up to each wanted launch, and then that launch alone. The application's own call gets the rest,
/// which is never nothing, so it signals its fence or event. It also gets whatever the driver refused, and so its
/// error.
fn execute(stream: Word, count: &mut u32, handles: &mut Handles, mut submit: impl FnMut(&[Word]) -> u32) -> After {
    // SAFETY: the list is null or has that many handles.
    let given = unsafe { items(*handles, *count as usize) };
    let lists: Option<Vec<_>> = given.iter().map(|&handle| lists::find(handle)).collect();
    let (Some(stream), Some(lists)) = (streams::find(stream), lists.filter(|lists| !lists.is_empty())) else {
        return lists::submits();
    };
    let is_valid = lists.iter().all(|list| lock(list).is_closed);
    let mut pending = Vec::new();
    for part in lists.iter().flat_map(|list| lock(list).parts.clone()) {
        let mut has_run = false;
        for launch in part.launches.iter().filter(|_| is_valid) {
            if let Some(wanted) = offer(launch, &stream) {
                let site = Site { stream: Arc::clone(&stream), module: launch.module, waits: launch.waits.clone() };
                has_run = run_alone(wanted, &site, part.handle, &mut pending, &mut submit);
            }
        }
        pending.extend((!has_run).then_some(part.handle));
    }
    (*count, *handles) = (pending.len() as u32, pending.as_ptr());
    let submission = Submission::begin();
    after(|_| drop((submission, pending)))
}

/// Says whether the part has been submitted.
fn run_alone(
    wanted: Wanted,
    site: &Site,
    part: Word,
    pending: &mut Vec<Word>,
    submit: &mut impl FnMut(&[Word]) -> u32,
) -> bool {
    let submission = Submission::begin();
    if !pending.is_empty() && submit(pending) != 0 {
        wanted.give_up("the driver refused the commands before it");
        return false;
    }
    pending.clear();
    drop(submission);
    let Some(watch) = wanted.begin(site) else { return false };
    let result = submit(&[part]);
    end(watch, site, result);
    result == 0
}
