//! The flags that steer a search.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::passes::Selection;
use crate::spirv::tools::Validator;

const HEADING: &str = "Search";

#[derive(clap::Args, Clone, Debug, Default)]
pub struct Options {
    /// How many candidates to try at once; it never changes the result [default: all cores]
    #[arg(short, long, value_name = "N", help_heading = HEADING)]
    pub jobs: Option<NonZeroUsize>,
    /// Use all the jobs even for a script that writes to a fixed file or works through a server
    #[arg(long, help_heading = HEADING)]
    pub parallel_script: bool,
    /// Run only these passes; `spirv-shrink passes` lists them
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', help_heading = HEADING)]
    pub passes: Vec<String>,
    /// Run all passes but these
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', help_heading = HEADING)]
    pub skip_passes: Vec<String>,
    /// Never remove this entry point; repeatable
    #[arg(long, value_name = "NAME", help_heading = HEADING)]
    pub keep_kernel: Vec<String>,
    /// The validator that candidates must pass [default: spirv-val on PATH]
    #[arg(long, value_name = "PATH", help_heading = HEADING)]
    pub spirv_val: Option<PathBuf>,
    /// Its flags; a --target-env here replaces the Vulkan or OpenCL environment that the input is found valid for
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true, help_heading = HEADING)]
    pub spirv_val_flags: Option<String>,
    /// Do not run spirv-val, and allow a result that it rejects
    #[arg(long, conflicts_with_all = ["spirv_val", "spirv_val_flags"], help_heading = HEADING)]
    pub no_validate: bool,
}

impl Options {
    pub fn jobs(&self) -> usize {
        let wanted = self.jobs.or_else(|| std::thread::available_parallelism().ok());
        crate::process::possible_jobs(wanted.map_or(1, NonZeroUsize::get))
    }

    pub(super) fn selection(&self) -> Result<Selection> {
        Selection::new(&self.passes, &self.skip_passes, &self.keep_kernel)
    }

    pub(super) fn validator(&self) -> Result<Option<Validator>> {
        let flags = shlex::split(self.spirv_val_flags.as_deref().unwrap_or_default());
        let flags = flags.context("a quote is not closed in --spirv-val-flags")?;
        if self.no_validate { Ok(None) } else { Validator::find(self.spirv_val.as_deref(), &flags) }
    }

    /// As a command line has them, without `-j`.
    pub fn to_words(&self) -> Vec<OsString> {
        let Self {
            jobs: _,
            parallel_script,
            passes,
            skip_passes,
            keep_kernel,
            spirv_val,
            spirv_val_flags,
            no_validate,
        } = self;
        let lists = [("passes", passes), ("skip-passes", skip_passes), ("keep-kernel", keep_kernel)];
        let listed =
            lists.into_iter().flat_map(|(flag, values)| values.iter().map(move |value| format!("--{flag}={value}")));
        let mut flags: Vec<OsString> = listed.map(OsString::from).collect();
        flags.extend(spirv_val.iter().flat_map(|path| ["--spirv-val".into(), path.into()]));
        flags.extend(spirv_val_flags.iter().map(|text| format!("--spirv-val-flags={text}").into()));
        flags.extend(parallel_script.then(|| "--parallel-script".into()));
        flags.extend(no_validate.then(|| "--no-validate".into()));
        flags
    }

    /// Everything here that decides which candidates the search asks about. Journals hash it.
    pub(super) fn identity(&self) -> String {
        let Self { passes, skip_passes, keep_kernel, spirv_val, spirv_val_flags, no_validate, .. } = self;
        let spirv_val = spirv_val.as_ref().map(|path| path.to_string_lossy());
        serde_json::json!([passes, skip_passes, keep_kernel, spirv_val, spirv_val_flags, no_validate]).to_string()
    }
}

/// Parses a budget.
pub fn seconds(text: &str) -> Result<Duration> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.context("write a number of seconds")
}
