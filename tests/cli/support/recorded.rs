//! The applications of `tests/programs/recorded`, and a reader of recordings that knows only `docs/recording.md`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use super::{BINARY, expect, project, tool};

pub const NO_GPU: &str = "NEOReadDebugKeys=1 SetCommandStreamReceiver=1 ProductFamilyOverride=dg2 \
    HardwareInfoOverride=8x4x16 UseAubStream=0 UseExternalAllocatorForSshAndDsh=0 AUBDumpCaptureFileName=/dev/null";

/// A folder with `./app`, and each program both as it is written and as SPIR-V.
pub struct Application {
    folder: TempDir,
    /// What goes between `env` and the application.
    prefix: Vec<String>,
}

pub struct Recorded {
    pub dump: PathBuf,
    /// What `capture --json` printed.
    pub listed: Value,
    journal: Vec<Value>,
}

impl Application {
    pub fn opencl(prefix: &str) -> Self {
        Self::new("opencl.c", "-lOpenCL", prefix)
    }

    pub fn level_zero(prefix: &str) -> Self {
        Self::new("level_zero.c", "-lze_loader", prefix)
    }

    fn new(source: &str, library: &str, prefix: &str) -> Self {
        let (folder, sources) = (TempDir::new().unwrap(), project("tests/programs/recorded"));
        let mut cc = Command::new(tool("cc"));
        expect(0, cc.arg(sources.join(source)).args([library, "-pthread", "-o", "app"]).current_dir(&folder));
        for file in fs::read_dir(sources).unwrap().map(Result::unwrap) {
            fs::copy(file.path(), folder.path().join(file.file_name())).unwrap();
        }
        Self { folder, prefix: shlex::split(prefix).unwrap() }
    }

    pub fn dir(&self) -> &Path {
        self.folder.path()
    }

    /// Makes each SPIR-V file that the scene names.
    pub fn prepare(&self, scene: &str) {
        for name in scene.split(' ').filter_map(|word| word.strip_suffix(".spv")) {
            let command = match self.dir().join(format!("{name}.cl")).exists() {
                true => {
                    "ocloc compile -q -device dg2 -spv_only -output_no_suffix -options -cl-std=CL3.0 \
                     -output $0 -file $0.cl"
                }
                false => "spirv-as --target-env spv1.1 $0.spvasm -o $0.spv",
            };
            expect(
                0,
                Command::new("sh").args(["-c", &format!("[ -f $0.spv ] || {command}"), name]).current_dir(self.dir()),
            );
        }
    }

    pub fn capture(&self, flags: &str, scene: &str) -> Command {
        self.prepare(scene);
        fs::remove_dir_all(self.dir().join("dump")).ok();
        let mut command = Command::new(BINARY);
        command.args(["capture", "-o", "dump"]).args(flags.split_whitespace()).args(["--", "env"]).args(&self.prefix);
        command.arg("./app").args(scene.split(' ')).current_dir(self.dir());
        command
    }

    /// For a scene that does not end well.
    pub fn record_only(&self, status: i32, flags: &str, scene: &str) -> (Recorded, String) {
        let ran = expect(status, &mut self.capture(&format!("--json {flags}"), scene));
        let dump = self.dir().join("dump");
        let journal = fs::read_to_string(dump.join("recording/journal.jsonl")).expect(&ran.stderr);
        let journal = journal.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        (Recorded { dump, listed: ran.json(), journal }, ran.stderr)
    }

    /// Checks that the application prints what it does when it is left alone.
    pub fn record(&self, flags: &str, scene: &str) -> Recorded {
        let (recorded, said) = self.record_only(0, flags, scene);
        let mut alone = Command::new("env");
        let alone = expect(0, alone.args(&self.prefix).arg("./app").args(scene.split(' ')).current_dir(self.dir()));
        assert!(said.starts_with(&alone.stdout), "alone it prints:\n{}and recorded:\n{said}", alone.stdout);
        assert_eq!(recorded.listed["application"]["status"], 0, "{said}");
        recorded
    }
}

impl Recorded {
    pub fn records(&self, kind: &str) -> Vec<&Value> {
        self.journal.iter().filter_map(|record| record.get(kind)).collect()
    }

    /// Of each launch in the list, with `-` for null.
    pub fn each(&self, key: &str) -> Vec<String> {
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string().replace("null", "-"), String::from);
        self.listed["launches"].as_array().unwrap().iter().map(|launch| text(&launch[key])).collect()
    }

    /// `COUNT from INDEX: REASON` for each group.
    pub fn left_out(&self) -> Vec<String> {
        let line = |group: &Value| {
            format!("{} from {}: {}", group["count"], group["first"], group["reason"].as_str().unwrap())
        };
        self.listed["left_out"].as_array().unwrap().iter().map(line).collect()
    }

    /// For each launch, `BEFORE -> AFTER`: the first four numbers of each allocation, with `*` for an address.
    pub fn memory(&self) -> Vec<String> {
        let contents = fs::read(self.dump.join("recording/contents")).unwrap();
        let describe = |launch: &Value| {
            let allocations = launch["allocations"].as_array().unwrap();
            let is_address = |word: &[u8]| {
                let word = u64::from_le_bytes(word.try_into().unwrap_or_default());
                allocations.iter().filter_map(|it| it["address"].as_u64()).any(|start| word.wrapping_sub(start) < 64)
            };
            let numbers = |blob: &Value| {
                let [at, size] = ["at", "size"].map(|key| blob[key].as_u64().unwrap() as usize);
                let words = contents[at + 8..][..size.min(16)].chunks(8).flat_map(|word| match is_address(word) {
                    true => vec!["*".into()],
                    false => word.as_chunks().0.iter().map(|it| u32::from_le_bytes(*it).to_string()).collect(),
                });
                Vec::from_iter(words).join(" ")
            };
            let end = self.records("end").into_iter().find(|end| end["index"] == launch["index"]);
            let after = end.and_then(|end| end["after"]["Ok"].as_array());
            let after = after.map_or("?".into(), |blobs| Vec::from_iter(blobs.iter().map(numbers)).join(", "));
            format!("{} -> {after}", Vec::from_iter(allocations.iter().map(|it| numbers(&it["before"]))).join(", "))
        };
        self.records("launch").into_iter().map(describe).collect()
    }

    /// That the interpreter gets, from what is recorded of each launch, the bytes that the device did.
    #[track_caller]
    pub fn assert_replays(&self) {
        let status = if self.each("unknown_output").iter().all(|reason| reason == "-") { 1 } else { 2 };
        let checked = expect(status, Command::new(BINARY).args(["check", "--json"]).arg(&self.dump)).json();
        let launches = checked["launches"].as_array().unwrap();
        let is_right = |launch: &Value| launch["status"] == "passes";
        let known = self.each("unknown_output").into_iter().map(|reason| reason == "-");
        assert!(launches.iter().map(is_right).eq(known), "{launches:#?}");
    }
}
