//! Regular command lists. Memory can be read only between submissions, so a launch that may be wanted gets a list of
//! its own, and what is appended after it goes to another. The application's handle is the first of these parts.

use std::ffi::c_char;
use std::sync::{Arc, Mutex};

use super::super::foreign::{Word, call, text};
use super::super::process::lock;
use super::super::turns::Submission;
use super::super::watch;
use super::super::wire::Offer;
use super::api::{After, Descriptor, Hook, NULL, after, error_name, on_success, trace, ze};
use super::kernels::Launch;
use super::{objects, streams};

/// Each part takes the driver some memory.
const MOST_SPLITS: usize = 256;
const CANNOT_SPLIT: &str = "its command list could not be split around it";
const CLONEABLE: u32 = 1 << 4;

pub struct List {
    context: Word,
    device: Word,
    /// Its group of queues and its flags.
    descriptor: Descriptor<2>,
    /// Why it cannot be split.
    obstacle: Option<&'static str>,
    /// Never empty. Only the last can be open.
    pub parts: Vec<Part>,
    pub is_closed: bool,
}

#[derive(Clone)]
pub struct Part {
    pub handle: Word,
    /// One with no obstacle is all that its part holds.
    pub launches: Vec<Arc<Launch>>,
}

pub fn find(handle: Word) -> Option<Arc<Mutex<List>>> {
    objects().lists.get(&handle).cloned()
}

/// For every function that appends something other than a launch.
pub fn any_append() -> Hook {
    trace!("", |list: Word| appends(list))
}

pub fn appends(handle: &mut Word) -> After {
    match find(*handle) {
        Some(list) => *handle = lock(&list).last().handle,
        None => return submits(),
    }
    None
}

pub fn submits() -> After {
    let submission = Submission::begin();
    after(|_| drop(submission))
}

pub fn hooks() -> Vec<Hook> {
    vec![
        trace!("CommandListCreate", |context: Word,
                                     device: Word,
                                     descriptor: *const Descriptor<2>,
                                     out: *const Word| {
            let (context, device, descriptor, out) = (*context, *device, *descriptor, *out);
            on_success(move || {
                // SAFETY: the driver has accepted the one and written the other.
                let (descriptor, handle) = unsafe { (*descriptor, *out) };
                let is_special = descriptor.head.next != NULL || descriptor.fields[1] & CLONEABLE != 0;
                let obstacle = is_special.then_some("its command list is mutable, cloneable or has another extension");
                let list =
                    List { context, device, descriptor, obstacle, parts: vec![Part::new(handle)], is_closed: false };
                objects().lists.insert(handle, Arc::new(list.into()));
            })
        }),
        trace!("CommandListCreateCloneExp", |original: Word, out: *const Word| {
            let (original, out) = (find(*original)?, *out);
            on_success(move || {
                // SAFETY: the driver has written there.
                let (handle, mut original) = (unsafe { *out }, lock(&original));
                let clone = List { parts: vec![Part { handle, ..original.last().clone() }], ..*original };
                objects().lists.insert(handle, Arc::new(clone.into()));
            })
        }),
        trace!("CommandListClose", |handle: Word| {
            let list = find(*handle)?;
            *handle = lock(&list).last().handle;
            on_success(move || lock(&list).is_closed = true)
        }),
        trace!("CommandListReset", |handle: Word| {
            let Some(list) = find(*handle) else { return submits() };
            on_success(move || lock(&list).clear())
        }),
        trace!("CommandListDestroy", |handle: Word| {
            let list = objects().lists.remove(handle);
            list.map_or_else(|| streams::forget(*handle), |list| lock(&list).clear());
            None
        }),
        trace!("CommandListBeginGraphCaptureExt", |_object: Word| captures_graph()),
        trace!("CommandListBeginCaptureIntoGraphExt", |_object: Word| captures_graph()),
        trace!("DriverGetExtensionFunctionAddress", |_driver: Word, name: *const c_char| {
            let name = *name;
            // SAFETY: the driver has found this name.
            on_success(move || note_extension(unsafe { text(name) }))
        }),
    ]
}

fn captures_graph() -> After {
    objects().captures_graphs = true;
    None
}

/// Calls of it go straight to the driver.
fn note_extension(name: String) {
    objects().appends_unseen |= name.contains("Append");
}

impl Part {
    fn new(handle: Word) -> Self {
        Self { handle, launches: Vec::new() }
    }
}

impl List {
    fn last(&mut self) -> &mut Part {
        let last = self.parts.len() - 1;
        &mut self.parts[last]
    }

    fn clear(&mut self) {
        for part in self.parts.drain(1..) {
            // SAFETY: it is the library's, and the application has waited for the list that it is a part of.
            unsafe { ze!(zeCommandListDestroy(part.handle)) };
        }
        (self.last().launches, self.is_closed) = (Vec::new(), false);
    }

    /// Closes the last part and opens another.
    fn split(&mut self) -> bool {
        let (last, mut next) = (self.last().handle, NULL);
        // SAFETY: the list is open, and the descriptor has no extension that could have gone since.
        unsafe {
            if ze!(zeCommandListCreate(self.context, self.device, &raw const self.descriptor, &raw mut next)) != 0 {
                return false;
            }
            // Lists that are submitted together may overlap, where the commands of one list in order would not.
            if ze!(zeCommandListAppendBarrier(last, NULL, 0_u32, NULL)) != 0 || ze!(zeCommandListClose(last)) != 0 {
                ze!(zeCommandListDestroy(next));
                return false;
            }
        }
        self.parts.push(Part::new(next));
        true
    }

    fn try_split(&mut self, launch: &Launch) -> Result<(), &'static str> {
        self.obstacle.map_or(Ok(()), Err)?;
        if objects().appends_unseen {
            return Err("the application appends to command lists through an extension of the driver");
        }
        let launches =
            || self.parts.iter().flat_map(|part| part.launches.first()).filter(|it| it.offer.obstacle.is_none());
        if self.is_closed || launches().count() >= MOST_SPLITS {
            return Err(CANNOT_SPLIT);
        }
        let plan = launch.program.as_ref().and_then(|program| watch::ask(program, &launch.offer.kernel));
        let is_alike = |other: &&Arc<Launch>| {
            let ids = [other, launch].map(|it| it.program.as_ref().map(|program| program.id));
            other.offer.kernel == launch.offer.kernel && ids[0] == ids[1]
        };
        let is_wanted = (launches().filter(is_alike).count() as u64) < plan.unwrap_or_default().room;
        (is_wanted && self.split()).then_some(()).ok_or(CANNOT_SPLIT)
    }
}

/// Points the application's call at the part that the launch goes to.
pub fn append_launch(list: Arc<Mutex<List>>, handle: &mut Word, mut launch: Launch) -> After {
    if launch.offer.obstacle.is_none() {
        launch.offer.obstacle = lock(&list).try_split(&launch).err().map(String::from);
    }
    *handle = lock(&list).last().handle;
    after(move |result| {
        if result != 0 {
            let obstacle = Some(format!("the driver would not append it to a list ({})", error_name(result)));
            return drop(watch::offer(Offer { obstacle, ..launch.offer }, launch.program.as_deref()));
        }
        let mut list = lock(&list);
        let own = list.parts.len() - 1;
        if launch.offer.obstacle.is_none() && !list.split() {
            launch.offer.obstacle = Some(CANNOT_SPLIT.into());
        }
        list.parts[own].launches.push(launch.into());
    })
}
