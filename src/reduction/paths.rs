//! Where a job writes, all named after its output.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::files;
use crate::launch::Launch;

#[derive(Clone, Debug)]
pub struct Paths {
    pub module: PathBuf,
    /// For a result whose failure does not survive as text.
    pub binary: PathBuf,
    pub launch: PathBuf,
    /// The launch that the input started with, if none was given.
    pub derived_launch: PathBuf,
    pub other_failures: PathBuf,
    pub journal: PathBuf,
    /// See [`Self::with_launches_of_its_own`].
    pub shares_stem: bool,
}

impl Paths {
    pub fn new(output: &Path) -> Self {
        // A link and its target share a journal, and so its lock.
        let target = fs::canonicalize(output).ok().filter(|_| output.is_symlink());
        let mut journal = target.unwrap_or(output.into()).into_os_string();
        journal.push(".journal");
        Self {
            module: output.into(),
            binary: output.with_extension("exact.spv"),
            launch: output.with_extension("launch.toml"),
            derived_launch: output.with_extension("derived-launch.toml"),
            other_failures: output.with_extension("other-failures"),
            journal: journal.into(),
            shares_stem: false,
        }
    }

    /// Whether another output, such as `n.spvasm` for `n.spv`, has a claim to the same launch file.
    pub fn is_stem_taken(&self) -> bool {
        let (own, stem) = (self.module.file_name(), self.module.file_stem());
        let entries = fs::read_dir(self.module.with_file_name(".")).into_iter().flatten().flatten();
        entries.map(|entry| entry.path()).any(|path| {
            let has_journal = path.extension().is_some_and(|extension| extension == "journal");
            let other = if has_journal { path.with_extension("") } else { path };
            let is_module = other.extension().is_some_and(|extension| extension == "spv" || extension == "spvasm");
            other.file_name() != own && other.file_stem() == stem && (has_journal || is_module && self.launch.exists())
        })
    }

    /// With launches that are named after the whole of the output's name, as `n.spvasm.launch.toml`.
    pub fn with_launches_of_its_own(self) -> Self {
        let named = |suffix| PathBuf::from([self.module.as_os_str(), OsStr::new(suffix)].join(OsStr::new(".")));
        Self { launch: named("launch.toml"), derived_launch: named("derived-launch.toml"), shares_stem: true, ..self }
    }

    /// Where what the output held earlier is kept, oldest first.
    pub fn previous(&self) -> impl Iterator<Item = Self> {
        (1..).map(|number| Self::new(&files::previous(&self.module.with_extension(self.extension()), number)))
    }

    fn extension(&self) -> &str {
        if self.is_text() { "spvasm" } else { "spv" }
    }

    pub fn is_text(&self) -> bool {
        self.module.extension().is_some_and(|extension| extension == "spvasm")
    }

    /// Refuses a module or a journal that would replace any of `sources`, under whatever name.
    pub fn check(&self, sources: &[PathBuf]) -> Result<()> {
        ensure!(
            self.module.file_name().is_some() && fs::metadata(&self.module).ok().is_none_or(|found| found.is_file()),
            "the output {} is not a plain file; give -o a file name",
            self.module.display()
        );
        [&self.journal, &self.binary, &self.other_failures].into_iter().try_for_each(|path| ensure_no_link(path))?;
        let binary = self.is_text().then_some(&self.binary);
        [&self.module, &self.journal].into_iter().chain(binary).try_for_each(|path| ensure_apart(path, sources))
    }

    /// The same for the launch and its data.
    pub fn check_launch(&self, sources: &[PathBuf]) -> Result<()> {
        [&self.launch, &self.derived_launch].into_iter().try_for_each(|path| ensure_no_link(path))?;
        Launch::data_files(&self.launch).iter().chain([&self.launch]).try_for_each(|path| ensure_apart(path, sources))
    }
}

/// For a path that the user did not name. A link there may have come with a customer's folder, and lead anywhere.
pub fn ensure_no_link(path: &Path) -> Result<()> {
    ensure!(!path.is_symlink(), "{} is a link; remove it, or choose another output with -o", path.display());
    Ok(())
}

fn ensure_apart(written: &Path, sources: &[PathBuf]) -> Result<()> {
    let identity = |path: &Path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    let Some(file) = identity(written) else { return Ok(()) };
    for source in sources {
        ensure!(
            identity(source) != Some(file),
            "writing {} would overwrite the input {}; choose another output with -o",
            written.display(),
            source.display()
        );
    }
    Ok(())
}
