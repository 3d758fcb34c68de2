//! igc-replay against the real IGC.

mod common;

use std::fs;
use std::path::Path;
use std::process::Command;

use common::{expect, kernels, project, shrink, tool};
use tempfile::TempDir;

/// `spirv-shrink VERB input.spv --launch launch.toml` in a kernel's folder.
fn launch(verb: &str, folder: &Path) -> Command {
    let mut command = shrink(folder);
    command.args([verb, "input.spv", "--launch", "launch.toml"]);
    command
}

fn replay(verb: &str, folder: &Path, ocloc: &str, device: &str) -> Command {
    let mut command = launch(verb, folder);
    command.args(["--oracle", "igc-replay", "--device", device, "--ocloc"]).arg(tool(ocloc));
    command
}

/// A folder with a kernel of `tests/kernels/replay`, compiled, and its launch.
fn compile(name: &str, optimisation: &str) -> TempDir {
    let (folder, sources) = (TempDir::new().unwrap(), project("tests/kernels/replay"));
    let mut clang = Command::new(tool("clang-15"));
    clang.args("-c -target spir64 -cl-std=CL2.0 -Xclang -no-opaque-pointers -emit-llvm -o k.bc".split(' '));
    expect(0, clang.arg(optimisation).arg(sources.join(name).with_extension("cl")).current_dir(&folder));
    let mut writer = Command::new(tool("llvm-spirv-15"));
    expect(0, writer.args(["--spirv-ext=+SPV_INTEL_subgroups", "k.bc", "-o", "input.spv"]).current_dir(&folder));

    let mut random = fastrand::Rng::with_seed(1);
    let edges = [0, 1, u32::MAX, 1 << 31, i32::MAX as u32];
    let words = edges.into_iter().chain(std::iter::repeat_with(|| random.u32(..))).take(256);
    fs::write(folder.path().join("in.bin"), words.flat_map(u32::to_le_bytes).collect::<Vec<_>>()).unwrap();
    let own = sources.join(name).with_extension("toml");
    fs::copy(if own.exists() { own } else { sources.join("launch.toml") }, folder.path().join("launch.toml")).unwrap();
    folder
}

fn replays_exactly(name: &str) {
    for (optimisation, device) in [("-O0", "dg2"), ("-O2", "pvc")] {
        let folder = compile(name, optimisation);
        let expected = expect(0, launch("run", folder.path()).args(["--oracle", "interpreter", "--hex"])).stdout;
        let actual = expect(0, replay("run", folder.path(), "ocloc-new", device).arg("--hex")).stdout;
        assert_eq!(actual, expected, "{name} at {optimisation} for {device}");
    }
}

#[test]
fn clean_kernels_give_their_expected_output() {
    for folder in kernels("clean") {
        let ran = expect(0, replay("run", &folder, "ocloc-new", "pvc").arg("--hex"));
        assert_eq!(ran.stdout, fs::read_to_string(folder.join("expected.hex")).unwrap(), "{}", folder.display());
    }
}

#[test]
fn the_old_compilers_dumps_replay_too() {
    for name in ["byvalue_params", "histogram", "pointer_chase", "prefix_scan"] {
        let folder = project("tests/kernels/clean").join(name);
        let ran = expect(0, replay("run", &folder, "ocloc", "dg2").arg("--hex"));
        assert_eq!(ran.stdout, fs::read_to_string(folder.join("expected.hex")).unwrap(), "{name}");
    }
}

#[test]
fn integers_replay_exactly() {
    replays_exactly("integers");
}

#[test]
fn vectors_replay_exactly() {
    replays_exactly("vectors");
}

#[test]
fn floats_replay_exactly() {
    replays_exactly("floats");
}

#[test]
fn memory_replays_exactly() {
    replays_exactly("memory");
}

#[test]
fn sub_groups_replay_exactly() {
    replays_exactly("sub_groups");
}

#[test]
fn atomics_replay_exactly() {
    replays_exactly("atomics");
}

#[test]
fn arguments_replay_exactly() {
    replays_exactly("arguments");
}

#[test]
fn miscompiled_kernels_show_a_wrong_result() {
    for folder in kernels("miscompiled") {
        let ran = expect(0, replay("check", &folder, "ocloc-new", "pvc").arg("--json"));
        assert_eq!(ran.json()["failure"]["kind"], "wrong-result", "{}", folder.display());
    }
}

#[test]
fn permitted_imprecision_is_no_miscompile() {
    let folder = compile("inexact", "-O2");
    expect(1, &mut replay("check", folder.path(), "ocloc-new", "pvc"));
    let mut relaxed = replay("run", folder.path(), "ocloc-new", "pvc");
    let ran = expect(2, relaxed.args(["--options", "-cl-fast-relaxed-math"]));
    assert!(ran.stderr.contains("fast-relaxed-math"), "{}", ran.stderr);
}

#[test]
fn what_is_not_modelled_is_named() {
    let ran = expect(2, &mut replay("run", compile("prints", "-O2").path(), "ocloc-new", "pvc"));
    assert!(ran.stderr.contains("does not model llvm.genx.GenISA.getPrintfBuffer"), "{}", ran.stderr);
}

#[test]
fn a_crash_or_a_rejection_by_ocloc_is_passed_on() {
    let failure = |folder: &Path, device| {
        expect(1, replay("run", folder, "ocloc-new", device).arg("--json")).json()["failure"].to_string()
    };
    let crash = failure(compile("crashes", "-O2").path(), "pvc");
    assert!(crash.contains("SIGSEGV"), "{crash}");
    let rejection = failure(&project("tests/kernels/clean/half_double"), "dg2");
    assert!(rejection.contains("the build failed"), "{rejection}");
}
