//! What tells one oracle from another, so that a journal never lends its verdicts to a different one.

use std::os::unix::ffi::OsStrExt;

use anyhow::Result;
use sha2::{Digest as _, Sha256};

use super::Spec;
use super::bench::Benches;
use super::watch::{Watched, stamp};
use crate::launch::Digest;

/// The release that last changed how an outcome is judged. Journals from before it are not resumed.
const JUDGED_AS_IN: &str = "0.1.0";
/// Variables that steer compilers and drivers without being named in any flag.
const STEERING_PREFIXES: [&str; 9] =
    ["IGC_", "NEO", "ZE_", "OCL_ICD_", "POCL_", "CL_CONFIG_", "LD_LIBRARY_PATH", "LD_PRELOAD", "ProductFamilyOverride"];

impl Spec {
    /// Covers the settings, the environment, and the scripts, compilers and devices behind them, but not the
    /// candidate or the pinned failure.
    pub fn identity(&self) -> Result<Digest> {
        Ok(Sha256::digest(self.identity_in_parts()?.concat()).into())
    }

    /// The files behind the oracle and its controls as they are now, and then their shared libraries.
    pub fn programs(&self) -> Result<[Vec<Watched>; 2]> {
        let benches = Benches::open(self)?;
        let files = benches.all().flat_map(|bench| bench.runner.files()).cloned().collect();
        Ok([files, benches.all().flat_map(|bench| bench.runner.libraries()).cloned().collect()])
    }

    /// All but the programs' shared libraries, and then those. Journals store the two apart.
    pub fn identity_in_parts(&self) -> Result<[Digest; 2]> {
        let benches = Benches::open(self)?;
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
        for bench in benches.all() {
            // More tries change no verdict, unless a control has to pass them all.
            let tries = bench.spec.tries.filter(|_| !benches.controls.is_empty());
            field(Spec { tries, ..bench.spec.clone() }.to_toml().as_bytes());
            // A reference that does not open has judged nothing.
            let reference = (bench.spec.reference_name() != "interpreter").then(|| bench.reference().ok()).flatten();
            for runner in [&bench.runner].into_iter().chain(reference) {
                // Journals know IGC by the version in its library's name, which may not be the one that it is shown by.
                let mut names = runner.files().iter().filter_map(|file| file.path.file_name()?.to_str());
                let igc = names.find_map(|name| name.strip_prefix("libigc.so."));
                for (label, value) in runner.target.describe() {
                    field(igc.filter(|_| label == "IGC").unwrap_or(&value).as_bytes());
                }
                runner.files().iter().for_each(|file| field(&file.stamp));
                runner.libraries().iter().for_each(|library| libraries.update(&library.stamp));
                bench.spec.link.iter().for_each(|file| field(&stamp(file)));
            }
        }
        Ok([hash, libraries].map(|hash| hash.finalize().into()))
    }
}
