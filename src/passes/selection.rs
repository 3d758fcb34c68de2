//! Which passes run, and what they must leave alone.

use anyhow::{Result, bail, ensure};

use super::Pass;
use super::registry::PASSES;

use crate::spirv::Module;

#[derive(Clone, Debug, Default)]
pub struct Selection {
    skipped: Vec<&'static str>,
    kept_kernels: Vec<String>,
}

impl Selection {
    /// An empty `only` means every pass.
    pub fn new(only: &[String], skipped: &[String], kept_kernels: &[String]) -> Result<Self> {
        let names = || PASSES.iter().map(|pass| pass.name);
        if let Some(unknown) = only.iter().chain(skipped).find(|name| names().all(|known| known != *name)) {
            bail!("there is no pass {unknown:?}; the passes are {}", names().collect::<Vec<_>>().join(", "));
        }
        let is_in = |list: &[String], name: &str| list.iter().any(|listed| listed == name);
        let skipped = names().filter(|name| is_in(skipped, name) || !only.is_empty() && !is_in(only, name)).collect();
        Ok(Self { skipped, kept_kernels: kept_kernels.to_vec() })
    }

    pub fn passes(&self) -> impl Iterator<Item = &'static Pass> {
        PASSES.iter().copied().filter(|pass| self.runs(pass))
    }

    pub(super) fn runs(&self, pass: &Pass) -> bool {
        !self.skipped.contains(&pass.name)
    }

    pub(super) fn keeps(&self, kernel: &str) -> bool {
        self.kept_kernels.iter().any(|kept| kept == kernel)
    }

    /// Refuses to keep a kernel that the module lacks.
    pub fn check(&self, module: &Module) -> Result<()> {
        let names: Vec<String> = module.entry_points().map(|entry| entry.name).collect();
        for kept in &self.kept_kernels {
            ensure!(names.contains(kept), "--keep-kernel {kept}: the entry points are {}", names.join(", "));
        }
        Ok(())
    }
}
