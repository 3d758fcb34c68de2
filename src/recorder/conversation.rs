//! `capture`'s end of one connection from the library: it decides on each launch, and asks for its memory.
//!
//! An error here is the reason why a launch is left out or its output unknown, and never ends the recording.

use std::io;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, anyhow, bail, ensure};
use rustc_hash::{FxHashMap, FxHashSet};

use super::arguments::Reach;
use super::contents::{CHUNK_BYTES, Unfinished};
use super::format::{Blob, Device, Ending, GroupSize, Record, StoredAllocation, StoredLaunch};
use super::programs::{Kept, Kernel, Program};
use super::tally::{Limits, Tally};
use super::variables::Uses;
use super::wire::{self, Offer, Order, Outcome, Plan, Region, Report, Scene};
use super::write::Writer;
use crate::drivers::Api;
use crate::launch::Kind;
use crate::process::lock;

const READ_BYTES: usize = 16 * CHUNK_BYTES;
const EXECUTES_NOTHING: &str = "the driver executes nothing, as when it is told to do without a GPU";
const CANNOT_WRITE: &str = "the recording could not be written";
const ENDED: &str = "the application ended while it was being recorded";

/// What all connections share.
pub struct Recorder {
    pub limits: Limits,
    /// Held while memory is read, so that what a dropped launch stored can be taken back.
    pub writer: Mutex<Writer>,
    pub tally: Mutex<Tally>,
    programs: Mutex<FxHashMap<u64, Result<Arc<Program>, String>>>,
    variables: Mutex<Uses>,
    /// The process and the address of each allocation that a thread other than its maker has launched on.
    passed_between_threads: Mutex<FxHashSet<(u64, u64)>>,
}

struct Conversation<'a> {
    recorder: &'a Recorder,
    stream: &'a UnixStream,
}

/// A launch that is in the journal, and has yet to end.
struct Begun {
    regions: Vec<Region>,
    executes: bool,
}

impl Recorder {
    pub fn new(limits: Limits, writer: Writer) -> Self {
        let (tally, programs, variables, passed_between_threads) = Default::default();
        Self { limits, writer: writer.into(), tally, programs, variables, passed_between_threads }
    }

    /// Until the connection ends.
    pub fn serve(&self, stream: &UnixStream) {
        let conversation = Conversation { recorder: self, stream };
        while conversation.answer().is_ok() {}
    }
}

