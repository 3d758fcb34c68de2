//! Random OpenCL C kernels whose results the specification fixes. A seed always gives the same one.
//!
//! A benchmark shares this module, so it uses nothing else of `support`.

mod compile;
mod features;
mod floats;
mod integers;
mod kernel;
mod launch;
mod mend;
mod places;
mod statements;
mod types;
mod writer;

use std::fs;
use std::path::Path;

pub use compile::{compile, compile_edited};
pub use features::Feature;

pub struct Program {
    pub source: String,
    pub launch: String,
    pub features: Vec<Feature>,
    /// Work-item `g` writes these bytes of the last buffer, from `g` times as many on.
    pub bytes_per_item: usize,
    seed: u64,
}

/// clang's, from the highest.
const LEVELS: [&str; 3] = ["-O2", "-O1", "-O0"];

impl Program {
    /// The seed's program, which uses none of `without`.
    pub fn new(seed: u64, without: &[Feature]) -> Self {
        writer::Writer::new(seed, without).program(seed)
    }

    /// Writes a case for `batch`: `source.cl`, `input.spv`, `launch.toml` and `oracle.toml`. Returns clang's level,
    /// which is the seed's, or a lower one if SPIR-V cannot express what that gives.
    pub fn write(&self, folder: &Path) -> &'static str {
        fs::create_dir_all(folder).unwrap();
        let mut error = String::new();
        for level in &LEVELS[self.seed as usize % LEVELS.len()..] {
            match compile(&self.source, level) {
                Ok(module) => {
                    // The module comes first, so that the other files vouch for it.
                    fs::write(folder.join("input.spv"), module).unwrap();
                    self.files().iter().for_each(|(name, text)| fs::write(folder.join(name), text).unwrap());
                    return level;
                }
                Err(said) => error = said,
            }
        }
        panic!("seed {}: {error} in\n{}", self.seed, self.source)
    }

    #[allow(dead_code, reason = "only the benchmark resumes")]
    pub fn is_written(&self, folder: &Path) -> bool {
        self.files().iter().all(|(name, text)| fs::read_to_string(folder.join(name)).is_ok_and(|found| found == *text))
    }

    fn files(&self) -> [(&str, String); 3] {
        let source = format!("// Seed {}: {:?}\n{}", self.seed, self.features, self.source);
        // dg2 has no doubles of its own.
        let env = if self.features.contains(&Feature::Doubles) { "env = [\"IGC_EnableDPEmulation=1\"]\n" } else { "" };
        [
            ("source.cl", source),
            ("launch.toml", self.launch.clone()),
            ("oracle.toml", format!("launch = \"launch.toml\"\n{env}")),
        ]
    }
}
