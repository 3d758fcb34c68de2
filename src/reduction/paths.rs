//! Where a job writes, all named after its output.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

#[derive(Clone, Debug)]
pub struct Paths {
    pub module: PathBuf,
    pub launch: PathBuf,
    /// The launch that the input started with, if none was given.
    pub derived_launch: PathBuf,
    pub other_failures: PathBuf,
    pub journal: PathBuf,
}

impl Paths {
    pub fn new(output: &Path) -> Self {
        // A link and its target share a journal, and so its lock.
        let target = fs::canonicalize(output).ok().filter(|_| output.is_symlink());
        let mut journal = target.unwrap_or(output.into()).into_os_string();
        journal.push(".journal");
        Self {
            module: output.into(),
            launch: output.with_extension("launch.toml"),
            derived_launch: output.with_extension("derived-launch.toml"),
            other_failures: output.with_extension("other-failures"),
            journal: journal.into(),
        }
    }

    /// Where the results of earlier jobs on the same output are kept, oldest first.
    pub fn previous(&self) -> impl Iterator<Item = Self> {
        let extension = if self.is_text() { "spvasm" } else { "spv" };
        (1..).map(move |number: u32| Self::new(&self.module.with_extension(format!("previous-{number}.{extension}"))))
    }

    pub fn is_text(&self) -> bool {
        self.module.extension().is_some_and(|extension| extension == "spvasm")
    }

    /// Refuses to write over any of `sources`, under whatever name.
    pub fn check(&self, sources: &[PathBuf]) -> Result<()> {
        let output = self.module.display();
        ensure!(
            self.module.file_name().is_some() && fs::metadata(&self.module).ok().is_none_or(|found| found.is_file()),
            "the output {output} is not a plain file; give -o a file name"
        );
        let identity = |path: &Path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));

        for written in [&self.module, &self.launch, &self.journal] {
            let Some(file) = identity(written) else { continue };
            for source in sources {
                ensure!(
                    identity(source) != Some(file),
                    "writing {} would overwrite the input {}; choose another output with -o",
                    written.display(),
                    source.display()
                );
            }
        }
        Ok(())
    }
}
