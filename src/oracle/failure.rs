//! What is wrong with an outcome, and whether two outcomes have the same thing wrong.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::confidence::Site;
use super::crash::Crash;
use super::message;
use crate::launch::{Candidate, Difference};
use crate::run::{Ending, Outcome};

const IN_PASS: &str = "; stage: ";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub kind: Kind,
    /// One line, the same for every module that shows this failure.
    pub signature: String,
    /// What was seen of it on one module, such as the first wrong value.
    pub detail: Option<String>,
    /// Whether it takes a launch to show it.
    pub needs_launch: bool,
    /// Whether launches run although the interpreter cannot vouch for them.
    pub(super) unguarded: bool,
    evidence: Evidence,
    /// See [`Described::wandering_fault`].
    #[serde(skip)]
    wandering_fault: Option<String>,
}

/// What a failure is called.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Named {
    pub kind: Kind,
    pub signature: String,
}

/// A failure as `check --json` has it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Described {
    #[serde(flatten)]
    pub name: Named,
    pub detail: Option<String>,
    /// Whether the signature tells this bug from others, so that two modules that share it have the same bug.
    pub tells_cause: bool,
    /// For a crash that has no usual site, what happens at each.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wandering_fault: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Script,
    Crash,
    Rejection,
    Hang,
    Memory,
    MissingKernel,
    Match,
    Spill,
    Slow,
    LaunchError,
    DeviceLost,
    RunTimeout,
    StrayStore,
    WrongResult,
}

/// What a candidate's failure must agree with, besides the kind.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Evidence {
    Kind,
    Signature,
    Crash(Crash),
    Rejection {
        code: i64,
    },
    /// The entry points that were built all the same.
    MissingKernel {
        built: Vec<String>,
        missing: Vec<String>,
    },
    /// A warning from a good build and the same words from a failed one are different matters.
    Stated {
        succeeded: bool,
    },
}

impl Failure {
    pub(super) fn new(kind: Kind, signature: impl Into<String>, evidence: Evidence) -> Self {
        Self {
            kind,
            signature: signature.into(),
            detail: None,
            needs_launch: false,
            unguarded: false,
            evidence,
            wandering_fault: None,
        }
    }

    /// The failure that an outcome shows by itself, with no reference and no flag to say what to look for.
    pub(super) fn shown_by(outcome: &Outcome, candidate: &Candidate) -> Option<Self> {
        let kernels: Vec<String> =
            candidate.module.entry_points().filter(|entry| entry.is_kernel).map(|entry| entry.name).collect();
        Some(match &outcome.ending {
            Ending::Succeeded => return Self::missing_kernel(kernels, outcome.kernels.as_ref()?),
            Ending::Undefined { .. } | Ending::CannotTell { .. } => return None,
            Ending::Crashed { signal } => {
                let crash = Crash::new(*signal, &outcome.log, &kernels);
                Self::new(Kind::Crash, crash.signature(), Evidence::Crash(crash))
            }
            &Ending::Rejected { code } => {
                let error = message::error(&outcome.log, &kernels);
                let signature = error.unwrap_or_else(|| format!("status {code} with no message"));
                Self::new(Kind::Rejection, signature, Evidence::Rejection { code })
            }
            Ending::TimedOut => Self::new(Kind::Hang, "the build does not finish", Evidence::Kind),
            Ending::OutOfMemory => Self::new(Kind::Memory, "the build goes over the memory limit", Evidence::Kind),
            Ending::LaunchFailed { error } => {
                Self::new(Kind::LaunchError, message::normalise(error, &kernels), Evidence::Signature)
            }
            Ending::LaunchTimedOut => Self::new(Kind::RunTimeout, "the kernel does not finish", Evidence::Kind),
            Ending::StrayStore => Self::new(Kind::StrayStore, "the kernel writes outside its memory", Evidence::Kind),
            Ending::DeviceLost => Self::new(Kind::DeviceLost, "the launch loses the device", Evidence::Kind),
        })
    }

