//! `repro.sh`, the oracle file, and all that they need. The script reads a run as `check` does, by the same phrases.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde::Serialize;

use super::bundle::{self, FILES};
use super::case::Case;
use super::oracle::{ReportOracle, needed_among};
use super::redact::{self, Cut};
use super::{commands, host, settings, template};
use crate::igc::ocloc::{flags, legacy};
use crate::oracle::confidence::Purpose;
use crate::oracle::{Config, FIRST_TIMEOUT, Flags, Kind, empty_module, values};
use crate::process::{self, Command, Exit, FAULTS, Output};
use crate::reduction::Event;
use crate::run::{CAUGHT_FAULTS, FULL_DISK, MODULE_NAME, SIGNAL_BASE, Variable, excerpt};
use crate::targets::{PLACEHOLDER, Repro};

/// Only the drivers' own, to keep the script short.
const CACHES_OFF: [&str; 2] = ["NEO_CACHE_PERSISTENT=0", "POCL_KERNEL_CACHE=0"];

/// The oracle as the report has it.
pub struct Published {
    pub config: Config,
    /// Variables that the failure needs, and whose values the report leaves out.
    pub withheld: Vec<String>,
    /// Where a user's script runs, if not among its copies.
    folder: Option<PathBuf>,
}

/// What the templates of `repro.sh` are filled with.
#[derive(Serialize)]
struct ScriptData<'a> {
    repro: &'a Repro,
    kind: Kind,
    ending: &'static str,
    timeout: String,
    slower_than: bool,
    memory_kib: Option<u64>,
    has_empty: bool,
    env: Vec<String>,
    withheld: &'a [String],
    folder: Option<String>,
    has_files: bool,
    has_launch: bool,
    /// The user's, as code.
    command: String,
    programs: Vec<String>,
    kernels: Vec<String>,
    patterns: Vec<String>,
    spills_over: Option<u64>,
    register_bytes: u64,
    tries: u32,
    fault_codes: &'a [i32],
    caught_faults: &'a [&'a str],
    full_disk: &'a [&'a str],
}

pub struct ReproWriter<'a> {
    pub case: &'a Case,
    pub oracle: &'a ReportOracle<'a>,
    pub attachments: &'a [PathBuf],
    pub draft: &'a Path,
}

