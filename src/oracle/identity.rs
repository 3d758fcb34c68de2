//! What tells one oracle from another, so that a journal never lends its verdicts to a different one.

use std::os::unix::ffi::OsStrExt;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use sha2::{Digest as _, Sha256};

use super::evaluator::Evaluators;
use super::watch::{Watched, stamp};
use super::{Config, Flags};
use crate::launch::Digest;
use crate::run::Label;
use crate::spirv::Module;

/// The release that last changed how an outcome is judged. Journals from before it are not resumed.
const JUDGED_AS_IN: &str = "0.1.0";
/// Variables that steer compilers and drivers without being named in any flag.
const STEERING_PREFIXES: [&str; 9] =
    ["IGC_", "NEO", "ZE_", "OCL_ICD_", "POCL_", "CL_CONFIG_", "LD_LIBRARY_PATH", "LD_PRELOAD", "ProductFamilyOverride"];

impl Config {
    /// The files behind the oracle and its controls as they are now, and then their shared libraries.
    pub fn programs(&self) -> Result<[Vec<Watched>; 2]> {
        let evaluators = Evaluators::open(self)?;
        let files = evaluators.iter().flat_map(|evaluator| evaluator.runner.files()).cloned().collect();
        Ok([files, evaluators.iter().flat_map(|evaluator| evaluator.runner.libraries()).cloned().collect()])
    }

    /// Covers the settings, the environment, and the scripts, compilers and devices behind them, but not the candidate
    /// or the pinned failure. The programs' shared libraries come second, since journals store them apart.
    pub fn identity(&self) -> Result<[Digest; 2]> {
        let evaluators = Evaluators::open(self)?;
        let (mut hash, mut libraries) = (Sha256::new(), Sha256::new());
        let mut field = |bytes: &[u8]| {
            hash.update((bytes.len() as u64).to_le_bytes());
            hash.update(bytes);
        };
        field(JUDGED_AS_IN.as_bytes());
        let mut steering: Vec<_> = std::env::vars_os().collect();
        steering
            .retain(|(name, _)| STEERING_PREFIXES.iter().any(|prefix| name.as_bytes().starts_with(prefix.as_bytes())));
        steering.sort();
        steering.iter().flat_map(|(name, value)| [name, value]).for_each(|text| field(text.as_bytes()));
        for evaluator in evaluators.iter() {
            // More tries change no verdict, unless a control has to pass them all.
            let tries = evaluator.config.confidence.tries.filter(|_| !evaluators.controls.is_empty());
            field(Flags { tries, ..evaluator.config.flags().clone() }.to_toml().as_bytes());
            // A reference that does not open has judged nothing.
            let reference = (!evaluator.config.reference.guards()).then(|| evaluator.reference().ok()).flatten();
            for runner in [&evaluator.runner].into_iter().chain(reference) {
                // Journals know IGC by the version in its library's name, which may not be the one that it is shown by.
                let mut names = runner.files().iter().filter_map(|file| file.path.file_name()?.to_str());
                let igc = names.find_map(|name| name.strip_prefix("libigc.so."));
                for (label, value) in runner.tool.describe() {
                    field(igc.filter(|_| label == Label::Igc).unwrap_or(&value).as_bytes());
                }
                runner.files().iter().for_each(|file| field(&file.stamp));
                runner.libraries().iter().for_each(|library| libraries.update(&library.stamp));
                evaluator.config.settings.linked.iter().for_each(|file| field(&stamp(file)));
            }
        }
        Ok([hash, libraries].map(|hash| hash.finalize().into()))
    }
}

impl Flags {
    /// Equal for two oracles if a module that failed under one and passes under the other shows a change in the
    /// compiler. It leaves out the launch, which is the candidate's, and the limits on a run.
    pub fn settings_digest(&self) -> String {
        static FOLDERS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"[^\s='"\[]*/"#).expect("it is fixed"));
        let inherited =
            std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let inherited =
            Self { env: inherited.filter(|(name, _)| name.starts_with("IGC_")).collect(), ..Self::default() };
        let mut asked = Self {
            ocloc: None,
            launcher: None,
            link: Vec::new(),
            control: Vec::new(),
            tries: None,
            launch: None,
            global: Vec::new(),
            local: Vec::new(),
            kernel: None,
            seed: None,
            max_steps: None,
            parallel_launches: false,
            timeout: None,
            launch_timeout: None,
            memory_limit: None,
            ..self.clone().or(inherited)
        };
        // Such as LD_LIBRARY_PATH, which picks the build.
        asked.env.retain(|(_, value)| !value.contains('/'));
        let mut hash = Sha256::new_with_prefix(&*FOLDERS.replace_all(&asked.to_toml(), ""));
        for file in &self.link {
            hash.update(Module::read(file).map(|module| module.to_bytes()).unwrap_or_default());
        }
        hex::encode(hash.finalize())
    }
}