    /// A failure from a journal, with the words that this release reads in its log.
    pub(super) fn reread(self, outcome: &Outcome, input: &Candidate) -> Self {
        match (&self.evidence, Self::shown_by(outcome, input)) {
            (Evidence::Rejection { .. }, Some(seen)) => Self { signature: seen.signature, ..self },
            (Evidence::Crash(pinned), Some(Self { evidence: Evidence::Crash(seen), .. }))
                if !pinned.reads_like(&seen) =>
            {
                let crash = seen.at_sites_of(pinned);
                Self { signature: crash.signature(), evidence: Evidence::Crash(crash), ..self }
            }
            _ => self,
        }
    }

    fn missing_kernel(wanted: Vec<String>, present: &[String]) -> Option<Self> {
        let present: rustc_hash::FxHashSet<&String> = present.iter().collect();
        let (built, missing): (Vec<_>, Vec<_>) = wanted.into_iter().partition(|name| present.contains(name));
        let signature =
            format!("kernel `{}` is missing from a build that reported success", missing.first()?.escape_debug());
        let detail = format!(
            "built {} of {} kernels; missing: {}",
            built.len(),
            built.len() + missing.len(),
            missing.join(", ")
        );
        let failure = Self::new(Kind::MissingKernel, signature, Evidence::MissingKernel { built, missing });
        Some(Self { detail: Some(detail), ..failure })
    }

    /// With its detail on a line of its own.
    pub fn in_full(&self) -> String {
        self.detail.as_ref().map_or_else(|| self.to_string(), |detail| format!("{self}\n  {detail}"))
    }

    /// Whether `seen`, on some candidate, is this pinned failure.
    pub(super) fn covers(&self, seen: &Self) -> bool {
        use Evidence::*;
        self.kind == seen.kind
            && match (&self.evidence, &seen.evidence) {
                (Crash(pinned), Crash(seen)) => pinned.covers(seen),
                // A kernel that the input builds is not missing for the input's reason, and a build that holds
                // nothing is another fault than one that loses a kernel among others.
                (MissingKernel { built, .. }, MissingKernel { built: still_built, missing }) => {
                    built.is_empty() == still_built.is_empty() && !missing.iter().any(|name| built.contains(name))
                }
                (Signature | Rejection { .. }, _) => self.evidence == seen.evidence && self.signature == seen.signature,
                (pinned, seen) => pinned == seen,
            }
    }

    /// Whether both are crashes, and differ at most as one crash does between two builds of a compiler.
    pub fn is_same_fault(&self, other: &Self) -> bool {
        matches!((&self.evidence, &other.evidence), (Evidence::Crash(own), Evidence::Crash(other)) if own.is_same_fault(other))
    }

    /// Whether both are rejections with the same telling message. Only some releases of IGC add the kernel to it.
    pub fn is_same_refusal(&self, other: &Self) -> bool {
        let words =
            |it: &Self| it.signature.trim_start_matches(message::IN_SOME_KERNEL).trim_start_matches(": ").to_owned();
        [self.kind, other.kind] == [Kind::Rejection; 2] && !self.is_vague() && words(self) == words(other)
    }

    /// For a crash, its signature without the site.
    pub fn fault(&self) -> Option<String> {
        if let Evidence::Crash(crash) = &self.evidence { Some(crash.fault()) } else { None }
    }

    pub fn site(&self) -> Site {
        match &self.evidence {
            Evidence::Crash(crash) if crash.has_moved() => Site::Moving,
            Evidence::Crash(crash) if crash.is_known_by_site() => Site::Fixed,
            _ => Site::None,
        }
    }

