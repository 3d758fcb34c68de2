//! From a path and ORACLE flags to modules, each with the settings that apply to it.

use std::fmt;
use std::path::Path;

use anyhow::{Result, bail};

use crate::input::{self, Hints, Input};
use crate::launch::Candidate;
use crate::oracle::Spec;

pub struct Subject {
    pub label: String,
    /// Resolved, with the input's hints under the user's flags.
    pub spec: Spec,
    pub candidate: Candidate,
    pub notes: Vec<String>,
}

/// The modules at `path`, or just the one that `choice` gives by label, by number or by a part of its label.
pub fn load(path: &Path, spec: &Spec, choice: Option<&str>) -> Result<Vec<Subject>> {
    let (spec, mut inputs) = (spec.clone().resolve()?, input::load(path)?);
    if let Some(choice) = choice {
        let labels = || inputs.iter().map(|input| input.label.as_str()).enumerate();
        let by_number = choice.parse().ok().filter(|number| (1..=inputs.len()).contains(number)).map(|n| n - 1);
        let by_part: Vec<_> = labels().filter(|(_, label)| label.contains(choice)).collect();
        let by_label = labels().find(|(_, label)| *label == choice).or((by_part.len() == 1).then(|| by_part[0]));
        let Some(index) = by_number.or(by_label.map(|(index, _)| index)) else {
            bail!("--module {choice} is not one of these:{}", numbered(labels().map(|(_, label)| label)));
        };
        inputs = vec![inputs.swap_remove(index)];
    }
    inputs.into_iter().map(|input| subject(input, &spec)).collect()
}

fn subject(Input { label, module, hints, mut notes }: Input, flags: &Spec) -> Result<Subject> {
    let Hints { oracle, device, options, internal_options, env, spec_constants, launch } = hints;
    let oracle = oracle.map(|oracle| oracle.name().to_string());
    let name = if flags.has_target() { &flags.oracle } else { &oracle };
    // A driver names its devices differently.
    let device = device.filter(|_| matches!(name.as_deref(), Some("ocloc" | "igc-replay")));
    let hinted =
        Spec { oracle, device, options, internal_options, env, spec_constant: spec_constants, ..Spec::default() };
    let spec = flags.clone().or(hinted);
    if spec != *flags && spec.script.is_empty() && spec.run.is_none() {
        let words: Vec<_> = spec.to_flags().iter().map(|word| word.to_string_lossy().into_owned()).collect();
        let flags = shlex::try_join(words.iter().map(String::as_str))?;
        notes.push(format!("the oracle is {flags}"));
    }
    let mut candidate = spec.candidate(module)?;
    if let (None, Some(launch)) = (&candidate.launch, launch) {
        candidate.launch = Some(launch.fit(&candidate.module)?);
    }
    Ok(Subject { label, spec, candidate, notes })
}

pub(super) fn numbered(lines: impl Iterator<Item = impl fmt::Display>) -> String {
    lines.zip(1..).map(|(line, number)| format!("\n  {number}. {line}")).collect()
}
