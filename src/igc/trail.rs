//! Which pass IGC was running when a build ended, and which passes took its time.
//!
//! Release builds are stripped, but can dump their code around each pass. The order in which the dumps are written
//! gives the pass that was running, and the pauses between them give its time.

use std::cmp::Reverse;
use std::fs;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use regex::Regex;
use rustc_hash::{FxHashMap, FxHashSet};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::inotify;

use super::dumps::{self, READER, TRANSLATED};
use super::llvm::Ir;
use super::{Code, switches};
use crate::files;
use crate::process::{self, Cancel};
use crate::run::{Limits, Outcome, Settings};

/// The pass that emits vISA, and has that compiled.
pub const EMIT_PASS: &str = "EmitPass";
const LOOK_EVERY: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };

/// What IGC is asked to dump. Dumping has bugs of its own, so one way may work where another does not.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dumps {
    /// The whole shader dump, with the IR around each LLVM pass.
    Everything,
    /// Only the IR around each LLVM pass.
    LlvmPasses,
    VisaPasses,
}

pub struct Request {
    pub dumps: Dumps,
    /// Whether [`Trail::code`] is wanted. Otherwise each dump is deleted as it comes.
    pub keeps_code: bool,
    /// The same for the vector back end, which writes its IR to the log a word at a time.
    pub keeps_vector_code: bool,
    /// The build is stopped once it has dumped nothing for this long.
    pub patience: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    In(String),
    /// In an analysis, or in a pass whose dump is written late, such as the inliner.
    After(String),
    Unknown,
}

#[derive(Debug, Default)]
pub struct Trail {
    /// In order, with the time spent there apart from dumping. Empty if IGC left no sign.
    spans: Vec<Span>,
    /// If the last dump is invalid IR: where the first of the invalid ones was made, as `after PASS`.
    pub invalid_since: Option<String>,
}

#[derive(Debug)]
struct Span {
    place: Place,
    time: Duration,
    /// What the pass was given.
    code: Option<Code>,
}

struct Dump {
    name: String,
    /// From the start of the build to when the file was closed.
    at: Duration,
    bytes: u64,
}

impl Trail {
    /// Has `build` build a module under `settings` and IGC's keys for dumps. The outcome's log is without what those add.
    pub fn of(
        build: impl FnOnce(&Settings, &Limits) -> Result<Outcome>,
        settings: &Settings,
        limits: &Limits,
        request: &Request,
    ) -> Result<(Self, Outcome)> {
        let folder = process::scratch()?;
        let settings = with_dumps(settings, folder.path(), request)?;
        let (dumps, built, ended) = watch(folder.path(), request, &limits.cancel, |cancel| {
            build(&settings, &Limits { cancel: cancel.clone(), ..limits.clone() })
        })?;
        let mut outcome = built?;
        let trail = Self::from_log(&mut outcome, ended).unwrap_or_else(|| {
            let read = |name: &str| files::read_text(&folder.path().join(name)).ok();
            Self::from_dumps(&dumps, ended, request.dumps, read)
        });
        Ok((trail, outcome))
    }

    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    /// Where the build ended.
    pub fn end(&self) -> &Place {
        self.spans.last().map_or(&Place::Unknown, |span| &span.place)
    }

    /// The time of each place, the longest first.
    pub fn times(&self) -> Vec<(&Place, Duration)> {
        let mut times: FxHashMap<_, Duration> = FxHashMap::default();
        self.spans.iter().for_each(|span| *times.entry(&span.place).or_default() += span.time);
        let mut times = Vec::from_iter(times);
        times.sort_by_key(|&(_, time)| Reverse(time));
        times
    }

    /// What the pass at this place was given, if that is where the build ended or spent its longest stretch.
    pub fn code(&self, place: &Place, at_the_end: bool) -> Option<Code> {
        let mut spans = self.spans.iter().filter(|span| span.place == *place);
        if at_the_end { spans.next_back() } else { spans.max_by_key(|span| span.time) }?.code.clone()
    }