impl Conversation<'_> {
    fn answer(&self) -> io::Result<()> {
        let order = match wire::receive(self.stream)? {
            Report::Ask { program, kernel } => Order::Plan { plan: self.plan(program, kernel).unwrap_or_default() },
            Report::Offer { offer } => {
                self.launch(&offer)?;
                Order::Done
            }
            _ => return Err(io::ErrorKind::InvalidData.into()),
        };
        wire::send(self.stream, &order)
    }

    fn exchange(&self, order: &Order) -> io::Result<Report> {
        wire::send(self.stream, order)?;
        wire::receive(self.stream)
    }

    fn kernel(&self, program: Option<u64>, name: &str) -> Result<(Arc<Program>, Arc<Kernel>)> {
        let id = program.context("its program was made in a way that is not followed, or before a fork")?;
        if !lock(&self.recorder.programs).contains_key(&id) {
            let Ok(Report::Program { program }) = self.exchange(&Order::SendProgram) else { bail!(ENDED) };
            let program = Program::new(&program).map(Arc::new).map_err(|error| format!("{error:#}"));
            lock(&self.recorder.programs).insert(id, program);
        }
        let program = lock(&self.recorder.programs)[&id].clone().map_err(|reason| anyhow!(reason))?;
        let kernel = program.kernel(name)?;
        Ok((program, kernel))
    }

    fn plan(&self, program: u64, name: String) -> Option<Plan> {
        let (_, kernel) = self.kernel(Some(program), &name).ok()?;
        let parameters = kernel.signature.iter().flat_map(|signature| &signature.parameters);
        let sizes = parameters.map(|parameter| match parameter.kind {
            Kind::Local => None,
            Kind::Value => Some(parameter.shape.size as u64),
            _ => Some(size_of::<usize>() as u64),
        });
        let room = lock(&self.recorder.tally).room(&self.recorder.limits, &(Some(kernel.identity), name));
        Some(Plan { room, sizes: sizes.collect() })
    }

    fn launch(&self, offer: &Offer) -> io::Result<()> {
        let known = self.kernel(offer.program, &offer.kernel);
        let index = lock(&self.recorder.tally).count(&offer.kernel);
        match self.accept(index, offer, known).and_then(|(program, kernel)| self.begin(index, offer, &program, &kernel))
        {
            Ok(begun) => self.end(index, &begun),
            Err(reason) => {
                lock(&self.recorder.tally).leave_out(index, &offer.kernel, format!("{reason:#}"));
                Ok(())
            }
        }
    }

    /// What can be decided without holding the application up.
    fn accept(
        &self,
        index: u64,
        offer: &Offer,
        known: Result<(Arc<Program>, Arc<Kernel>)>,
    ) -> Result<(Arc<Program>, Arc<Kernel>)> {
        let mut tally = lock(&self.recorder.tally);
        known.iter().for_each(|(_, kernel)| lock(&self.recorder.variables).count(&kernel.variables));
        let key = (known.as_ref().ok().map(|(_, kernel)| kernel.identity), offer.kernel.clone());
        if let Some(objection) = tally.objection(&self.recorder.limits, index, &key) {
            bail!(objection);
        }
        let (program, kernel) = known?;
        if let Some(obstacle) = &offer.obstacle {
            bail!("{obstacle}");
        }
        ensure!(!offer.global.is_empty() && !offer.global.contains(&0), "it has no work-items");
        tally.attempt(key);
        Ok((program, kernel))
    }

    fn begin(&self, index: u64, offer: &Offer, program: &Program, kernel: &Kernel) -> Result<Begun> {
        let variables = kernel.variables.iter().map(|variable| variable.names.clone().unwrap_or_default()).collect();
        let scene = match self.exchange(&Order::Record { variables }) {
            Ok(Report::Ready { scene }) => scene,
            Ok(Report::Trouble { reason }) => bail!(reason),
            _ => bail!(ENDED),
        };
        let (kept, variables) = self.keep(program, kernel, &scene)?;
        let mut reach = Reach::new(&scene.regions);
        let mut args = reach.arguments(&offer.arguments, kernel.signature.as_ref())?;
        for address in variables {
            args.push(reach.pointer(address)?);
        }
        self.all_or_nothing(|writer| {
            ensure!(!writer.is_journal_half_full(), "the recording has as many launches as one can");
            let mut allocations = Vec::new();
            while let Some((region, image)) = reach.found.get(allocations.len()).cloned() {
                let before =
                    self.store(writer, &region, |bytes| if image.is_none() { reach.follow(bytes) } else { Ok(()) })?;
                allocations.push(StoredAllocation {
                    address: Some(region.address).filter(|&it| it != 0),
                    image,
                    before,
                });
            }
            let regions: Vec<_> = reach.found.iter().map(|(region, _)| region.clone()).collect();
            self.ensure_steady(writer, &regions, allocations.iter().map(|allocation| allocation.before))?;
            let wire::Device { is_level_zero, name, pci_id, ip_version } = offer.device.clone();
            let [pci_id, ip_version, sub_group_size] =
                [pci_id, ip_version, offer.sub_group_size].map(|number| number?.try_into().ok());
            let launch = StoredLaunch {
                index,
                kernel: offer.kernel.clone(),
                program: writer.program(&kept.stored, &kept.files).context(CANNOT_WRITE)?,
                device: Device {
                    api: if is_level_zero { Api::LevelZero } else { Api::Opencl },
                    name,
                    pci_id,
                    ip_version,
                },
                global: offer.global.clone(),
                local: offer.local.clone(),
                group_size: match (offer.is_local_given, offer.local.is_empty()) {
                    (true, _) => GroupSize::Given,
                    (false, false) => GroupSize::Told,
                    (false, true) => GroupSize::Untold,
                },
                offset: offer.offset.clone(),
                sub_group_size,
                doubt: self.doubt(offer, &scene, &reach),
                executes_nothing: !scene.executes,
                allocations,
                args,
            };
            writer.record(&Record::Launch(launch.into())).context(CANNOT_WRITE)?;
            Ok(Begun { regions, executes: scene.executes })
        })
    }

    /// The program to keep, and the addresses of the variables that may have changed, which become arguments.
    fn keep(&self, program: &Program, kernel: &Kernel, scene: &Scene) -> Result<(Arc<Kept>, Vec<u64>)> {
        let (mut changer, mut passed, mut addresses) = ("", Vec::new(), Vec::new());
        for (variable, &address) in kernel.variables.iter().zip(&scene.variables) {
            if let Some(who) = lock(&self.recorder.variables).changer(variable, &scene.exposed) {
                changer = who;
                passed.push(variable);
                addresses.push(address);
            }
        }
        let kept = Option::from_iter(addresses).and_then(|addresses| Some((program.kept(kernel, &passed)?, addresses)));
        kept.with_context(|| {
            format!(
                "it may use a program-scope variable that {changer} may have changed, and that could not be recorded"
            )
        })
    }

    fn doubt(&self, offer: &Offer, scene: &Scene, reach: &Reach) -> Option<String> {
        let (on_host, on_device): (Vec<_>, Vec<_>) = reach.found.iter().map(|it| &it.0).partition(|it| it.is_on_host);
        let (mut passed, key) =
            (lock(&self.recorder.passed_between_threads), |it: &&Region| (scene.process, it.address));
        passed.extend(on_host.iter().filter(|region| region.is_from_other_thread).map(key));
        let doubt = if !scene.executes && !on_device.is_empty() {
            "the driver executes nothing, so the device's memory does not hold the application's data"
        } else if on_host.iter().any(|region| passed.contains(&key(region))) {
            "it reaches memory that another host thread has, and may have touched meanwhile"
        } else if !offer.indirect.iter().all(|&address| address == 0 || reach.includes(address)) {
            "the application says that it reaches memory to which no pointer was found"
        } else {
            return reach.doubt.clone();
        };
        Some(doubt.into())
    }

    fn end(&self, index: u64, Begun { regions, executes }: &Begun) -> io::Result<()> {
        let Report::Ended { outcome, is_late } = self.exchange(&Order::Go)? else {
            return Err(io::ErrorKind::InvalidData.into());
        };
        let ending = match outcome {
            Outcome::Finished => Ending::Finished,
            Outcome::Refused { error } => Ending::Refused(error),
            Outcome::Failed { error } => Ending::Failed(error),
        };
        let after = self.all_or_nothing(|writer| {
            ensure!(ending == Ending::Finished, "it did not run to its end");
            ensure!(executes, EXECUTES_NOTHING);
            ensure!(!is_late, "it ran for longer than the application could be held up (--wait)");
            let after =
                regions.iter().map(|region| self.store(writer, region, |_| Ok(()))).collect::<Result<Vec<_>>>()?;
            self.ensure_steady(writer, regions, after.iter().copied())?;
            Ok(after)
        });
        let after = after.map_err(|reason| format!("{reason:#}"));
        lock(&self.recorder.writer).record(&Record::End { index, ending, after })
    }

    fn all_or_nothing<T>(&self, store: impl FnOnce(&mut Writer) -> Result<T>) -> Result<T> {
        let mut writer = lock(&self.recorder.writer);
        let size = writer.contents.size();
        store(&mut writer).or_else(|reason| {
            writer.contents.cut_to(size).context(CANNOT_WRITE)?;
            Err(reason)
        })
    }

    /// Reads a region into the recording, and shows `look` each piece.
    fn store(&self, writer: &mut Writer, region: &Region, mut look: impl FnMut(&[u8]) -> Result<()>) -> Result<Blob> {
        let (mut blob, cap) = (Unfinished::default(), self.recorder.limits.bytes);
        let step = if region.is_image { region.size.max(1) } else { READ_BYTES as u64 };
        for offset in (0..region.size).step_by(step as usize) {
            let read = Order::Read { region: region.clone(), offset, size: step.min(region.size - offset) };
            let bytes = match self.exchange(&read) {
                Ok(Report::Contents { bytes }) => bytes,
                Ok(Report::Trouble { reason }) => bail!(reason),
                _ => bail!(ENDED),
            };
            look(&bytes)?;
            writer.contents.extend(&mut blob, &bytes).context(CANNOT_WRITE)?;
            ensure!(writer.size() <= cap, "over the cap of {} MiB on the recording (--max-size)", cap >> 20);
        }
        writer.contents.finish(blob).context(CANNOT_WRITE)
    }

    /// Reads again what the host can write to with no call of the API, which catches a thread that is doing so.
    fn ensure_steady(&self, writer: &mut Writer, regions: &[Region], blobs: impl Iterator<Item = Blob>) -> Result<()> {
        for (region, blob) in regions.iter().zip(blobs).filter(|(region, _)| region.is_on_host) {
            ensure!(self.store(writer, region, |_| Ok(()))? == blob, "a host thread was writing to its memory");
        }
        Ok(())
    }
}
