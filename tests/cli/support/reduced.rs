//! A finished reduction under a script.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::{disassemble, expect, shrink, tool, write_script};

/// Reduces `input` under a script with this body, in a folder of its own.
pub struct Reduced {
    pub folder: TempDir,
    pub summary: serde_json::Value,
}

impl Reduced {
    pub fn new(input: &Path, script: &str, flags: &[&str]) -> Self {
        tool("spirv-dis");
        let folder = tempfile::tempdir().unwrap();
        write_script(&folder.path().join("oracle"), script);
        let mut command = shrink(folder.path());
        let summary =
            expect(0, command.arg(input).args(["-o", "out.spv", "--json"]).args(flags).args(["--", "./oracle"])).json();
        Self { folder, summary }
    }

    pub fn path(&self) -> PathBuf {
        self.folder.path().join("out.spv")
    }

    pub fn bytes(&self) -> Vec<u8> {
        fs::read(self.path()).unwrap()
    }

    pub fn text(&self) -> String {
        disassemble(&self.path())
    }

    pub fn instructions(&self) -> u64 {
        self.summary["instructions_after"].as_u64().unwrap()
    }
}
