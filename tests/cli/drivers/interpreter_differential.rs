//! The interpreter agrees with CPU runtimes on what clang makes of fixed and of random programs.

use std::fs;
use std::path::Path;
use std::process::Command;

use fastrand::Rng;
use tempfile::{TempDir, tempdir};

use crate::support::programs::{self, Feature, Program};
use crate::support::{BINARY, expect, shrink, tool};

const POCL: &str = "with-pocl";

const INTEL: &str = "with-intel-cpu";

/// Of a fixed program's output.
const BYTES_PER_ITEM: usize = 2048;

const RUN: [&str; 6] = ["run", "input.spv", "--launch", "launch.toml", "--hex", "--oracle"];

/// Compiles the kernel `subject`, which reads 1 KiB of random bytes and has 2 KiB of output for each of 32 work-items.
fn compile(source: &str, level: &str) -> TempDir {
    let dir = tempdir().unwrap();
    let mut random = Rng::with_seed(7);
    fs::write(dir.path().join("in.bin"), (0..1024).map(|_| random.u8(..)).collect::<Vec<_>>()).unwrap();
    let launch = "kernel = 'subject'\nglobal = [32]\nlocal = [16]\n\
        [[arg]]\nkind = 'buffer'\nfile = 'in.bin'\n[[arg]]\nkind = 'buffer'\nbytes = 65536\n";
    fs::write(dir.path().join("launch.toml"), launch).unwrap();
    let module = programs::compile(source, level).unwrap_or_else(|error| panic!("{error} in\n{source}"));
    fs::write(dir.path().join("input.spv"), module).unwrap();
    dir
}

/// The output's 32-bit words, from the interpreter and from the runtime.
fn outputs(dir: &Path, runtime: &str) -> [Vec<u32>; 2] {
    let ours = expect(0, shrink(dir).args(RUN).arg("interpreter"));
    let theirs = expect(0, Command::new(tool(runtime)).current_dir(dir).arg(BINARY).args(RUN).arg("opencl"));
    [ours, theirs].map(|ran| {
        let bytes = hex::decode(ran.stdout.lines().last().unwrap()).unwrap();
        assert!(bytes.iter().any(|&byte| byte != 0));
        bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
    })
}

/// The first few, as (work-item, byte of its output, ours, theirs).
fn differences(dir: &Path, runtime: &str, bytes_per_item: usize) -> Vec<(usize, usize, u32, u32)> {
    let [ours, theirs] = outputs(dir, runtime);
    let wrong = (0..ours.len()).filter(|&at| ours[at] != theirs[at]);
    wrong.map(|at| (at * 4 / bytes_per_item, at * 4 % bytes_per_item, ours[at], theirs[at])).take(12).collect()
}

#[track_caller]
fn assert_same(source: &str, level: &str, runtime: &str) {
    assert_eq!(differences(compile(source, level).path(), runtime, BYTES_PER_ITEM), [], "at {level} in\n{source}");
}

#[track_caller]
fn assert_within_bounds(source: &str, level: &str, runtime: &str, options: &str) {
    let dir = compile(source, level);
    let mut check = Command::new(tool(runtime));
    check
        .current_dir(&dir)
        .arg(BINARY)
        .args("check input.spv --launch launch.toml --oracle opencl --tries 1".split(' '));
    let ran = check.args(["--options", options]).output().unwrap();
    let said = String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat()).into_owned();
    assert_eq!(ran.status.code(), Some(1), "{said} from {runtime} at {level} {options} in\n{source}");
}

#[needs::executable("llvm-spirv-15", "spirv-val", "with-intel-cpu")]
#[test]
fn integer_functions_agree() {
    assert_same(include_str!("../../interpreted/integers.cl"), "-O1", INTEL);
}

#[needs::executable("llvm-spirv-15", "spirv-val", "with-intel-cpu")]
#[test]
fn exact_float_functions_agree() {
    assert_same(include_str!("../../interpreted/exact_floats.cl"), "-O1", INTEL);
}

#[needs::executable("llvm-spirv-15", "spirv-val", "with-intel-cpu")]
#[test]
fn inexact_float_functions_lie_within_their_bounds() {
    assert_within_bounds(include_str!("../../interpreted/inexact_floats.cl"), "-O1", INTEL, "");
}

