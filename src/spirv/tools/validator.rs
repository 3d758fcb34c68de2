//! spirv-val.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use regex::Regex;

use super::{Reply, little_endian, pipe};
use crate::process::Cancel;
use crate::spirv::Module;

#[derive(Clone, Debug)]
pub struct Validator {
    program: PathBuf,
    args: Vec<String>,
}

/// spirv-val's first error.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Complaint {
    /// The position of the instruction that it blames, if it blames one.
    pub position: Option<usize>,
    pub message: String,
}

impl Validator {
    /// The spirv-val at `path`, or the one on PATH. `None` if nothing was asked for and none is installed. `Err` if
    /// the one asked for is missing, is no validator, or rejects `flags`.
    pub fn find(path: Option<&Path>, flags: &[String]) -> Result<Option<Self>> {
        let program = match (path, which::which("spirv-val")) {
            (Some(path), _) => which::which(path).ok().with_context(|| {
                format!("the validator {} is missing or not executable; name an installed spirv-val", path.display())
            })?,
            (None, Ok(found)) => found,
            (None, Err(_)) if flags.is_empty() => return Ok(None),
            (None, Err(_)) => bail!("there are flags for spirv-val, but it is not on PATH; install spirv-tools"),
        };
        // The default bound is a portability limit that drivers do not have. The user's own flag comes later and wins.
        let mut args = vec!["--max-id-bound".to_owned(), u32::MAX.to_string()];
        args.extend(flags.iter().cloned().chain(["-".to_owned()]));
        let validator = Self { program, args };
        if path.is_some() || !flags.is_empty() {
            validator.probe(flags)?;
        }
        Ok(Some(validator))
    }

    /// The same validator for this environment, or `None` if its flags already name one.
    pub fn targeting(&self, environment: &str) -> Option<Self> {
        const FLAG: &str = "--target-env";
        let args = [FLAG.to_owned(), environment.to_owned()].into_iter().chain(self.args.iter().cloned()).collect();
        self.args.iter().all(|arg| !arg.starts_with(FLAG)).then(|| Self { program: self.program.clone(), args })
    }

    /// A validator that understood its flags gets as far as blaming a line of a module that is only a header.
    fn probe(&self, flags: &[String]) -> Result<()> {
        let reply = pipe(&self.program, &self.args, &Module::of(Vec::new()).to_bytes(), &Cancel::default())?;
        if reply.code == Some(0) || parse(&reply.stderr).is_some() {
            return Ok(());
        }
        bail!(
            "{} does not validate with the flags {flags:?} ({}); see its --help",
            self.program.display(),
            reply.stderr.lines().next().unwrap_or("it gave no reason")
        )
    }

    /// `None` for a valid module. `Err` if spirv-val could not do its job, or was cancelled.
    pub fn validate(&self, module: &Module, cancel: &Cancel) -> Result<Option<Complaint>> {
        let Reply { code, stderr, .. } = pipe(&self.program, &self.args, &little_endian(module), cancel)?;
        let unplaced = |message: &str| Complaint { position: None, message: message.to_owned() };
        Ok(match code {
            Some(0) => None,
            Some(1) => Some(match parse(&stderr) {
                Some(complaint) => Complaint {
                    position: complaint.position.filter(|&at| at < module.instructions().len()),
                    ..complaint
                },
                None => unplaced(stderr.lines().next().unwrap_or("spirv-val rejects the module and gives no reason")),
            }),
            _ => Some(unplaced("spirv-val crashes or hangs on the module")),
        })
    }
}

/// Reads `error: line N: MESSAGE`, where N counts instructions from 1 and the blamed one follows, indented by two.
fn parse(stderr: &str) -> Option<Complaint> {
    static ERROR: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?ms)^error: line ([0-9]+): (.*?)(?:\n  (?:%|Op)|\nerror: |\z)").unwrap());
    let error = ERROR.captures(stderr)?;
    let position = error[1].parse::<usize>().ok()?.checked_sub(1);
    Some(Complaint { position, message: error[2].trim_end().replace('\n', " ") })
}