impl ReproWriter<'_> {
    /// Writes the script and tries it.
    pub fn write(&self, tell: &mut dyn FnMut(Event)) -> Result<Published> {
        let &Self { case, attachments, draft, .. } = self;
        let mut warn = |text: String| tell(Event::Warning(text));
        let anchored = bundle::anchored(case.config.flags(), case.candidate.launch.is_some(), draft)?;
        let (anchored, withheld) = settings::published(anchored, case.anonymous);
        let anchored = Config::new(anchored)?;
        let cut = case.anonymous.then_some(Cut::Everything);
        let (config, lacking) = bundle::with_copies(&anchored, attachments, cut, draft)?;
        let mut published = Published { config, withheld, folder: None };
        if let Repro::Host(program) = case.repro(&published.config) {
            host::write(case, &published.config, &program, draft)?;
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
        } else if !case.anonymous && case.config.can().is_users_own && objection.is_some() {
            let advice = "--attach FILE puts what it needs into the report";
            warn(format!("the oracle does not work away from its own folder, so repro.sh runs it there; {advice}"));
            (published.config, published.folder) = (anchored, Some(std::env::current_dir()?));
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
        let is_set = |name: &String| self.case.config.settings.env.iter().any(|(own, _)| own == name);
        let inherited =
            inherited.filter(|(name, _)| name.starts_with("IGC_") && !name.contains("Dump") && !is_set(name));
        let is_exempt = |variable: &Variable| !script_works && !self.case.anonymous && settings::is_harmless(variable);
        let (mut env, doubtful): (Vec<_>, Vec<_>) = inherited.partition(is_exempt);
        if script_works {
            env.extend(needed_among(&doubtful, |kept| {
                let unset: Vec<_> = doubtful.iter().filter(|variable| !kept.contains(variable)).collect();
                Ok(self.objection(&unset)?.is_none())
            })?);
        }
        let is_withheld = |(_, value): &mut Variable| self.case.anonymous && redact::text(value) != *value;
        published.withheld.extend(env.extract_if(.., is_withheld).map(|(name, _)| name));
        published.config = Config::new(published.config.flags().clone().or(Flags { env, ..Flags::default() }))?;
        Ok(())
    }

    /// With its oracle file.
    fn write_script(&self, Published { config, withheld, folder }: &Published) -> Result<()> {
        let &Self { case, oracle, draft, .. } = self;
        let repro = &case.repro(config);
        let command: Vec<_> = repro.users_words().iter().map(|word| self.sh_word(repro, word)).collect();
        let has_empty = case.failure.limit_flag().is_some() && !case.failure.needs_launch;
        if has_empty {
            fs::write(draft.join("empty.spv"), empty_module(&case.candidate.module).to_bytes())?;
        }
        let own = if let Repro::Host(host) = repro { &host.variables[..] } else { &[] };
        // The user's come last, and so win.
        let env = CACHES_OFF.map(String::from).into_iter().chain(own.iter().map(commands::assignment));
        let data = ScriptData {
            repro,
            kind: case.failure.kind,
            ending: ending(case.failure.kind),
            timeout: case.time_limit.or(config.flags().timeout).unwrap_or(FIRST_TIMEOUT.as_secs_f64()).to_string(),
            slower_than: config.criteria.slower_than.is_some(),
            memory_kib: config.limits.memory_bytes.map(|bytes| bytes >> 10),
            has_empty,
            env: env.chain(commands::variables(config)).collect(),
            withheld,
            folder: folder.as_ref().map(|folder| folder.display().to_string()),
            has_files: draft.join(FILES).exists(),
            has_launch: case.candidate.launch.is_some(),
            command: command.join(" "),
            programs: self.programs(repro.users_words())?,
            kernels: case.kernels(),
            patterns: commands::grep_patterns(config),
            spills_over: config.criteria.spills_over,
            register_bytes: legacy::register_bytes(&case.log, case.spill_bytes),
            tries: oracle.tries,
            fault_codes: &FAULTS.map(|signal| SIGNAL_BASE + signal),
            caught_faults: &CAUGHT_FAULTS,
            full_disk: &FULL_DISK,
        };
        // So that `check` looks as hard as the script does.
        let tries = Some(oracle.tries)
            .filter(|&tries| tries > config.confidence.runs(Purpose::Pass))
            .or(config.confidence.tries);
        fs::write(draft.join("oracle.toml"), Flags { tries, ..config.flags().clone() }.to_toml())?;
        fs::write(draft.join("repro.sh"), template::render(repro.template(), &data)?)?;
        Ok(fs::set_permissions(draft.join("repro.sh"), fs::Permissions::from_mode(0o755))?)
    }

    /// The programs on PATH that the command and the copies name. A script may hide that one of them is missing.
    fn programs(&self, words: &[String]) -> Result<Vec<String>> {
        if words.is_empty() {
            return Ok(Vec::new());
        }
        let copies = fs::read_dir(self.draft.join(FILES)).into_iter().flatten().flatten();
        let texts = copies.filter_map(|copy| fs::read_to_string(copy.path()).ok()).chain(words.iter().cloned());
        let text = texts.collect::<Vec<_>>().join("\n");
        let is_named =
            |name: &str| text.split(|c: char| !c.is_alphanumeric() && !"/._+-".contains(c)).any(|word| word == name);
        let files = self.case.config.open()?.files();
        let names = files.iter().filter_map(|file| file.file_name()?.to_str().filter(|name| is_named(name)));
        let mut names: Vec<_> = names.filter(|name| which::which(name).is_ok()).map(String::from).collect();
        names.sort();
        names.dedup();
        Ok(names)
    }

    /// A word of the user's script or command, as the code of `repro.sh` has it.
    fn sh_word(&self, repro: &Repro, word: &str) -> String {
        let quoted = |word: &str| values::join(&[word]);
        let (flag, path) = bundle::split_flag(word);
        match repro {
            _ if path.starts_with(FILES) && self.draft.join(path).exists() => {
                format!("{}\"$here\"/{}", if flag.is_empty() { "".into() } else { quoted(flag) }, quoted(path))
            }
            Repro::Command { .. } if word == PLACEHOLDER => "\"$work/candidate.spv\"".into(),
            Repro::Command { .. } => quoted(&word.replace(PLACEHOLDER, MODULE_NAME)),
            _ => quoted(word),
        }
    }

    /// A script that was cut too far may find its failure in anything.
    fn accepts_too_much(&self) -> Result<bool> {
        let (folder, like) = (process::scratch()?, &self.case.candidate.module);
        let module = folder.path().join("empty.spv");
        fs::write(&module, empty_module(like).to_bytes())?;
        Ok(self.run(&module, &[])?.exit == Exit::Code(1)
            && !self.oracle.pinned.accepts_empty_module(like, self.oracle.interrupt)?)
    }

    /// How the script ends, unless it shows the failure.
    fn objection(&self, unset: &[&Variable]) -> Result<Option<String>> {
        let output = self.run(&self.draft.join("module.spv"), unset)?;
        Ok((output.exit != Exit::Code(1)).then(|| format!("{}{}", output.exit, excerpt(&output.text()))))
    }

    /// With what the report leaves out.
    fn run(&self, module: &Path, unset: &[&Variable]) -> Result<Output> {
        let (mut command, config) = (Command::new("env"), &self.case.config);
        command
            .args(unset.iter().map(|(name, _)| format!("--unset={name}")))
            .arg("sh")
            .arg(self.draft.join("repro.sh"));
        command.arg(module).envs(config.settings.env.iter().cloned()).env("SPIRV_SHRINK", std::env::current_exe()?);
        let launcher = config.flags().clone().anchored(&std::env::current_dir()?).launcher;
        command.env("LAUNCHER", launcher.unwrap_or_default()).env("DEVICE", "");
        let ocloc = process::find_program(flags::program(&config.settings));
        command.env("OCLOC", ocloc.unwrap_or_default());
        self.oracle.count_other_call();
        let output = command.merge_output().cancel(self.oracle.interrupt).run()?;
        ensure!(!self.oracle.interrupt.is_cancelled(), "interrupted");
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
        Kind::DeviceLost | Kind::StrayStore => "rejection | crash",
        _ => "rejection",
    }
}
