//! `repro.sh`, the oracle file, and all that they need. The script reads a run as `check` does, by the same phrases.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use minijinja::context;
use minijinja::value::Serde;

use super::bundle::{self, FILES};
use super::commands::{self, Runner};
use super::host::{self, Api};
use super::redact::Cut;
use super::settings::{self, Variable};
use super::witness::Witness;
use super::{Case, needed, quote, redact, template};
use crate::oracle::{FIRST_TIMEOUT, Kind, Spec, empty_module};
use crate::process::{self, Command, Exit, FAULTS, Output};
use crate::reduction::Event;
use crate::targets::command::PLACEHOLDER;
use crate::targets::device::internal_option_variables;
use crate::targets::ocloc::{self, flags};
use crate::targets::{CAUGHT_FAULTS, FULL_DISK, SIGNAL_BASE, excerpt, script};

/// Only the drivers' own, to keep the script short.
const CACHES_OFF: [&str; 2] = ["NEO_CACHE_PERSISTENT=0", "POCL_KERNEL_CACHE=0"];

/// The oracle as the report has it.
pub struct Published {
    pub spec: Spec,
    /// Variables that the failure needs, and whose values the report leaves out.
    pub withheld: Vec<String>,
    /// Where a user's script runs, if not among its copies.
    folder: Option<PathBuf>,
}

pub struct Repro<'a> {
    pub case: &'a Case,
    pub witness: &'a Witness<'a>,
    pub attachments: &'a [PathBuf],
    pub draft: &'a Path,
}

