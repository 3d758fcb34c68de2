//! igc-replay against the real IGC.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::support::{BINARY, expect, kernels, project, shrink, tool};

/// `spirv-shrink VERB input.spv --launch launch.toml` in a kernel's folder.
pub fn launch(verb: &str, folder: &Path) -> Command {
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
pub fn compile(name: &str, optimisation: &str) -> TempDir {
    let (folder, sources) = (TempDir::new().unwrap(), project("tests/kernels/replay"));
    let mut clang = Command::new(tool("clang-15"));
    clang.args("-c -target spir64 -cl-std=CL2.0 -Xclang -no-opaque-pointers -emit-llvm -o k.bc".split(' '));
    expect(0, clang.arg(optimisation).arg(sources.join(name).with_extension("cl")).current_dir(&folder));
    let mut writer = Command::new(tool("llvm-spirv-15"));
    expect(
        0,
        writer
            .args([
                "--spirv-ext=+SPV_INTEL_subgroups,+SPV_EXT_shader_atomic_float_add,+SPV_INTEL_function_pointers",
                "k.bc",
                "-o",
                "input.spv",
            ])
            .current_dir(&folder),
    );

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

#[needs::executable("ocloc-new")]
#[test]
fn clean_kernels_give_their_expected_output() {
    for folder in kernels("clean") {
        let ran = expect(0, replay("run", &folder, "ocloc-new", "pvc").arg("--hex"));
        assert_eq!(ran.stdout, fs::read_to_string(folder.join("expected.hex")).unwrap(), "{}", folder.display());
    }
}

#[needs::executable("ocloc-old")]
#[test]
fn the_old_compilers_dumps_replay_too() {
    for name in ["byvalue_params", "histogram", "pointer_chase", "prefix_scan"] {
        let folder = project("tests/kernels/clean").join(name);
        let ran = expect(0, replay("run", &folder, "ocloc", "dg2").arg("--hex"));
        assert_eq!(ran.stdout, fs::read_to_string(folder.join("expected.hex")).unwrap(), "{name}");
    }
}

#[needs::executable("llvm-spirv-15", "ocloc-new")]
#[test]
fn integers_replay_exactly() {
    replays_exactly("integers");
}

#[needs::executable("llvm-spirv-15", "ocloc-new")]
#[test]
fn vectors_replay_exactly() {
    replays_exactly("vectors");
}

#[needs::executable("llvm-spirv-15", "ocloc-new")]
#[test]
fn floats_replay_exactly() {
    replays_exactly("floats");
}

#[needs::executable("llvm-spirv-15", "ocloc-new")]
#[test]
fn memory_replays_exactly() {
    replays_exactly("memory");
}

#[needs::executable("llvm-spirv-15", "ocloc-new")]
#[test]
fn sub_groups_replay_exactly() {
    replays_exactly("sub_groups");
}

#[needs::executable("llvm-spirv-15", "ocloc-new")]
#[test]
fn atomics_replay_exactly() {
    replays_exactly("atomics");
}

#[needs::executable("llvm-spirv-15", "ocloc-new")]
#[test]
fn arguments_replay_exactly() {
    replays_exactly("arguments");
}

#[needs::executable("llvm-spirv-15", "ocloc-new")]
#[test]
fn dot_products_replay_exactly() {
    replays_exactly("dot_products");
}

#[needs::executable("llvm-spirv-15", "ocloc-new")]
#[test]
fn printf_is_passed_over() {
    replays_exactly("prints");
}

#[needs::executable("ocloc-new")]
#[test]
fn a_build_with_no_optimiser_replays() {
    for name in ["bit_mixer", "generic_sort", "prefix_scan"] {
        let folder = project("tests/kernels/clean").join(name);
        let ran = expect(0, replay("run", &folder, "ocloc-new", "bmg").args(["--hex", "--options", "-cl-opt-disable"]));
        assert_eq!(ran.stdout, fs::read_to_string(folder.join("expected.hex")).unwrap(), "{name}");
    }
}

#[needs::executable("llvm-spirv-15", "ocloc-new")]
#[test]
fn permitted_imprecision_is_no_miscompile() {
    let folder = compile("inexact", "-O2");
    for options in ["", "-cl-fast-relaxed-math", "-cl-mad-enable -cl-denorms-are-zero"] {
        expect(1, replay("check", folder.path(), "ocloc-new", "pvc").args(["--tries", "1", "--options", options]));
    }
}

mod igc_2_40_14 {
    use super::*;

    #[needs::executable("ocloc-2.40.14")]
    #[test]
    fn miscompiled_kernels_show_a_wrong_result_and_its_pass() {
        for (name, pass) in
            [("smoothing_filter", "IGCLoopAllocaUpperbound"), ("wrong_at_unification", "igcaddrspacecastfix")]
        {
            let (folder, mut reduce) =
                (TempDir::new().unwrap(), shrink(&project("tests/kernels/miscompiled").join(name)));
            reduce.args("input.spv --launch launch.toml --oracle igc-replay --ocloc ocloc-new --device pvc --budget 0 --json -o".split(' '));
            let summary = expect(0, reduce.arg(folder.path().join("out.spv"))).json();
            assert_eq!([&summary["failure"]["kind"], &summary["guilty_pass"]], ["wrong-result", pass]);
        }
    }

    #[needs::executable("llvm-spirv-15", "ocloc-2.40.14")]
    #[test]
    fn a_near_miss_of_estimated_bounds_proves_nothing() {
        let folder = compile("reordered", "-O0");
        let check = || replay("check", folder.path(), "ocloc-new", "pvc");
        expect(1, check().args(["--tries", "1"]));
        assert!(expect(2, check().args(["--options", "-cl-fast-relaxed-math"])).stderr.contains("give --tolerance"));
    }

    #[needs::executable("llvm-spirv-15", "ocloc-2.40.14", "with-pocl")]
    #[test]
    fn a_small_float_is_wrong_beside_one_that_cancels_whatever_the_reference() {
        let folder = compile("scaled", "-O0");
        let check = || replay("check", folder.path(), "ocloc-new", "dg2");
        let is_found =
            |command: &mut Command| expect(0, command).stdout.contains("index 1: expected 1e-30, actual 5e-29");
        assert!(is_found(&mut check()));
        assert!(is_found(check().args(["--options", "-cl-fast-relaxed-math"])));
        let mut beside_a_device = Command::new(tool("with-pocl"));
        beside_a_device.current_dir(&folder).arg(BINARY).args(check().get_args()).args(["--reference", "opencl"]);
        assert!(is_found(&mut beside_a_device));
    }

    #[needs::file("/usr/include/CL/cl.h")]
    #[needs::executable("llvm-spirv-15", "ocloc-2.40.14", "with-pocl")]
    #[test]
    fn a_reports_host_program_holds_each_float_to_the_same_bounds() {
        let folder = compile("scaled", "-O0");
        let flags = "input.spv --launch launch.toml --oracle igc-replay --ocloc ocloc-new --device dg2 --budget 0 --no-experiments --report r";
        expect(0, shrink(folder.path()).args(flags.split(' ')));
        let on_cpu = |status, index: usize, change: fn(f32) -> f32| {
            let path = folder.path().join("r/data/arg1.expected.bin");
            let mut bytes = fs::read(&path).unwrap();
            let value = &mut bytes.as_chunks_mut().0[index];
            *value = change(f32::from_le_bytes(*value)).to_le_bytes();
            fs::write(path, bytes).unwrap();
            let mut repro = Command::new("sh");
            repro.arg(folder.path().join("r/repro.sh")).env("SPIRV_SHRINK", "absent");
            expect(status, repro.env("LAUNCHER", tool("with-pocl")).env("DEVICE", "cpu")).stdout
        };
        on_cpu(0, 0, |cancelled| cancelled + 0.0625);
        assert!(on_cpu(1, 1, f32::next_up).contains("argument 1, at byte 4"));
    }

    #[needs::executable("llvm-spirv-15", "ocloc-2.40.14")]
    #[test]
    fn a_zero_keeps_its_sign_unless_an_option_frees_it() {
        let folder = compile("ceiling", "-O0");
        let check = |status, flags: &[&str]| {
            expect(status, replay("check", folder.path(), "ocloc-new", "pvc").args(["--tries", "1"]).args(flags)).stdout
        };
        assert!(check(0, &[]).contains("expected -0.0, actual 0.0"));
        check(0, &["--tolerance", "0"]);
        check(1, &["--tolerance", "1e-9"]);
        check(1, &["--options", "-cl-no-signed-zeros"]);
    }

    #[needs::executable("ocloc-2.40.14", "spirv-as")]
    #[test]
    fn the_pass_that_breaks_the_ir_is_guilty_and_not_the_one_that_acts_on_it() {
        let (folder, kernel) = (TempDir::new().unwrap(), project("tests/kernels/broken"));
        let mut reduce = shrink(folder.path());
        reduce.arg(kernel.join("input.spvasm")).arg("--launch").arg(kernel.join("launch.toml"));
        reduce
            .args("--oracle igc-replay --ocloc ocloc-new --device dg2 -j 1 --budget 0 -o small.spv --json".split(' '));
        assert_eq!(expect(0, &mut reduce).json()["guilty_pass"], "IGCLoopAllocaUpperbound");
    }

    #[needs::executable("llvm-spirv-15", "ocloc-2.40.14")]
    #[test]
    fn what_is_not_modelled_is_named() {
        let ran = expect(2, &mut replay("run", compile("unmodelled", "-O2").path(), "ocloc-new", "pvc"));
        assert!(ran.stderr.contains("does not model llvm.genx.GenISA.floatatomicraw"), "{}", ran.stderr);
    }

    #[needs::executable("llvm-spirv-15", "ocloc-2.40.14")]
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
}
