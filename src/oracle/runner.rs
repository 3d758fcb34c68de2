//! Runs one target within its limits, and keeps our own parallel load from deciding an outcome.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::criteria::Criteria;
use super::load::Run;
use super::watch::Watched;
use crate::launch::Candidate;
use crate::process::{Activity, Cancel, Profile};
use crate::run::{Limits, Outcome, Settings, Tool, Variable, programs};
use crate::targets::Target;

/// Long enough for the slowest real compiles. An input that takes longer hangs.
pub const FIRST_TIMEOUT: Duration = Duration::from_secs(600);
/// A run that computed for this much of its time was not held up by the others.
const SHARE_OF_A_CORE: f64 = 0.85;
/// A slow input is stopped at this many times `--slower-than`. A candidate must get halfway from the threshold to the
/// input's time, so that noise does not decide whether the result is slow.
const SLOW_INPUT_STOPPED_AT: f64 = 1.5;
/// Stacks are sampled this often in the time of `--slower-than`, if that is so long that the sampling adds little to it.
const SAMPLES: (u32, Duration) = (32, Duration::from_secs(1));
/// Being observed cannot account for a run that takes longer than this.
const MOST_DELAY_BY_OBSERVING: Duration = Duration::from_secs(60);
/// A run that tidies up after itself gets this long to end, even if its answer is no longer wanted. On SIGTERM, sh
/// skips its trap for `EXIT` and Python its `finally`.
const TIME_TO_TIDY_UP: Duration = Duration::from_secs(5);

/// How long a run took.
struct Times {
    whole: Duration,
    /// The launch's part of that, if the tool can tell.
    launch: Option<Duration>,
}

pub struct Runner {
    pub tool: Box<dyn Tool>,
    given: Limits,
    slower_than: Option<Duration>,
    /// Whether a run that is slow enough has answered the question, since its output is not needed.
    stops_once_slow: bool,
    input_time: OnceLock<Times>,
    /// Once it is set, each run is sampled too.
    pub input_profile: OnceLock<Profile>,
    env: Vec<Variable>,
    files: OnceLock<Vec<Watched>>,
    libraries: OnceLock<Vec<Watched>>,
    /// Those of `files` and `libraries` that are checked after each run.
    watched: OnceLock<Vec<Watched>>,
    observes_next_run: AtomicBool,
    activity: OnceLock<Activity>,
    calls: AtomicU64,
}

impl Runner {
    pub fn open(target: &dyn Target, settings: &Settings, limits: &Limits, criteria: &Criteria) -> Result<Self> {
        Ok(Self {
            tool: target.open(settings)?,
            given: limits.clone(),
            slower_than: criteria.slower_than.map(Duration::from_secs_f64),
            stops_once_slow: criteria.patterns.is_empty() && criteria.spills_over.is_none(),
            input_time: OnceLock::new(),
            input_profile: OnceLock::new(),
            env: settings.env.clone(),
            files: OnceLock::new(),
            libraries: OnceLock::new(),
            watched: OnceLock::new(),
            observes_next_run: false.into(),
            activity: OnceLock::new(),
            calls: 0.into(),
        })
    }

    pub fn calls(&self) -> u64 {
        self.calls.load(Ordering::Relaxed)
    }

    /// As they were when this was first called.
    pub fn files(&self) -> &[Watched] {
        self.files.get_or_init(|| self.tool.files().into_iter().filter_map(Watched::new).collect())
    }

    /// The same for the shared libraries of those files.
    pub fn libraries(&self) -> &[Watched] {
        let linked = || programs::libraries(self.files().iter().map(|file| &*file.path), &self.env);
        self.libraries.get_or_init(|| linked().into_iter().filter_map(Watched::new).collect())
    }

    /// Makes any later change an error. A file that the runs so far have written is a script's own product.
    pub fn watch_files(&self) {
        let all = || self.files().iter().chain(self.libraries());
        self.watched.get_or_init(|| all().filter(|file| !file.was_written()).cloned().collect());
    }

    pub fn observe_next_run(&self) {
        self.observes_next_run.store(true, Ordering::Relaxed);
    }

    /// What the observed run did, if the system let it be seen.
    pub fn activity(&self) -> Option<&Activity> {
        self.activity.get()
    }