    fn from_dumps(dumps: &[Dump], ended: Duration, kind: Dumps, read: impl Fn(&str) -> Option<String>) -> Self {
        let per_byte = dumping_rate(dumps);
        let (mut reader, mut spans, mut since) = (DumpReader::default(), Vec::<(Span, &str)>::new(), Duration::ZERO);
        for dump in dumps {
            if let Some((span, _)) = spans.last_mut() {
                span.time += (dump.at - since).saturating_sub(Duration::from_secs_f64(per_byte * dump.bytes as f64));
            }
            since = dump.at;
            let current = spans.last().map_or(&Place::Unknown, |(span, _)| &span.place);
            let next = match kind {
                Dumps::VisaPasses => place_in_visa(&dump.name, current),
                _ => reader.place(&dump.name, current),
            };
            spans.extend(next.map(|place| (Span { place, time: Duration::ZERO, code: None }, &*dump.name)));
        }
        if let Some((span, _)) = spans.last_mut() {
            span.time += ended.saturating_sub(since);
        }
        // Reading every dump would take as long as writing them.
        let (mut trail, names): (Vec<_>, Vec<_>) = spans.into_iter().unzip();
        let longest = (0..trail.len()).max_by_key(|&at| trail[at].time);
        for at in longest.into_iter().chain(trail.len().checked_sub(1)) {
            let is_given = matches!(&trail[at].place, Place::In(pass) if pass != READER);
            trail[at].code = is_given.then(|| Some(Code::new(names[at], &read(names[at])?))).flatten();
        }
        let judged =
            (0..trail.len()).rev().filter_map(|at| Some((at, Ir::new(&read(names[at])?).ok()?.has_broken_function())));
        let first_invalid = judged.take_while(|&(_, is_broken)| is_broken).last();
        let invalid_since = first_invalid.and_then(|(at, _)| match &trail[at].place {
            Place::In(pass) => Some(format!("before {pass}")),
            Place::After(pass) => Some(format!("after {pass}")),
            Place::Unknown => None,
        });
        Self { spans: trail, invalid_since }
    }

    /// The vector back end dumps too slowly, so LLVM's pass manager logs each pass instead. Takes those lines out.
    fn from_log(outcome: &mut Outcome, ended: Duration) -> Option<Self> {
        static LINE: LazyLock<Regex> = LazyLock::new(|| {
            let event = r"(Executing Pass|Made Modification|Freeing Pass) '(.*?)' on .*\n";
            Regex::new(&format!(r"(?m)^\[\S+ (\d\d):(\d\d):([\d.]+)\] 0x\w+ +{event}")).expect("it is fixed")
        });
        const DAY: f64 = 86_400.0;
        let log = &outcome.log;
        let (mut spans, mut first, mut since, mut end) = (Vec::<Span>::new(), None, 0.0, 0);
        let mut given = None;
        for line in LINE.captures_iter(log) {
            let (whole, (_, [hours, minutes, seconds, event, pass])) = (line.get(0)?, line.extract());
            let clock = [hours, minutes, seconds]
                .iter()
                .try_fold(0.0, |sum, part| Some(sum * 60.0 + part.parse::<f64>().ok()?))?;
            let at = (clock - *first.get_or_insert(clock)).rem_euclid(DAY).max(since);
            // The middle of a long log is missing, and its time belongs to no known pass.
            let between = &log[end..whole.start()];
            if let Some(span) = spans.last_mut().filter(|_| !between.contains(" bytes of output")) {
                span.time = Duration::from_secs_f64(at - since);
            }
            if between.starts_with("; *** IR Dump") {
                given = between.starts_with("; *** IR Dump Before").then_some(between);
            }
            let is_work = event == "Executing Pass" && !pass.starts_with("Print ") && !pass.ends_with(" Pass Manager");
            let place = if is_work { Place::In(pass.into()) } else { Place::Unknown };
            spans.push(Span { place, time: Duration::ZERO, code: None });
            (since, end) = (at, whole.end());
        }
        let last = spans.last_mut()?;
        last.time = ended.saturating_sub(Duration::from_secs_f64(since));
        last.code = given.map(|text| Code::new(".ll", text));
        outcome.log = format!("{}{}", log.split("Pass Arguments:").next()?, &log[end..]);
        Some(Self { spans, invalid_since: None })
    }
}

fn with_dumps(settings: &Settings, folder: &Path, request: &Request) -> Result<Settings> {
    let keys: &[_] = match request.dumps {
        // The oldest releases crash under `PrintAfter=all`.
        Dumps::Everything => &[("ShaderDumpEnable", "1"), ("ShaderDumpEnableAll", "1"), ("PrintBefore", "all")],
        Dumps::LlvmPasses => &[("PrintBefore", "all"), ("PrintAfter", "all")],
        Dumps::VisaPasses => &[("ShaderDumpEnable", "1")],
    };
    let mut settings = settings.clone();
    settings.env.extend(dumps::variables(folder, &[keys, &[("ShaderDumpRegexFilter", ".")]].concat())?);
    if request.dumps == Dumps::VisaPasses {
        switches::set(&mut settings.options, &mut settings.env, "VISAOptions=-dumpPassesAll");
    }
    let ir = if request.keeps_vector_code { " -vc-dump-ir-before-pass=* -vc-dump-ir-after-pass=*" } else { "" };
    let llvm = format!("VCInternalOptions=-llvm-options='-debug-pass=Executions{ir}'");
    switches::set(&mut settings.options, &mut settings.env, &llvm);
    Ok(settings)
}

