//! `repro.sh`, the oracle file, and all that they need.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Result;
use minijinja::context;
use minijinja::value::Serde;

use super::bundle::{self, FILES};
use super::commands::{self, Runner};
use super::host::{self, Api};
use super::witness::Witness;
use super::{Case, quote, template};
use crate::oracle::Spec;
use crate::process::{self, Command, Exit};
use crate::reduction::Event;
use crate::targets::command::PLACEHOLDER;
use crate::targets::device::internal_option_variables;
use crate::targets::excerpt;
use crate::targets::ocloc::flags;

/// Only the drivers' own, to keep the script short.
const CACHES_OFF: [&str; 2] = ["NEO_CACHE_PERSISTENT=0", "POCL_KERNEL_CACHE=0"];
/// Other machines may be slower than this one.
const LEAST_TIMEOUT_SECONDS: u64 = 120;

/// Writes the script and tries it. Returns the oracle as the report has it.
pub fn write(case: &Case, witness: &Witness, draft: &Path, tell: &mut dyn FnMut(Event)) -> Result<Spec> {
    let mut warn = |text: String| tell(Event::Warning(text));
    let anchored = bundle::anchored(&case.spec, case.candidate.launch.is_some(), draft)?;
    let mut spec = bundle::with_copies(&anchored, draft, case.anonymous)?;
    if case.runner == Runner::Host {
        host::write(case, &spec, draft)?;
    }
    write_script(case, &spec, None, witness, draft)?;
    let mut objection = try_script(witness, draft)?;
    if objection.is_some() && !case.anonymous && matches!(case.runner, Runner::Script | Runner::Command) {
        warn("the oracle does not work away from its own folder, so repro.sh runs it there".into());
        spec = anchored;
        write_script(case, &spec, Some(&std::env::current_dir()?), witness, draft)?;
        objection = try_script(witness, draft)?;
    }
    if let Some(objection) = objection {
        warn(format!("repro.sh should exit 1 here, so check it before you send it; it {objection}"));
    }
    if case.anonymous && draft.join(FILES).exists() {
        warn(format!("read the copies in {FILES} before you send them: their code is unchanged"));
    }
    Ok(spec)
}

/// With its oracle file. A user's script runs in `folder` if there is one, and else in the report's.
fn write_script(case: &Case, spec: &Spec, folder: Option<&Path>, witness: &Witness, draft: &Path) -> Result<()> {
    let generous = witness.oracle.timeout().as_secs().max(LEAST_TIMEOUT_SECONDS);
    let command: Vec<_> = commands::users_command(spec).iter().map(|word| sh_word(word, case.runner, draft)).collect();
    let context = context! {
        runner => Serde(case.runner),
        kind => case.failure.kind.name(),
        timeout => case.time_limit.map_or(generous.to_string(), |seconds| seconds.to_string()),
        awaits_timeout => case.time_limit.is_some(),
        unbuffered => matches!(case.runner, Runner::Ocloc | Runner::Command),
        env => variables(case, spec),
        ocloc => spec.ocloc.as_ref().map_or("ocloc".into(), |path| path.display().to_string()),
        arguments => commands::ocloc_arguments(spec, "candidate.spv"),
        constants => flags::constant_lines(&spec.settings()),
        library => Api::of(spec).linker_flag,
        launcher => spec.launcher.as_deref().and_then(shlex::split).unwrap_or_default(),
        replayed => case.is_replayed(),
        folder => folder.map(|folder| folder.display().to_string()),
        has_launch => case.candidate.launch.is_some(),
        command => command.join(" "),
        kernels => case.kernels(),
        pattern => commands::grep_pattern(spec),
        spills_over => spec.spills_over,
        register_bytes => register_bytes(case),
        tries => witness.tries,
    };
    // So that `check` looks as hard as the script does.
    let tries = Some(witness.tries).filter(|&tries| tries > spec.runs_to_pass()).or(spec.tries);
    fs::write(draft.join("oracle.toml"), Spec { tries, ..spec.clone() }.to_toml())?;
    fs::write(draft.join("repro.sh"), template::render("repro.sh", context)?)?;
    Ok(fs::set_permissions(draft.join("repro.sh"), fs::Permissions::from_mode(0o755))?)
}

/// A word of the user's script or command, as the code of `repro.sh` has it.
fn sh_word(word: &str, runner: Runner, draft: &Path) -> String {
    match runner {
        _ if word.starts_with(FILES) && draft.join(word).exists() => format!("\"$here\"/{}", quote::sh(word)),
        Runner::Command if word == PLACEHOLDER => "\"$work/candidate.spv\"".into(),
        Runner::Command => quote::sh(&word.replace(PLACEHOLDER, "candidate.spv")),
        _ => quote::sh(word),
    }
}

/// The user's own come last, and so win.
fn variables(case: &Case, spec: &Spec) -> Vec<String> {
    let mut variables = CACHES_OFF.map(String::from).to_vec();
    let internal = internal_option_variables(
        spec.internal_options.as_deref().filter(|_| case.runner == Runner::Host),
        !spec.link.is_empty(),
    );
    variables.extend(internal.into_iter().map(|(name, value)| format!("{name}={value}")));
    [variables, commands::variables(spec)].concat()
}

/// An older ocloc counts a spill in registers, which have 32 or 64 bytes.
fn register_bytes(case: &Case) -> u64 {
    let is_wide = case.spill_bytes.is_some_and(|bytes| case.log.contains(&format!("spilled around {}", bytes / 64)));
    if is_wide { 64 } else { 32 }
}

/// Runs the script, with the variables that a report may have left out. Says how it ended unless it shows the failure.
fn try_script(witness: &Witness, draft: &Path) -> Result<Option<String>> {
    let (mut command, spec) = (Command::new("sh"), witness.oracle.spec());
    command.arg(draft.join("repro.sh")).envs(spec.env.iter().cloned()).env("SPIRV_SHRINK", std::env::current_exe()?);
    if let Some(ocloc) = spec.ocloc.as_ref().and_then(|ocloc| process::find_program(ocloc).ok()) {
        command.env("OCLOC", ocloc);
    }
    witness.count_other_call();
    let output = command.merge_output().memory_limit(spec.memory_limit).cancel(witness.interrupt).run()?;
    Ok((output.exit != Exit::Code(1)).then(|| format!("{}{}", output.exit, excerpt(&output.text()))))
}
