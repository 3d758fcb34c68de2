//! The interpreter agrees with CPU runtimes on what clang makes of fixed and of random programs.

use std::fs;
use std::process::Command;

use fastrand::Rng;
use regex::Regex;
use tempfile::{TempDir, tempdir};

use crate::support::{BINARY, expect, shrink, tool};

const POCL: &str = "with-pocl";

const INTEL: &str = "with-intel-cpu";

/// Of the output, in 32-bit words.
const WORDS_PER_ITEM: usize = 512;

const RUN: [&str; 6] = ["run", "input.spv", "--launch", "launch.toml", "--hex", "--oracle"];

/// Compiles the kernel `subject`, which reads 1 KiB of random bytes and has 2 KiB of output for each of 32 work-items.
fn compile(source: &str, level: &str) -> TempDir {
    let dir = tempdir().unwrap();
    let mut random = Rng::with_seed(7);
    fs::write(dir.path().join("in.bin"), (0..1024).map(|_| random.u8(..)).collect::<Vec<_>>()).unwrap();
    let launch = "kernel = 'subject'\nglobal = [32]\nlocal = [16]\n\
        [[arg]]\nkind = 'buffer'\nfile = 'in.bin'\n[[arg]]\nkind = 'buffer'\nbytes = 65536\n";
    fs::write(dir.path().join("launch.toml"), launch).unwrap();
    fs::write(dir.path().join("source.cl"), source).unwrap();
    let clang = "-S -w -target spir64 -cl-std=CL2.0 -Xclang -no-opaque-pointers -fno-vectorize -fno-slp-vectorize -emit-llvm source.cl -o source.ll";
    expect(0, Command::new(tool("clang-15")).current_dir(&dir).arg(level).args(clang.split(' ')));
    // llvm-spirv has no translation for `freeze`.
    let ir = fs::read_to_string(dir.path().join("source.ll")).unwrap();
    let thawed = Regex::new(r"= freeze (.+) (%\w+)").unwrap().replace_all(&ir, "= bitcast $1 $2 to $1");
    fs::write(dir.path().join("source.ll"), &*thawed).unwrap();
    expect(0, Command::new(tool("llvm-as-15")).current_dir(&dir).args(["-opaque-pointers=0", "source.ll"]));
    let translate = [
        "--spirv-ext=+SPV_INTEL_subgroups,+SPV_KHR_no_integer_wrap_decoration",
        "--spirv-max-version=1.3",
        "source.bc",
        "-o",
        "input.spv",
    ];
    expect(0, Command::new(tool("llvm-spirv-15")).current_dir(&dir).args(translate));
    dir
}

/// The output's 32-bit words, from the interpreter and from the runtime.
fn outputs(source: &str, level: &str, runtime: &str) -> [Vec<u32>; 2] {
    let dir = compile(source, level);
    let ours = expect(0, shrink(dir.path()).args(RUN).arg("interpreter"));
    let theirs = expect(0, Command::new(tool(runtime)).current_dir(&dir).arg(BINARY).args(RUN).arg("opencl"));
    [ours, theirs].map(|ran| {
        let bytes = hex::decode(ran.stdout.lines().last().unwrap()).unwrap();
        assert!(bytes.iter().any(|&byte| byte != 0));
        bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
    })
}

