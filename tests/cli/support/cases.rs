//! A folder of cases with a stand-in compiler, and ways to run the docs' commands.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use super::{BINARY, expect, project, tool, write_script};

/// Rejects a module that has a kernel named `bad_*`, with a message that depends on the name. For as long as there is
/// a file `hold_NAME` it waits, with its process id in `held`.
const COMPILER: &str = r#"here=$(dirname "$0")
name=$(grep -aom1 'bad_[a-z]*' "$1" | head -n 1)
echo "$name" >>"$here/calls"
[ -z "$DELAY" ] || sleep "$DELAY"
[ -n "$name" ] || exit 0
[ ! -e "$here/hold_$name" ] || echo $$ >"$here/held"
while [ -e "$here/hold_$name" ]; do sleep 0.2; done
printf 'error: %s %s\n' "${WORDS:-cannot compile}" "${name#bad_}"
exit 1"#;

/// Holds `cases/` and `compiler`.
pub struct Cases(TempDir);

impl Cases {
    /// Each case is a file name, a kernel name and a number of needless instructions.
    pub fn new(cases: &[(&str, &str, usize)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        write_script(&folder.dir().join("compiler"), COMPILER);
        cases.iter().for_each(|&(file, kernel, filler)| folder.add(file, kernel, filler));
        folder
    }

    pub fn dir(&self) -> &Path {
        self.0.path()
    }

    pub fn add(&self, file: &str, kernel: &str, filler: usize) {
        let sums: String = (0..filler).map(|index| format!("%sum{index} = OpIAdd %uint %one %one\n")).collect();
        let text = format!(
            "OpCapability Addresses\nOpCapability Kernel\nOpMemoryModel Physical64 OpenCL\n\
             OpEntryPoint Kernel %kernel \"{kernel}\"\n%void = OpTypeVoid\n%uint = OpTypeInt 32 0\n\
             %one = OpConstant %uint 1\n%type = OpTypeFunction %void\n%kernel = OpFunction %void None %type\n\
             %entry = OpLabel\n{sums}OpReturn\nOpFunctionEnd\n"
        );
        let (source, module) = (self.dir().join("source"), self.dir().join("cases").join(file));
        fs::create_dir_all(module.parent().unwrap()).unwrap();
        fs::write(&source, text).unwrap();
        expect(0, Command::new(tool("spirv-as")).args(["--target-env", "spv1.0", "-o"]).args([module, source]));
    }

    /// Builds the compiler anew, so that it accepts the kernel of this name.
    pub fn mend(&self, kernel: Option<&str>) {
        let exception = kernel.map(|name| format!("! grep -aq {name} \"$1\" || exit 0\n")).unwrap_or_default();
        write_script(&self.dir().join("compiler"), &(exception + COMPILER));
    }

    /// The name that the compiler rejected in each of its runs, or an empty one.
    pub fn calls(&self) -> Vec<String> {
        fs::read_to_string(self.dir().join("calls")).unwrap().lines().map(String::from).collect()
    }

    /// The process id of a compiler that has begun to wait.
    pub fn held(&self) -> Option<u32> {
        fs::read_to_string(self.dir().join("held")).ok()?.strip_suffix('\n')?.parse().ok()
    }
}

pub fn summary(results: &Path) -> Value {
    serde_json::from_slice(&fs::read(results.join("summary.json")).unwrap()).unwrap()
}

pub fn statuses(summary: &Value) -> Vec<&str> {
    summary["cases"].as_array().unwrap().iter().map(|case| case["status"].as_str().unwrap()).collect()
}

pub fn case<'a>(summary: &'a Value, name: &str) -> &'a Value {
    summary["cases"].as_array().unwrap().iter().find(|case| case["name"] == name).unwrap()
}

/// A script that stops at its first error, with spirv-shrink on PATH.
pub fn shell(dir: &Path, script: &str) -> Command {
    let path = format!("{}:{}", Path::new(BINARY).parent().unwrap().display(), std::env::var("PATH").unwrap());
    let mut command = Command::new("sh");
    command.args(["-ec", script, "sh"]).env("PATH", path).current_dir(dir);
    command
}

/// The `sh` blocks of a page of the docs.
pub fn commands_in(page: &str) -> Vec<String> {
    let text = fs::read_to_string(project(page)).unwrap();
    text.split("```sh\n").skip(1).map(|block| block.split("```").next().unwrap().to_owned()).collect()
}