#[needs::executable("llvm-spirv-15", "spirv-val", "with-intel-cpu")]
#[test]
fn group_operations_agree() {
    assert_same(include_str!("../../interpreted/groups.cl"), "-O1", INTEL);
}

/// Writes kernels whose results are imprecise, which those of `programs` never are.
struct InexactWriter(Rng);

impl InexactWriter {
    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.0.usize(..choices.len())]
    }

    /// Of type `T`. It cancels and nears zero often, and never divides by zero or leaves a function's domain.
    fn float(&mut self, depth: u32) -> String {
        if depth == 0 {
            return self.pick(&["a", "b", "c", "a", "(T)0.1f", "(T)1000", "(T)1e-20f"]).into();
        }
        let (x, y) = (self.float(depth - 1), self.float(depth - 1));
        match self.0.u8(..12) {
            0..5 => format!("({x} {} {y})", self.pick(&["+", "-", "-", "*", "*"])),
            5 => format!("({x} / (fabs({y}) + 1))"),
            6 => format!("{}({x})", self.pick(&["-", "sin", "cos", "atan", "tanh", "floor", "cbrt"])),
            7 => format!("{}(fabs({x}) + (T)0.5f)", self.pick(&["sqrt", "rsqrt", "log"])),
            8 => format!("{}({x}, {y})", self.pick(&["fmin", "fmax", "hypot", "fdim"])),
            9 => format!("{}({x}, {y}, {})", self.pick(&["mad", "fma"]), self.float(0)),
            10 => format!("mix({x}, {y}, (T)0.3f)"),
            _ => format!("({x} * {y} - {y} * {x})"),
        }
    }

    fn float_kernel(&mut self, ty: &str) -> String {
        let results: String = (0..40).map(|index| format!("out[{index}] = {};\n", self.float(1 + index % 3))).collect();
        format!(
            "#define T {ty}
            kernel void subject(global const short *in, global T *out) {{
              uint g = get_global_id(0);
              T a = in[g] * (T)0.001f, b = in[g + 32] * (T)1e-6f, c = a + b;
              out += g * 64;
              {results}
            }}"
        )
    }
}

/// Each with what it lacks, or gets wrong while the other agrees with the interpreter. Neither gives null for a cast to
/// the wrong space.
const RUNTIMES: [(&str, [Feature; 3]); 2] = [
    // A signed `mad_sat` with a negative sum saturates, and a call that is not inlined returns a wrong 3-vector.
    (INTEL, [Feature::SpaceCasts, Feature::MadSat, Feature::NoInline]),
    // It has no functions of halves, and miscompiles some kernels with barriers.
    (POCL, [Feature::SpaceCasts, Feature::Halves, Feature::LocalMemory]),
];

/// `RANDOM_PROGRAMS` sets their number.
#[needs::executable("llvm-spirv-15", "spirv-val", "with-intel-cpu", "with-pocl")]
#[test]
fn random_programs_agree() {
    for seed in 0..std::env::var("RANDOM_PROGRAMS").map_or(4, |text| text.parse().unwrap()) {
        let (runtime, without) = RUNTIMES[seed as usize % 2];
        let (program, dir) = (Program::new(seed, &without), tempdir().unwrap());
        let level = program.write(dir.path());
        let wrong = differences(dir.path(), runtime, program.bytes_per_item);
        assert_eq!(wrong, [], "seed {seed} from {runtime} at {level} in\n{}", program.source);
    }
}

#[needs::executable("llvm-spirv-15", "spirv-val", "with-intel-cpu", "with-pocl")]
#[test]
fn random_floats_lie_within_their_bounds() {
    for seed in 0..std::env::var("RANDOM_PROGRAMS").map_or(4, |text| text.parse().unwrap()) {
        let source = InexactWriter(Rng::with_seed(seed as u64)).float_kernel(["float", "float", "double"][seed % 3]);
        let options = ["", "-cl-fast-relaxed-math", "-cl-mad-enable -cl-denorms-are-zero"][(seed + seed / 3) % 3];
        // Intel's runtime cannot build relaxed functions of doubles.
        let runtime = if seed % 3 == 2 { POCL } else { [INTEL, POCL][seed / 2 % 2] };
        assert_within_bounds(&source, ["-O0", "-O2"][seed % 2], runtime, options);
    }
}
