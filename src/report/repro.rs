//! `repro.sh`, and the commands that an issue gives in its place.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::atomic::Ordering;

use anyhow::Result;
use minijinja::context;

use super::bundle::FILES;
use super::witness::Witness;
use super::{Case, host, quote, template};
use crate::oracle::Spec;
use crate::process::{self, Command, Exit};
use crate::targets::excerpt;

const CACHES_OFF: [&str; 2] = ["NEO_CACHE_PERSISTENT=0", "POCL_KERNEL_CACHE=0"];
/// Other machines may be slower than this one.
const LEAST_TIMEOUT_SECONDS: u64 = 120;

/// What `repro.sh` runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Runner {
    Ocloc,
    Host,
    Script,
    Command,
    /// spirv-shrink itself, for its interpreter.
    Check,
}

impl Runner {
    pub fn of(spec: &Spec, has_launch: bool) -> Self {
        match spec.oracle.as_deref() {
            Some("ocloc") => Self::Ocloc,
            Some("igc-replay") if !has_launch => Self::Ocloc,
            Some("interpreter") => Self::Check,
            Some(_) => Self::Host,
            None if spec.run.is_some() => Self::Command,
            None => Self::Script,
        }
    }
}

/// Writes the script and the oracle file. A script runs in `folder` if there is one, and else in the report's.
pub fn write(case: &Case, spec: &Spec, folder: Option<&Path>, witness: &Witness, draft: &Path) -> Result<()> {
    let runner = match case.runner {
        Runner::Ocloc => "ocloc",
        Runner::Host => "host",
        Runner::Script => "script",
        Runner::Command => "command",
        Runner::Check => "check",
    };
    let generous = witness.oracle.timeout().as_secs().max(LEAST_TIMEOUT_SECONDS);
    let word = |word: &String| match word.as_str() {
        "{}" if case.runner == Runner::Command => "\"$work/candidate.spv\"".into(),
        copy if copy.starts_with(FILES) && draft.join(copy).exists() => format!("\"$here\"/{}", quote::sh(copy)),
        _ if case.runner == Runner::Command => quote::sh(&word.replace("{}", "candidate.spv")),
        _ => quote::sh(word),
    };
    let context = context! {
        runner,
        kind => case.failure.kind.name(),
        timeout => case.time_limit.map_or(generous.to_string(), |seconds| seconds.to_string()),
        awaits_timeout => case.time_limit.is_some(),
        thresholds => spec.pattern.is_some() || spec.spills_over.is_some(),
        unbuffered => matches!(case.runner, Runner::Ocloc | Runner::Command),
        env => CACHES_OFF.into_iter().map(String::from).chain(variables(spec)).collect::<Vec<_>>(),
        ocloc => spec.ocloc.as_ref().map_or("ocloc".into(), |path| path.display().to_string()),
        arguments => ocloc_arguments(spec, "candidate.spv"),
        constants => constant_lines(spec),
        library => host::api(spec).2,
        launcher => spec.launcher.as_deref().and_then(shlex::split).unwrap_or_default(),
        replayed => case.is_replayed(),
        folder => folder.map(|folder| folder.display().to_string()),
        has_launch => case.candidate.launch.is_some(),
        command => command_words(spec).iter().map(word).collect::<Vec<_>>().join(" "),
        kernels => case.kernels(),
        pattern => pattern(spec),
        spills_over => spec.spills_over,
        register_bytes => if spec.device.as_deref().is_some_and(|device| device.starts_with("pvc")) { 64 } else { 32 },
        tries => witness.tries,
    };
    fs::write(draft.join("oracle.toml"), spec.to_toml())?;
    fs::write(draft.join("repro.sh"), template::render("repro.sh", context)?)?;
    Ok(fs::set_permissions(draft.join("repro.sh"), fs::Permissions::from_mode(0o755))?)
}

/// Runs the script, with the variables that a report may have left out. Says how it ended unless it shows the failure.
pub fn objection(witness: &Witness, draft: &Path) -> Result<Option<String>> {
    let (mut command, spec) = (Command::new("sh"), witness.oracle.spec());
    command.arg(draft.join("repro.sh")).envs(spec.env.iter().cloned()).env("SPIRV_SHRINK", std::env::current_exe()?);
    command.envs(spec.ocloc.iter().filter_map(|ocloc| Some(("OCLOC", process::find_program(ocloc).ok()?))));
    witness.other_calls.fetch_add(1, Ordering::Relaxed);
    let output = command.merge_output().memory_limit(spec.memory_limit).cancel(witness.interrupt).run()?;
    Ok((output.exit != Exit::Code(1)).then(|| format!("{}{}", output.exit, excerpt(&output.text()))))
}

/// Commands that need only the assembly, where there are such.
pub fn steps(case: &Case, spec: &Spec) -> Option<String> {
    let join = |words: Vec<String>| words.iter().map(|word| quote::sh(word)).collect::<Vec<_>>().join(" ");
    let mut lines = vec![format!("spirv-as {} module.spvasm -o module.spv", case.assembler_flags())];
    let command = match case.runner {
        Runner::Ocloc => [vec!["ocloc".into()], ocloc_arguments(spec, "module.spv")].concat(),
        Runner::Command => command_words(spec).iter().map(|word| word.replace("{}", "module.spv")).collect(),
        _ => return None,
    };
    if case.runner == Runner::Ocloc && !spec.spec_constant.is_empty() {
        lines.push(format!("printf '%s\\n' {} >constants.txt", join(constant_lines(spec))));
    }
    let env = (!spec.env.is_empty() || command[0].contains('=')).then(|| "env".into());
    lines.push(join(env.into_iter().chain(variables(spec)).chain(command).collect()));
    case.assembly.as_ref().map(|_| lines.join("\n"))
}

fn variables(spec: &Spec) -> impl Iterator<Item = String> {
    spec.env.iter().map(|(name, value)| format!("{name}={value}"))
}

/// The script's words, or the command's with `{}` for the module.
fn command_words(spec: &Spec) -> Vec<String> {
    let Some(command) = &spec.run else {
        return spec.script.iter().map(|word| word.to_string_lossy().into()).collect();
    };
    shlex::split(command).into_iter().flatten().chain((!command.contains("{}")).then(|| "{}".into())).collect()
}

fn ocloc_arguments(spec: &Spec, module: &str) -> Vec<String> {
    let constants = ["-spec_const", "constants.txt"].into_iter().filter(|_| !spec.spec_constant.is_empty());
    let fixed = ["compile", "-file", module, "-spirv_input", "-out_dir", "out"].into_iter().chain(constants);
    fixed.map(String::from).chain(build_flags(spec)).collect()
}

/// ocloc's flags for the device and the options.
pub fn build_flags(spec: &Spec) -> Vec<String> {
    let device = Some(spec.device.clone().unwrap_or("dg2".into()));
    let flags = [("-device", &device), ("-options", &spec.options), ("-internal_options", &spec.internal_options)];
    let given = flags
        .into_iter()
        .filter_map(|(flag, value)| Some([flag.into(), value.clone().filter(|value| !value.is_empty())?]));
    given.flatten().collect()
}

pub fn constant_lines(spec: &Spec) -> Vec<String> {
    spec.spec_constant.iter().map(|(id, bits)| format!("{id}: {bits}")).collect()
}

/// `--match` for `grep -Pz`, which takes one line.
pub fn pattern(spec: &Spec) -> Option<String> {
    spec.pattern.as_ref().map(|pattern| format!("(?m){}", pattern.replace('\n', "\\n")))
}