    /// One failure from the crashes of several runs of the same input, with the index of a typical run.
    pub(super) fn merge(runs: &[Self]) -> Option<(Self, usize)> {
        let crashes =
            runs.iter().map(|run| if let Evidence::Crash(crash) = &run.evidence { Some(crash) } else { None });
        let crashes = crashes.collect::<Option<Vec<_>>>()?;
        let (crash, typical) = Crash::merge(&crashes);
        let usual = crash.usual_among(&crashes);
        let (signature, detail, wandering_fault) =
            (usual.signature(), crash.describe_sites(), usual.has_moved().then(|| usual.fault()));
        Some((
            Self { signature, detail, wandering_fault, evidence: Evidence::Crash(crash), ..runs[0].clone() },
            typical,
        ))
    }

    /// The flag whose limit the build passes, if that is the failure.
    pub fn limit_flag(&self) -> Option<&'static str> {
        match self.kind {
            Kind::Hang => Some("--timeout"),
            Kind::Memory => Some("--memory-limit"),
            Kind::Slow => Some("--slower-than"),
            _ => None,
        }
    }

    pub fn name(&self) -> Named {
        Named { kind: self.kind, signature: self.signature.clone() }
    }

    pub fn wrong_result(kernel: &str, difference: &Difference) -> Self {
        let signature = format!("kernel `{}` computes a wrong result", kernel.escape_debug());
        Self { detail: Some(difference.to_string()), ..Self::new(Kind::WrongResult, signature, Evidence::Kind) }
    }

    pub fn describe(&self) -> Described {
        let (tells_cause, wandering_fault) =
            (self.kind.can_tell_cause() && !self.is_vague(), self.wandering_fault.clone());
        Described { name: self.name(), detail: self.detail.clone(), tells_cause, wandering_fault }
    }

    /// Whether the compiler said too little to tell this failure from unrelated ones.
    pub(super) fn is_vague(&self) -> bool {
        match &self.evidence {
            Evidence::Crash(crash) => crash.is_vague(),
            Evidence::Rejection { .. } => message::is_generic(&self.signature),
            _ => false,
        }
    }
}

impl Named {
    /// Without the offsets and line numbers that move with every build of a compiler.
    pub fn without_positions(&self) -> Self {
        static POSITION: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"0x[0-9a-fA-F]+|:[0-9]+").expect("it is fixed"));
        // A miscompile's signature depends on whether it could be blamed.
        let signature = if self.kind.is_miscompile() { "" } else { &self.signature };
        Self { kind: self.kind, signature: POSITION.replace_all(signature, "").into() }
    }

    /// As a batch knows it, if the pass is all that tells it from others.
    pub fn in_pass(&self, pass: &str) -> String {
        format!("{}{IN_PASS}{pass}", self.signature)
    }

    /// The reverse of [`Self::in_pass`].
    pub fn without_pass(&self) -> Self {
        Self { kind: self.kind, signature: self.signature.split(IN_PASS).next().unwrap_or_default().into() }
    }

    /// Whether it is that [`Described::wandering_fault`], at any site.
    pub fn is_fault(&self, fault: &str) -> bool {
        self.signature.starts_with(fault)
    }
}

impl Kind {
    /// Whether a signature of this kind can tell one bug from another.
    pub fn can_tell_cause(self) -> bool {
        matches!(self, Self::Crash | Self::Rejection | Self::LaunchError | Self::Match)
    }

    /// Whether the build succeeds and its code does something else than the module says.
    pub fn is_miscompile(self) -> bool {
        matches!(self, Self::WrongResult | Self::StrayStore | Self::RunTimeout)
    }

    /// Whether it is to run out of time or memory.
    pub fn is_over_a_limit(self) -> bool {
        matches!(self, Self::Hang | Self::RunTimeout | Self::Memory)
    }

    /// Whether it is to take long to build.
    pub fn is_about_time(self) -> bool {
        matches!(self, Self::Slow | Self::Hang)
    }

    /// As in JSON.
    pub fn name(self) -> String {
        serde_json::json!(self).as_str().unwrap_or_default().into()
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.name().replace('-', " "))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}: {}", self.kind, self.signature)
    }
}
