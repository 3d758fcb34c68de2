//! What an oracle asks, apart from which build of the compiler answers and where that lies.

use std::sync::LazyLock;

use regex::Regex;
use sha2::{Digest as _, Sha256};

use super::Spec;
use crate::spirv::Module;

impl Spec {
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