    /// Those that were given, and otherwise a timeout for the build and one for the launch from what each took.
    pub fn limits(&self) -> Limits {
        let learned = |took: Option<Duration>| {
            took.filter(|took| *took < FIRST_TIMEOUT).map_or(FIRST_TIMEOUT, |took| took * 5 + Duration::from_secs(5))
        };
        let timeout = |given: Option<Duration>, took| match self.slow_with_margin().filter(|_| self.stops_once_slow) {
            Some(enough) => Some(enough.min(given.unwrap_or(enough))),
            None => given.or(Some(learned(took))),
        };
        let input = self.input_time.get();
        let build = input.map(|input| input.whole.saturating_sub(input.launch.unwrap_or_default()));
        let launch = input.map(|input| input.launch.unwrap_or(input.whole));
        Limits {
            timeout: timeout(self.given.timeout, build),
            launch_timeout: timeout(self.given.launch_timeout, launch),
            ..self.given.clone()
        }
    }

    /// Under `--slower-than`, how long a candidate must run to be kept.
    pub fn slow_with_margin(&self) -> Option<Duration> {
        let (threshold, most) = (self.slower_than?, self.slower_than?.mul_f64(SLOW_INPUT_STOPPED_AT));
        Some(self.input_time.get().map_or(most, |input| (threshold + input.whole.clamp(threshold, most)) / 2))
    }

    /// Learns the timeouts from the input's run, unless they are learned already.
    pub fn calibrate(&self, input: &Outcome) {
        self.input_time.get_or_init(|| Times { whole: input.elapsed, launch: input.launch_time });
    }

    pub fn run(&self, candidate: &Candidate, cancel: &Cancel) -> Result<Outcome> {
        let sample_every = self.input_profile.get().and(self.sampling_interval());
        let limits = Limits { cancel: cancel.clone(), sample_every, ..self.limits() };
        let observes = self.observes_next_run.swap(false, Ordering::Relaxed);
        let observed = observes.then(|| self.observe(candidate, &limits)).flatten();
        let (mut outcome, had_company) = observed.map_or_else(|| self.run_once(candidate, &limits, false), Ok)?;
        // Even a busy core is slower beside another, which matters to a threshold and not to a generous timeout.
        let had_a_core = self.slower_than.is_none()
            && outcome.cpu_time.is_some_and(|busy| busy >= outcome.elapsed.mul_f64(SHARE_OF_A_CORE));
        if self.is_late(&outcome) && had_company && !had_a_core || outcome.was_killed {
            outcome = self.run_once(candidate, &limits, true)?.0;
        }
        outcome.activity = self.activity().filter(|_| observes).cloned();
        self.watched.get().into_iter().flatten().try_for_each(Watched::ensure_unchanged)?;
        Ok(outcome)
    }

    pub fn sampling_interval(&self) -> Option<Duration> {
        self.slower_than.filter(|&threshold| threshold >= SAMPLES.1).map(|threshold| threshold / SAMPLES.0)
    }

    /// One run with the machine to itself, which is not stopped for being slow. `timeout` gets the one that was given.
    pub fn run_to_the_end(
        &self,
        candidate: &Candidate,
        timeout: impl Fn(Option<Duration>) -> Duration,
        sample_every: Option<Duration>,
        cancel: &Cancel,
    ) -> Result<Outcome> {
        let [timeout, launch_timeout] =
            [self.given.timeout, self.given.launch_timeout].map(|given| Some(timeout(given)));
        let limits = Limits { timeout, launch_timeout, sample_every, cancel: cancel.clone(), ..self.given };
        Ok(self.run_once(candidate, &limits, true)?.0)
    }

    /// One run of the same target under other settings, which counts as one of ours.
    pub fn run_with(&self, tool: &dyn Tool, candidate: &Candidate, limits: &Limits, alone: bool) -> Result<Outcome> {
        Ok(self.run_tool(tool, candidate, limits, alone)?.0)
    }

    fn is_late(&self, outcome: &Outcome) -> bool {
        outcome.ending.is_timeout() || self.slower_than.is_some_and(|threshold| outcome.elapsed > threshold)
    }