/// Runs `build`, and returns the files that were closed in `folder` meanwhile, its result and how long it took.
fn watch<T>(
    folder: &Path,
    request: &Request,
    interrupt: &Cancel,
    build: impl FnOnce(&Cancel) -> T,
) -> Result<(Vec<Dump>, T, Duration)> {
    let open = || {
        let events = inotify::init(inotify::CreateFlags::NONBLOCK | inotify::CreateFlags::CLOEXEC)?;
        inotify::add_watch(&events, folder, inotify::WatchFlags::CLOSE_WRITE).map(|_| events)
    };
    let events = open().context("cannot watch IGC's dumps; raise fs.inotify.max_user_instances")?;
    let (started, stop, is_done) = (Instant::now(), Cancel::default(), AtomicBool::new(false));
    let collect = || {
        let mut dumps: Vec<Dump> = Vec::new();
        loop {
            let was_done = is_done.load(Ordering::Relaxed);
            for name in closed_files(&events) {
                let (path, at) = (folder.join(&name), started.elapsed());
                dumps.push(Dump { name, at, bytes: path.metadata().map_or(0, |file| file.len()) });
                if !request.keeps_code {
                    let _ = fs::remove_file(path);
                }
            }
            let silence = started.elapsed() - dumps.last().map_or(Duration::ZERO, |dump| dump.at);
            let has_begun =
                request.dumps != Dumps::VisaPasses || dumps.last().is_some_and(|it| it.name.ends_with(".g4"));
            if interrupt.is_cancelled() || has_begun && request.patience.is_some_and(|patience| silence > patience) {
                stop.cancel();
            }
            if was_done {
                return dumps;
            }
            let _ = poll(&mut [PollFd::new(&events, PollFlags::IN)], Some(&LOOK_EVERY));
        }
    };
    Ok(std::thread::scope(|scope| {
        let collector = scope.spawn(collect);
        let (built, ended) = (build(&stop), started.elapsed());
        is_done.store(true, Ordering::Relaxed);
        (collector.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), built, ended)
    }))
}

fn closed_files(events: &OwnedFd) -> Vec<String> {
    let mut buffer = [MaybeUninit::uninit(); 4096];
    let mut reader = inotify::Reader::new(events, &mut buffer);
    std::iter::from_fn(|| Some(reader.next().ok()?.file_name()?.to_string_lossy().into_owned())).collect()
}

/// The seconds that it takes to dump a byte. Most passes take far less time than their dump.
fn dumping_rate(dumps: &[Dump]) -> f64 {
    const FEWEST: usize = 20;
    let pairs = dumps.windows(2).filter(|pair| pair[1].bytes > 0);
    let mut rates: Vec<_> = pairs.map(|pair| (pair[1].at - pair[0].at).as_secs_f64() / pair[1].bytes as f64).collect();
    rates.sort_by(f64::total_cmp);
    if rates.len() < FEWEST { 0.0 } else { rates[rates.len() / 2] }
}

/// Follows the dumps of LLVM's passes, such as `OCL_asm<hash>_0122_OPT_before_SimplifytheCFG.ll`.
#[derive(Default)]
struct DumpReader<'a> {
    seen: FxHashSet<&'a str>,
    /// For each module.
    highest: FxHashMap<&'a str, u32>,
}

impl<'a> DumpReader<'a> {
    /// Where the build is once it has written this file, if that is news.
    fn place(&mut self, name: &'a str, current: &Place) -> Option<Place> {
        static PASS: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"^(.*?)_(\d+)_[A-Za-z]+_(before|after)_(.+)\.ll$").expect("it is fixed"));
        let Some((_, [module, number, side, pass])) = PASS.captures(name).map(|found| found.extract()) else {
            return match name.rsplit_once('.')? {
                (_, "spv") if name.starts_with("OCL_") && *current == Place::Unknown => Some(Place::In(READER.into())),
                (stem, "ll") if stem.ends_with(TRANSLATED) => Some(Place::After(READER.into())),
                (_, "progbin") => Some(Place::Unknown),
                _ => None,
            };
        };
        let (number, highest) = (number.parse::<u32>().ok()?, self.highest.entry(module).or_default());
        // The passes over a loop come round again. Some dumps are first written when their pass manager is destroyed.
        if self.seen.insert(name) && number < *highest {
            return None;
        }
        *highest = number.max(*highest);
        Some(if side == "before" { Place::In(pass.into()) } else { Place::After(pass.into()) })
    }
}

