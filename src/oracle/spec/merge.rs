//! One set of ORACLE flags over another: the user's over a file's or a dump's, and a control's over the oracle's.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use super::Spec;
use crate::oracle::values;

impl Spec {
    /// Takes from `defaults` whatever this leaves unsaid. Variables and spec constants merge by name.
    pub fn or(self, mut defaults: Self) -> Self {
        fn list<T>(own: Vec<T>, default: Vec<T>) -> Vec<T> {
            if own.is_empty() { default } else { own }
        }
        fn by_name<K: Ord, V>(own: Vec<(K, V)>, default: Vec<(K, V)>) -> Vec<(K, V)> {
            default.into_iter().chain(own).collect::<BTreeMap<_, _>>().into_iter().collect()
        }
        if self.has_target() {
            (defaults.oracle, defaults.run, defaults.script) = Default::default();
        }
        if self.launch.is_some() {
            (defaults.global, defaults.local, defaults.kernel, defaults.seed) = Default::default();
        }
        if !self.global.is_empty() {
            defaults.launch = None;
        }
        if self.reference.is_some() && self.reference.as_deref() != Some(defaults.reference_name()) {
            defaults.reference_device = None;
        }
        Self {
            oracle: self.oracle.or(defaults.oracle),
            run: self.run.or(defaults.run),
            script: list(self.script, defaults.script),
            device: self.device.or(defaults.device),
            options: self.options.or(defaults.options),
            internal_options: self.internal_options.or(defaults.internal_options),
            env: by_name(self.env, defaults.env),
            ocloc: self.ocloc.or(defaults.ocloc),
            ocloc_flags: self.ocloc_flags.or(defaults.ocloc_flags),
            spec_constant: by_name(self.spec_constant, defaults.spec_constant),
            link: list(self.link, defaults.link),
            launcher: self.launcher.or(defaults.launcher),
            pattern: self.pattern.or(defaults.pattern),
            spills_over: self.spills_over.or(defaults.spills_over),
            slower_than: self.slower_than.or(defaults.slower_than),
            control: list(self.control, defaults.control),
            tries: self.tries.or(defaults.tries),
            launch: self.launch.or(defaults.launch),
            global: list(self.global, defaults.global),
            local: list(self.local, defaults.local),
            kernel: self.kernel.or(defaults.kernel),
            seed: self.seed.or(defaults.seed),
            reference: self.reference.or(defaults.reference),
            reference_device: self.reference_device.or(defaults.reference_device),
            tolerance: self.tolerance.or(defaults.tolerance),
            sub_group_size: self.sub_group_size.or(defaults.sub_group_size),
            max_steps: self.max_steps.or(defaults.max_steps),
            parallel_launches: self.parallel_launches || defaults.parallel_launches,
            timeout: self.timeout.or(defaults.timeout),
            memory_limit: self.memory_limit.or(defaults.memory_limit),
        }
    }

    /// This oracle with `flags` in place of its own, and no controls.
    pub fn with_flags(&self, flags: &str) -> Result<Self> {
        let own = Self::parse(values::words(flags)?)?;
        ensure!(own.control.is_empty(), "a control cannot have controls");
        ensure!(own.launch.is_none() && own.global.is_empty(), "a control runs the candidate's own launch");
        Ok(Self { control: Vec::new(), ..own.resolve()?.or(self.clone()) })
    }
}
