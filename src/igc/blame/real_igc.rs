//! Blame through code generation, against the real IGC.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::tests::describe;
use super::*;
use crate::interpreter::Interpreter;
use crate::launch::Launch;
use crate::run::{Settings, Tool};
use crate::spirv::Module;

fn kernels(folder: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/kernels").join(folder)
}

fn on(ocloc: &str, device: &str) -> Settings {
    Settings { ocloc: Some(ocloc.into()), device: Some(device.into()), ..Settings::default() }
}

/// For the `input.spv` and `launch.toml` of a folder.
fn blame(folder: &Path, settings: &Settings) -> String {
    let module = Module::read(&folder.join("input.spv")).unwrap();
    let launch = Launch::read(&folder.join("launch.toml")).unwrap().fit(&module).ok();
    let candidate = Candidate { module, launch };
    let expected = Interpreter::new(settings).unwrap().run(&candidate, &limits()).unwrap().buffers.unwrap();
    let is_wrong = |actual: &[Buffer]| Some(actual.iter().zip(&expected).any(|(a, b)| a.bytes != b.bytes));
    let ocloc = crate::igc::Ocloc::open(settings).unwrap();
    describe(blame_through_codegen(&ocloc.builder(), settings, &candidate, &is_wrong).unwrap())
}

/// A folder with a kernel of `tests/kernels/replay`, compiled, and its launch.
fn compile(name: &str) -> TempDir {
    let (folder, source) = (TempDir::new().unwrap(), kernels("replay").join(name));
    let run = |command: &mut Command| assert!(command.current_dir(&folder).status().unwrap().success());
    let flags = "-c -target spir64 -cl-std=CL2.0 -Xclang -no-opaque-pointers -emit-llvm -O0 -o k.bc";
    run(Command::new("clang-15").args(flags.split(' ')).arg(source.with_extension("cl")));
    run(Command::new("llvm-spirv-15").args(["--spirv-ext=+SPV_INTEL_subgroups", "k.bc", "-o", "input.spv"]));
    let mut data = [0; 1024];
    fastrand::Rng::with_seed(1).fill(&mut data[4..]);
    fs::write(folder.path().join("in.bin"), data).unwrap();
    let launch = Some(source.with_extension("toml")).filter(|own| own.exists());
    fs::copy(launch.unwrap_or(kernels("replay/launch.toml")), folder.path().join("launch.toml")).unwrap();
    folder
}

fn own_kernels_end_right(ocloc: &str) {
    for name in ["arguments", "atomics", "floats", "integers", "memory", "prints", "spaces", "sub_groups", "vectors"] {
        let folder = compile(name);
        for device in ["dg2", "pvc"] {
            assert_eq!(blame(folder.path(), &on(ocloc, device)), "all right", "{name} for {device}");
        }
    }
}

#[needs::executable("llvm-spirv-15", "ocloc-new")]
#[test]
fn the_final_ir_replays() {
    own_kernels_end_right("ocloc-new");
}

#[needs::executable("llvm-spirv-15", "ocloc-old")]
#[test]
fn the_old_compilers_final_ir_replays() {
    own_kernels_end_right("ocloc");
}

#[needs::executable("ocloc-new")]
#[test]
fn variables_on_the_stack_replay() {
    let settings = Settings { options: Some("-cl-opt-disable".into()), ..on("ocloc-new", "bmg") };
    assert_eq!(blame(&kernels("clean/prefix_scan"), &settings), "all right");
}

#[needs::executable("ocloc-old")]
#[test]
fn a_kernel_that_is_compiled_twice_replays() {
    assert_eq!(blame(&kernels("machine-code/old_spill_clobbers_lanes"), &on("ocloc", "pvc")), "all right");
}

mod igc_2_40_14 {
    use super::*;

    #[needs::executable("ocloc-2.40.14")]
    #[test]
    fn a_fault_gets_its_pass_unless_it_comes_after_the_ir() {
        for (kernel, verdict) in [
            ("machine-code/bool_vector_constant_lost", "LegalizationPass"),
            ("machine-code/load_hoisted_over_call", "Fixinvalidaddrspacecastrelevantpatterns"),
            ("machine-code/private_vector_store_offset", "PrivateMemoryResolution"),
            ("machine-code/rotate_drops_negate", "all right"),
            ("machine-code/packed_constant_padded", "all right"),
            ("miscompiled/smoothing_filter", "IGCLoopAllocaUpperbound"),
        ] {
            assert_eq!(blame(&kernels(kernel), &on("ocloc-new", "pvc")), verdict, "{kernel}");
        }
    }
}