    /// Keeps the run's activity. `None` if its outcome may be the doing of the observer, so that a plain run must tell.
    fn observe(&self, candidate: &Candidate, limits: &Limits) -> Option<(Outcome, bool)> {
        let (mut outcome, had_company) =
            self.run_once(candidate, &Limits { observe: true, ..limits.clone() }, false).ok()?;
        let activity = outcome.activity.take().map(|activity| self.activity.get_or_init(|| activity));
        let was_delayed = self.is_late(&outcome) && outcome.elapsed < MOST_DELAY_BY_OBSERVING;
        activity.is_none_or(|activity| !activity.was_disturbed && !was_delayed).then_some((outcome, had_company))
    }

    fn run_once(&self, candidate: &Candidate, limits: &Limits, alone: bool) -> Result<(Outcome, bool)> {
        self.run_tool(&*self.tool, candidate, limits, alone)
    }

    /// Also says whether any other run overlapped this one.
    fn run_tool(
        &self,
        tool: &dyn Tool,
        candidate: &Candidate,
        limits: &Limits,
        alone: bool,
    ) -> Result<(Outcome, bool)> {
        let Some(run) = Run::start(alone, &limits.cancel) else {
            return Ok((Outcome::cannot_tell("the run was stopped"), false));
        };
        self.calls.fetch_add(1, Ordering::Relaxed);
        let mut limits = limits.clone();
        if self.activity().is_some_and(|activity| activity.tidies_up) {
            limits.cancel = limits.cancel.not_before(Instant::now() + TIME_TO_TIDY_UP);
        }
        Ok((tool.run(candidate, &limits)?, run.had_company()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::run::{Description, Ending};
    use crate::spirv::Module;

    /// Its first run times out, beside another run if it holds `true`.
    struct LateOnce(bool, AtomicBool);

    impl Tool for LateOnce {
        fn run(&self, _: &Candidate, limits: &Limits) -> Result<Outcome> {
            let is_first = !self.1.swap(true, Ordering::Relaxed);
            let _company = (is_first && self.0).then(|| Run::start(false, &limits.cancel));
            Ok(Outcome::new(if is_first { Ending::TimedOut } else { Ending::Succeeded }, String::new(), Duration::ZERO))
        }

        fn describe(&self) -> Description {
            Vec::new()
        }

        fn files(&self) -> Vec<std::path::PathBuf> {
            Vec::new()
        }
    }

    fn runner(criteria: &Criteria) -> Runner {
        Runner::open(crate::targets::INTERPRETER, &Settings::default(), &Limits::default(), criteria).unwrap()
    }

    #[test]
    fn a_timeout_is_retried_only_if_our_own_load_may_have_caused_it() {
        let ending = |has_company| {
            let runner = Runner { tool: Box::new(LateOnce(has_company, false.into())), ..runner(&Criteria::default()) };
            runner.run(&Candidate { module: Module::of(Vec::new()), launch: None }, &Cancel::default()).unwrap().ending
        };
        assert_eq!([true, false].map(ending), [Ending::Succeeded, Ending::TimedOut]);
    }

    #[test]
    fn a_slow_candidate_must_get_halfway_to_the_inputs_time() {
        let needed = |input: u64| {
            let runner = runner(&Criteria { slower_than: Some(100.0), ..Criteria::default() });
            runner.calibrate(&took(input, None));
            runner.limits().timeout.unwrap().as_secs()
        };
        assert_eq!([110, 150, 900].map(needed), [105, 125, 125]);
    }

    fn took(whole: u64, launch: Option<u64>) -> Outcome {
        Outcome {
            elapsed: Duration::from_secs(whole),
            launch_time: launch.map(Duration::from_secs),
            ..Outcome::default()
        }
    }

    #[test]
    fn a_build_and_a_launch_each_learn_their_own_timeout() {
        let learned = |input| {
            let runner = runner(&Criteria::default());
            runner.calibrate(&input);
            [runner.limits().timeout, runner.limits().launch_timeout].map(|timeout| timeout.unwrap().as_secs())
        };
        assert_eq!(learned(took(101, Some(1))), [505, 10]);
        assert_eq!(learned(took(602, Some(600))), [15, 600]);
        assert_eq!(learned(took(3, None)), [20, 20]);
    }
}
