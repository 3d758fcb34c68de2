//! A report as its reader uses it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Ran, expect, tool};

/// A report on the input as it is.
pub const NO_SEARCH: &str = "--budget=0";
pub const NO_EXPERIMENTS: &str = "--no-experiments";

/// Debian 12's IGC dies of SIGFPE on this vector `a > b ? a - b : 0`.
pub const CRASH: &str = r#"OpCapability Addresses
OpCapability Kernel
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %kernel "secret_kernel"
%file = OpString "/home/secret/project/secret.cl"
OpSource OpenCL_C 120 %file
OpName %out "secret_out"
%uint = OpTypeInt 32 0
%pair = OpTypeVector %uint 2
%void = OpTypeVoid
%pointer = OpTypePointer CrossWorkgroup %pair
%bool = OpTypeBool
%bools = OpTypeVector %bool 2
%max = OpConstant %uint 4294967295
%zeros = OpConstantNull %pair
%ones = OpConstantComposite %pair %max %max
%signature = OpTypeFunction %void %pointer %pair %pair
%kernel = OpFunction %void None %signature
%out = OpFunctionParameter %pointer
%a = OpFunctionParameter %pair
%b = OpFunctionParameter %pair
%entry = OpLabel
%greater = OpUGreaterThan %bools %a %b
%difference = OpISub %pair %a %b
%mask = OpSelect %pair %greater %ones %zeros
%result = OpBitwiseAnd %pair %difference %mask
OpStore %out %result
OpReturn
OpFunctionEnd
"#;

pub fn assemble(text: &str, module: &Path) {
    let source = module.with_extension("spvasm");
    fs::write(&source, text).unwrap();
    expect(0, Command::new(tool("spirv-as")).args(["--target-env", "spv1.0", "-o"]).arg(module).arg(source));
}

pub struct Report(pub PathBuf);

impl Report {
    /// Runs spirv-shrink's `command` in `folder`, and checks that it is content with its own `repro.sh`.
    pub fn write(command: &mut Command, folder: &Path, flags: &[&str]) -> (Self, Ran) {
        let ran = expect(0, command.current_dir(folder).args(["--json", "--report", "report"]).args(flags));
        assert!(!ran.stderr.contains("should exit 1"), "{}", ran.stderr);
        (Self(folder.join("report")), ran)
    }

    pub fn text(&self, name: &str) -> String {
        fs::read_to_string(self.0.join(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// `repro.sh` under a strictly POSIX shell, from somewhere else.
    pub fn repro(&self) -> Command {
        let mut command = Command::new(tool("dash"));
        command.arg(self.0.join("repro.sh")).current_dir("/");
        command
    }

    /// Real lit on `test.spvasm`, set up as IGC's suite sets it up.
    pub fn lit(&self, ocloc: &Path, status: i32) {
        // lit cannot work in a folder whose name has a space.
        let suite = tempfile::tempdir().unwrap();
        let configuration = r#"
import lit.formats, os
config.name, config.suffixes, config.test_format = "ocloc", [".spvasm"], lit.formats.ShTest(False)
config.available_features.update(["spirv-as", "dg2-supported"])
config.environment["PATH"] = "/usr/lib/llvm-15/bin:" + os.environ["PATH"]
config.substitutions.append((r"\bocloc\b", '"%s"' % os.environ["OCLOC"]))
"#;
        fs::write(suite.path().join("lit.cfg"), configuration).unwrap();
        fs::copy(self.0.join("test.spvasm"), suite.path().join("test.spvasm")).unwrap();
        let mut command = Command::new(tool("python3"));
        command.args(["/usr/lib/llvm-15/build/utils/lit/lit.py", "-v"]).arg(suite.path()).env("OCLOC", ocloc);
        let verdict = if status == 0 { "PASS: ocloc" } else { "FAIL: ocloc" };
        assert!(expect(status, &mut command).stdout.contains(verdict));
    }

    /// The names of the files that hold `text`.
    pub fn holding(&self, text: &str) -> Vec<PathBuf> {
        let files = walkdir::WalkDir::new(&self.0).into_iter().map(|entry| entry.unwrap().into_path());
        files.filter(|file| String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).contains(text)).collect()
    }
}
