//! What earlier runs wrote into a folder, which is no part of its input.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use rustc_hash::FxHashSet;

const REPORT_FILES: [&str; 3] = ["report.json", "repro.sh", "oracle.toml"];

pub struct Results {
    /// Those that have a journal, and folders of reports.
    outputs: FxHashSet<PathBuf>,
    /// The outputs without their extensions, after which all else that a job writes is named.
    stems: FxHashSet<PathBuf>,
}

impl Results {
    /// A report at `root` itself is what the user asks about.
    pub fn among(files: &[PathBuf], root: &Path) -> Self {
        let journals = files.iter().filter(|file| file.extension().is_some_and(|extension| extension == "journal"));
        let mut outputs: FxHashSet<_> = journals.map(|journal| journal.with_extension("")).collect();
        let stems = outputs.iter().map(|output| output.with_extension("")).collect();
        let reports = files.iter().filter(|file| file.ends_with(REPORT_FILES[0])).filter_map(|file| file.parent());
        let is_report = |folder: &&Path| *folder != root && REPORT_FILES.iter().all(|name| folder.join(name).exists());
        outputs.extend(reports.filter(is_report).map(PathBuf::from));
        Self { outputs, stems }
    }

    pub fn include(&self, file: &Path) -> bool {
        static BESIDE_OUTPUT: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"^(.*?)\.(?:other-failures|previous-[0-9]+(?:\..*)?)$").expect("it is fixed"));
        let is_unfinished = file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".spirv-shrink-"));
        let is_result = |path: &Path| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let stem = BESIDE_OUTPUT.captures(&name).map(|found| path.with_file_name(&found[1]));
            self.outputs.contains(path)
                || stem.is_some_and(|stem| self.stems.contains(&stem) || self.outputs.contains(&stem))
        };
        is_unfinished || file.ancestors().any(is_result)
    }
}