/// The same for vISA's, such as `OCL_asm<hash>_simd8_entry_0001.040.before.regAlloc.g4`. A pass may dump its own steps.
fn place_in_visa(name: &str, current: &Place) -> Option<Place> {
    let stem = name.strip_suffix(".g4")?;
    match current {
        Place::In(pass) => stem.ends_with(&format!(".after.{pass}")).then_some(Place::Unknown),
        _ => Some(Place::In(stem.split_once(".before.")?.1.into())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each dump is a name, and after a colon the seconds since the one before.
    fn trail(kind: Dumps, dumps: &str) -> Trail {
        let mut at = Duration::ZERO;
        let dump = |word: &str| {
            let (name, pause) = word.split_once(':').unwrap_or((word, "0"));
            at += Duration::from_secs(pause.parse().unwrap());
            Dump { name: format!("OCL_asm1f{name}"), at, bytes: 1 }
        };
        let dumps: Vec<_> = dumps.split_whitespace().map(dump).collect();
        Trail::from_dumps(&dumps, at, kind, |name| Some(name.into()))
    }

    fn inside(pass: &str) -> Place {
        Place::In(pass.into())
    }

    #[test]
    fn a_build_ends_in_the_pass_that_it_entered_last_and_did_not_leave() {
        let end = |dumps: &str| trail(Dumps::Everything, dumps).end().clone();
        assert_eq!(end(".spv _cmd.txt"), inside(READER));
        assert_eq!(end(".spv _beforeUnification.ll _0000_Unify_before_A.ll _codegen.ll"), inside("A"));
        assert_eq!(end("_0000_OPT_before_A.ll _0001_OPT_after_A.ll"), Place::After("A".into()));
        assert_eq!(end("_0000_CG_before_A.ll _0001_CG_after_A.ll .progbin"), Place::Unknown);
        let two_loops = "_0000_OPT_before_A.ll _0001_OPT_after_A.ll _0002_OPT_before_B.ll _0003_OPT_after_B.ll";
        assert_eq!(end(&format!("{two_loops} _0000_OPT_before_A.ll")), inside("A"));
        assert_eq!(
            end("_0004_CG_before_EmitPass.ll _0003_CG_after_Inliner.ll _0002_CG_before_Inliner.ll"),
            inside(EMIT_PASS)
        );
    }

    #[test]
    fn a_pass_of_visa_has_its_own_steps() {
        let dumps = ".1.before.LVN.g4 .2.after.LVN.g4 .3.before.regAlloc.g4 .4.before.Spill.g4 .5.after.Spill.g4";
        let trail = trail(Dumps::VisaPasses, dumps);
        assert_eq!(*trail.end(), inside("regAlloc"));
        assert_eq!(trail.code(trail.end(), true).unwrap().text, "OCL_asm1f.3.before.regAlloc.g4");
    }

    #[test]
    fn the_time_of_dumping_is_no_passes() {
        let pass = |at: usize| {
            let (name, work) = if at == 7 { ("Slow", 21) } else { ("Quick", 1) };
            format!("_{:04}_OPT_before_{name}.ll:1 _{:04}_OPT_after_{name}.ll:{work} ", 2 * at, 2 * at + 1)
        };
        let (trail, seconds) =
            (trail(Dumps::Everything, &(0..40).map(pass).collect::<String>()), Duration::from_secs(20));
        assert_eq!((trail.times()[0], trail.times()[1].1), ((&inside("Slow"), seconds), Duration::ZERO));
    }

    #[test]
    fn the_vector_back_ends_passes_are_read_from_the_log_and_taken_out_of_it() {
        let line = |time: &str, event: &str| format!("[2026-01-01 {time}] 0x5e   {event} on Module 'm'...\n");
        let log = [
            "first\nPass Arguments: -a\n  Error Checker\n".into(),
            line("23:59:58.0", "Executing Pass 'GenX Slow'"),
            line("00:00:03.0", "Freeing Pass 'GenX Slow'"),
            line("00:00:03.0", "Executing Pass 'Print Module IR'") + "; *** IR Dump Before *** (a)\ndefine\n",
            line("00:00:03.0", "Executing Pass 'GenX Last'") + "error: no\n",
        ];
        let mut outcome = Outcome { log: log.concat(), ..Outcome::default() };
        let trail = Trail::from_log(&mut outcome, Duration::from_secs(6)).unwrap();
        assert_eq!((trail.end(), &*outcome.log), (&inside("GenX Last"), "first\nerror: no\n"));
        assert_eq!(trail.times()[0].0, &inside("GenX Slow"));
        assert_eq!(trail.code(trail.end(), true).unwrap().text, "define\n");
    }
}