#[track_caller]
fn assert_same(source: &str, level: &str, runtime: &str) {
    let [ours, theirs] = outputs(source, level, runtime);
    let wrong: Vec<_> = (0..ours.len())
        .filter(|&at| ours[at] != theirs[at])
        .map(|at| (at / WORDS_PER_ITEM, at % WORDS_PER_ITEM / 2, ours[at], theirs[at]))
        .take(12)
        .collect();
    assert!(wrong.is_empty(), "(work-item, result, ours, theirs): {wrong:?} at {level} in\n{source}");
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

#[needs::executable("llvm-spirv-15", "with-intel-cpu")]
#[test]
fn integer_functions_agree() {
    assert_same(include_str!("../../interpreted/integers.cl"), "-O1", INTEL);
}

#[needs::executable("llvm-spirv-15", "with-intel-cpu")]
#[test]
fn exact_float_functions_agree() {
    assert_same(include_str!("../../interpreted/exact_floats.cl"), "-O1", INTEL);
}

#[needs::executable("llvm-spirv-15", "with-intel-cpu")]
#[test]
fn inexact_float_functions_lie_within_their_bounds() {
    assert_within_bounds(include_str!("../../interpreted/inexact_floats.cl"), "-O1", INTEL, "");
}

#[needs::executable("llvm-spirv-15", "with-intel-cpu")]
#[test]
fn group_operations_agree() {
    assert_same(include_str!("../../interpreted/groups.cl"), "-O1", INTEL);
}

/// Writes kernels that have no undefined behaviour.
struct Writer(Rng);

impl Writer {
    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.0.usize(..choices.len())]
    }

    fn place(&mut self) -> String {
        let index = self.pick(&["a", "b", "c", "g", "1"]);
        let place =
            self.pick(&["a", "b", "c", "d", "v.x", "v.w", "s.small", "s.wide", "s.bytes[#]", "t[#]", "*p", "mine[#]"]);
        place.replace('#', &format!("{index} & 3"))
    }

    /// Of type `ulong`.
    fn value(&mut self, depth: u32) -> String {
        if depth == 0 {
            return if self.0.u8(..5) == 0 {
                format!("{}ul", self.0.u64(..) >> self.0.u8(..64))
            } else {
                format!("(ulong){}", self.place())
            };
        }
        let (x, y) = (self.value(depth - 1), self.value(depth - 1));
        let ty = self.pick(&["char", "uchar", "short", "ushort", "int", "uint", "long", "ulong"]);
        let value = match self.0.u8(..9) {
            0..3 => format!("{x} {} {y}", self.pick(&["+", "-", "*", "^", "|", "&"])),
            3 => format!("({ty}){x} {} ({ty}){y}", self.pick(&["<", ">=", "==", ">>"])),
            4 => format!("({ty}){x} {} ({ty})(({y} & 63) + 1)", self.pick(&["/", "%"])),
            5 => format!("{}(({ty}){x}, ({ty}){y})", self.pick(&["min", "max", "rotate", "add_sat", "mul_hi", "hadd"])),
            6 => format!("{x} & 4 ? {y} : {}", self.value(0)),
            7 => format!("(long)((float)(short){x} * 0.75f + (char){y})"),
            _ => format!("mix_in(s, {x}) << ({y} & 7)"),
        };
        format!("(ulong)({ty})({value})")
    }

    /// Barriers go only where every work-item `is_together`.
    fn statements(&mut self, depth: u32, is_together: bool) -> String {
        let statement = |_| match self.0.u8(..if depth == 0 { 7 } else { 11 }) {
            0 => {
                format!("p = {} & 1 ? (uint *)&t[a & 3] : b & 1 ? (uint *)&mine[c & 3] : (uint *)own;\n", self.value(1))
            }
            1 => format!("v = v.ywzx * (uint){} + (v >> 3);\n", self.value(1)),
            2 if is_together => {
                "barrier(CLK_LOCAL_MEM_FENCE); b += shared[(l * 4 + a) & 63]; barrier(CLK_LOCAL_MEM_FENCE);\n".into()
            }
            3 => "{ State copy = s; copy.bytes[a & 3]++; s = copy; }\n".into(),
            7 => format!(
                "if ({} & 1) {{\n{}}} else {{\n{}}}\n",
                self.value(1),
                self.statements(depth - 1, false),
                self.statements(0, false)
            ),
            8 => format!("for (int i = 0; i < 3; i++) {{\na += i;\n{}}}\n", self.statements(depth - 1, is_together)),
            9 => format!(
                "for (uint n = {} & 3; n--;) {{\n{}if (b & 8) break;\n}}\n",
                self.value(1),
                self.statements(depth - 1, false)
            ),
            10 => format!(
                "switch ((g * 0x9e3779b9 ^ (uint){}) & 0x80000005) {{\ncase 1: {}case 4: {}break;\ndefault: d++;\n}}\n",
                self.value(1),
                self.statements(0, false),
                self.statements(0, false)
            ),
            _ => format!("{} ^= {};\n", self.place(), self.value(2)),
        };
        (0..2 + depth * 2).map(statement).collect()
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

    fn kernel(&mut self) -> String {
        format!(
            "typedef struct {{ uchar small; ulong wide; uchar bytes[4]; }} State;
            static ulong mix_in(State s, ulong x) {{ return x * 31 + s.wide + s.bytes[x & 3]; }}
            kernel void subject(global const ulong *in, global ulong *out) {{
              local uint shared[64];
              uint g = get_global_id(0), l = get_local_id(0), a = in[g], t[4] = {{1, a, 3, 4}}, *p = t;
              ushort b = in[g + 1]; ulong c = in[g + 2]; uchar d = g;
              uint4 v = vload4(g, (global const uint *)in);
              State s = {{5, c, {{1, 2, 3, d}}}};
              local uint *mine = shared + l * 4;
              global uint *own = (global uint *)(out + g * 256 + 8);
              for (int i = 0; i < 4; i++) mine[i] = a >> i;
              {}
              out += g * 256;
              out[0] = a; out[1] = b; out[2] = c; out[3] = d; out[4] = mix_in(s, s.small); out[5] = t[c & 3];
              out[6] = as_ulong(v.lo ^ v.hi); out[7] = mine[a & 3];
            }}",
            self.statements(2, true)
        )
    }
}

/// `RANDOM_PROGRAMS` sets their number.
#[needs::executable("llvm-spirv-15", "with-intel-cpu", "with-pocl")]
#[test]
fn random_programs_agree() {
    for seed in 0..std::env::var("RANDOM_PROGRAMS").map_or(4, |text| text.parse().unwrap()) {
        let source = Writer(Rng::with_seed(seed)).kernel();
        assert_same(&source, ["-O0", "-O2"][seed as usize % 2], [INTEL, POCL][seed as usize / 2 % 2]);
    }
}

#[needs::executable("llvm-spirv-15", "with-intel-cpu", "with-pocl")]
#[test]
fn random_floats_lie_within_their_bounds() {
    for seed in 0..std::env::var("RANDOM_PROGRAMS").map_or(4, |text| text.parse().unwrap()) {
        let source = Writer(Rng::with_seed(seed as u64)).float_kernel(["float", "float", "double"][seed % 3]);
        let options = ["", "-cl-fast-relaxed-math", "-cl-mad-enable -cl-denorms-are-zero"][(seed + seed / 3) % 3];
        // Intel's runtime cannot build relaxed functions of doubles.
        let runtime = if seed % 3 == 2 { POCL } else { [INTEL, POCL][seed / 2 % 2] };
        assert_within_bounds(&source, ["-O0", "-O2"][seed % 2], runtime, options);
    }
}
