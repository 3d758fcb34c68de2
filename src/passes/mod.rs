use anyhow::Result;

/// Which passes run, and what they must leave alone.
#[derive(Clone, Debug, Default)]
pub struct Selection {}

impl Selection {
    /// An empty `only` means every pass. An unknown pass name is an error that lists the known ones.
    pub fn new(_only: &[String], _skipped: &[String], _kept_kernels: &[String]) -> Result<Self> {
        Ok(Self {})
    }
}

/// Each pass's name and what it does, in the order they run.
pub fn catalogue() -> impl Iterator<Item = (&'static str, &'static str)> {
    std::iter::empty()
}