impl Repro<'_> {
    /// Writes the script and tries it.
    pub fn write(&self, tell: &mut dyn FnMut(Event)) -> Result<Published> {
        let &Self { case, attachments, draft, .. } = self;
        let mut warn = |text: String| tell(Event::Warning(text));
        let anchored = bundle::anchored(&case.spec, case.candidate.launch.is_some(), draft)?;
        let (anchored, withheld) = settings::published(anchored, case.anonymous);
        let cut = case.anonymous.then_some(Cut::Everything);
        let (spec, lacking) = bundle::with_copies(&anchored, attachments, cut, draft)?;
        let mut published = Published { spec, withheld, folder: None };
        if case.runner == Runner::Host {
            host::write(case, &published.spec, draft)?;
        }
        self.write_script(&published)?;
        let mut objection = self.objection(&[])?;
        if case.anonymous && draft.join(FILES).exists() {
            for cut in [Cut::MacrosAndRootedPaths, Cut::RootedPaths] {
                if objection.is_none() && !self.accepts_too_much()? {
                    break;
                }
                bundle::with_copies(&anchored, attachments, Some(cut), draft)?;
                self.write_script(&published)?;
                objection = self.objection(&[])?;
            }
            if objection.is_some() {
                // Cutting less did not help.
                bundle::with_copies(&anchored, attachments, Some(Cut::MacrosAndRootedPaths), draft)?;
            }
        } else if !case.anonymous && case.spec.is_users_own() && objection.is_some() {
            let advice = "--attach FILE puts what it needs into the report";
            warn(format!("the oracle does not work away from its own folder, so repro.sh runs it there; {advice}"));
            (published.spec, published.folder) = (anchored, Some(std::env::current_dir()?));
            self.write_script(&published)?;
            objection = self.objection(&[])?;
        }
        self.add_inherited_variables(&mut published, objection.is_none())?;
        self.write_script(&published)?;
        if !lacking.is_empty() {
            let names = lacking.join(", ");
            warn(format!("the report lacks files that the oracle names: {names}; --attach FILE adds one"));
        }
        if let Some(objection) = objection {
            warn(format!("repro.sh should exit 1 here, so check it before you send it; it {objection}"));
        }
        if case.anonymous && draft.join(FILES).exists() {
            warn(format!("read the copies in {FILES} before you send them: most of their code is unchanged"));
        }
        Ok(published)
    }

    /// The IGC flags of our own environment. Every run of ours inherits them, so only the script can do without one.
    fn add_inherited_variables(&self, published: &mut Published, script_works: bool) -> Result<()> {
        let inherited =
            std::env::vars_os().flat_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let is_set = |name: &String| self.case.spec.env.iter().any(|(own, _)| own == name);
        let inherited =
            inherited.filter(|(name, _)| name.starts_with("IGC_") && !name.contains("Dump") && !is_set(name));
        let is_exempt = |variable: &Variable| !self.case.anonymous && settings::is_harmless(variable);
        let (mut env, doubtful): (Vec<_>, Vec<_>) = inherited.partition(is_exempt);
        if script_works {
            env.extend(needed::among(&doubtful, |kept| {
                let unset: Vec<_> = doubtful.iter().filter(|variable| !kept.contains(variable)).collect();
                Ok(self.objection(&unset)?.is_none())
            })?);
        }
        let is_withheld = |(_, value): &mut Variable| self.case.anonymous && redact::text(value) != *value;
        published.withheld.extend(env.extract_if(.., is_withheld).map(|(name, _)| name));
        published.spec = published.spec.clone().or(Spec { env, ..Spec::default() });
        Ok(())
    }

    /// With its oracle file.
    fn write_script(&self, Published { spec, withheld, folder }: &Published) -> Result<()> {
        let &Self { case, witness, draft, .. } = self;
        let command: Vec<_> = commands::users_command(spec).iter().map(|word| self.sh_word(word)).collect();
        let without_bindful = flags::without_bindful(&spec.settings());
        let has_empty = case.failure.limit_flag().is_some() && !case.failure.needs_launch;
        if has_empty {
            fs::write(draft.join("empty.spv"), empty_module(&case.candidate.module).to_bytes())?;
        }
        let context = context! {
            runner => Serde(case.runner),
            kind => case.failure.kind.name(),
            ending => ending(case.failure.kind),
            timeout => case.time_limit.or(spec.timeout).unwrap_or(FIRST_TIMEOUT.as_secs_f64()).to_string(),
            slower_than => spec.slower_than.is_some(),
            memory_kib => spec.memory_limit.map(|bytes| bytes >> 10),
            has_empty,
            unbuffered => matches!(case.runner, Runner::Ocloc | Runner::Command),
            env => variables(case, spec),
            withheld => withheld.clone(),
            ocloc => spec.ocloc.as_ref().map_or("ocloc".into(), |path| path.display().to_string()),
            arguments => commands::ocloc_arguments(&spec.settings(), "candidate.spv"),
            plain_arguments => without_bindful.map(|settings| commands::ocloc_arguments(&settings, "candidate.spv")),
            constants => flags::constant_lines(&spec.settings()),
            library => Api::of(spec).linker_flag,
            replayed => case.is_replayed(),
            folder => folder.as_ref().map(|folder| folder.display().to_string()),
            has_files => draft.join(FILES).exists(),
            has_launch => case.candidate.launch.is_some(),
            command => command.join(" "),
            programs => self.programs(spec)?,
            kernels => case.kernels(),
            pattern => commands::grep_pattern(spec),
            spills_over => spec.spills_over,
            register_bytes => register_bytes(case),
            tries => witness.tries,
            fault_codes => FAULTS.map(|signal| SIGNAL_BASE + signal).to_vec(),
            caught_faults => CAUGHT_FAULTS.to_vec(),
            full_disk => FULL_DISK.to_vec(),
            missing_program => script::MISSING_PROGRAM.as_str(),
            broken_ocloc => [&ocloc::UNKNOWN_DEVICE[..], &ocloc::UNKNOWN_FLAG, &ocloc::NO_IGC].concat(),
            success => [ocloc::SUCCESS].to_vec(),
            no_bindful => ocloc::NO_BINDFUL.to_vec(),
        };
        // So that `check` looks as hard as the script does.
        let tries = Some(witness.tries).filter(|&tries| tries > spec.runs_to_pass()).or(spec.tries);
        fs::write(draft.join("oracle.toml"), Spec { tries, ..spec.clone() }.to_toml())?;
        fs::write(draft.join("repro.sh"), template::render("repro.sh", context)?)?;
        Ok(fs::set_permissions(draft.join("repro.sh"), fs::Permissions::from_mode(0o755))?)
    }

    /// The programs on PATH that the command and the copies name. A script may hide that one of them is missing.
    fn programs(&self, spec: &Spec) -> Result<Vec<String>> {
        if !spec.is_users_own() {
            return Ok(Vec::new());
        }
        let copies = fs::read_dir(self.draft.join(FILES)).into_iter().flatten().flatten();
        let texts = copies.filter_map(|copy| fs::read_to_string(copy.path()).ok()).chain(commands::users_command(spec));
        let text = texts.collect::<Vec<_>>().join("\n");
        let is_named =
            |name: &str| text.split(|c: char| !c.is_alphanumeric() && !"/._+-".contains(c)).any(|word| word == name);
        let files = self.case.spec.target()?.files();
        let names = files.iter().filter_map(|file| file.file_name()?.to_str().filter(|name| is_named(name)));
        let mut names: Vec<_> = names.filter(|name| which::which(name).is_ok()).map(String::from).collect();
        names.sort();
        names.dedup();
        Ok(names)
    }

    /// A word of the user's script or command, as the code of `repro.sh` has it.
    fn sh_word(&self, word: &str) -> String {
        let (flag, path) = bundle::split_flag(word);
        match self.case.runner {
            _ if path.starts_with(FILES) && self.draft.join(path).exists() => {
                format!("{}\"$here\"/{}", if flag.is_empty() { "".into() } else { quote::sh(flag) }, quote::sh(path))
            }
            Runner::Command if word == PLACEHOLDER => "\"$work/candidate.spv\"".into(),
            Runner::Command => quote::sh(&word.replace(PLACEHOLDER, "candidate.spv")),
            _ => quote::sh(word),
        }
    }

    /// A script that was cut too far may find its failure in anything.
    fn accepts_too_much(&self) -> Result<bool> {
        let (folder, like) = (process::scratch()?, &self.case.candidate.module);
        let module = folder.path().join("empty.spv");
        fs::write(&module, empty_module(like).to_bytes())?;
        Ok(self.run(&module, &[])?.exit == Exit::Code(1)
            && !self.witness.oracle.accepts_empty_module(like, self.witness.interrupt)?)
    }

    /// How the script ends, unless it shows the failure.
    fn objection(&self, unset: &[&Variable]) -> Result<Option<String>> {
        let output = self.run(&self.draft.join("module.spv"), unset)?;
        Ok((output.exit != Exit::Code(1)).then(|| format!("{}{}", output.exit, excerpt(&output.text()))))
    }

    /// With what the report leaves out.
    fn run(&self, module: &Path, unset: &[&Variable]) -> Result<Output> {
        let (mut command, spec) = (Command::new("env"), &self.case.spec);
        command
            .args(unset.iter().map(|(name, _)| format!("--unset={name}")))
            .arg("sh")
            .arg(self.draft.join("repro.sh"));
        command.arg(module).envs(spec.env.iter().cloned()).env("SPIRV_SHRINK", std::env::current_exe()?);
        let launcher = spec.clone().anchored(&std::env::current_dir()?).launcher;
        command.env("LAUNCHER", launcher.unwrap_or_default()).env("DEVICE", "");
        let ocloc = process::find_program(spec.ocloc.as_deref().unwrap_or("ocloc".as_ref()));
        command.env("OCLOC", ocloc.unwrap_or_default());
        self.witness.count_other_call();
        let output = command.merge_output().cancel(self.witness.interrupt).run()?;
        ensure!(!self.witness.interrupt.is_cancelled(), "interrupted");
        Ok(output)
    }
}

/// What the script calls the end of a run with this failure. The host program exits 1 for all that it finds itself.
fn ending(kind: Kind) -> &'static str {
    match kind {
        Kind::Script => "success",
        Kind::Crash => "crash",
        Kind::Hang | Kind::RunTimeout => "timeout",
        Kind::Memory => "memory",
        // A driver may abort when it loses its device.
        Kind::DeviceLost => "rejection | crash",
        _ => "rejection",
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
