//! A kernel that synchronises through atomics has a result, unless it races or its output depends on their order.

use std::fs;
use std::process::Command;

use tempfile::tempdir;

use crate::support::{BINARY, programs, shrink, tool};

const LAUNCH: &str = "kernel = 'subject'\nglobal = [32]\nlocal = [8]\n\
    [[arg]]\nkind = 'buffer'\nfile = 'in.bin'\n[[arg]]\nkind = 'buffer'\nbytes = 256\n[[arg]]\nkind = 'buffer'\nbytes = 8\n";

fn output(command: &mut Command) -> (Option<i32>, String) {
    let ran = command.args(["input.spv", "--launch", "launch.toml"]).output().unwrap();
    (ran.status.code(), String::from_utf8_lossy(&[ran.stderr, ran.stdout].concat()).into_owned())
}

#[needs::executable("llvm-spirv-15", "spirv-val", "with-intel-cpu")]
#[test]
fn each_pattern_gets_its_verdict_and_a_runtime_agrees_with_the_results() {
    let mut cases = include_str!("../../interpreted/atomics.cl").split("\n//== ");
    let (macros, dir, mut failures) = (cases.next().unwrap(), tempdir().unwrap(), Vec::new());
    fs::write(dir.path().join("launch.toml"), LAUNCH).unwrap();
    for case in cases {
        let (heading, body) = case.split_once('\n').unwrap();
        let (verdict, is_float) = (heading.split_once(": ").unwrap().0, heading.contains("float"));
        let mut random = fastrand::Rng::with_seed(3);
        let words = (0..32).map(|_| if is_float { (random.f32() * 9.0).to_bits() } else { random.u32(..1000) });
        fs::write(dir.path().join("in.bin"), words.flat_map(u32::to_le_bytes).collect::<Vec<_>>()).unwrap();
        let source = format!(
            "{macros}\n#define T {}\nkernel void subject(global const T *in, global T *out, global atomic_int *flags) {{\n{body}}}",
            if is_float { "float" } else { "int" }
        );
        for level in ["-O0", "-O2"] {
            let module = programs::compile(&source, level).unwrap_or_else(|error| panic!("{heading}: {error}"));
            fs::write(dir.path().join("input.spv"), module).unwrap();
            let (status, said) = output(shrink(dir.path()).args(["run", "--max-steps", "300000"]));
            let is_right = match verdict {
                "runs" => status == Some(0) && said.contains("note: work-items synchronise"),
                _ => status == Some(1) && said.contains(&format!("undefined behaviour: {verdict}: ")),
            };
            failures.extend((!is_right).then(|| format!("{heading}, at {level}: {said}")));
        }
        if verdict == "runs" {
            let mut check = Command::new(tool("with-intel-cpu"));
            check.current_dir(&dir).arg(BINARY).args([
                "check",
                "--oracle",
                "opencl",
                "--tries",
                "1",
                "--options",
                "-cl-std=CL2.0",
            ]);
            let (status, said) = output(&mut check);
            failures.extend((status != Some(1)).then(|| format!("{heading}, on the runtime: {said}")));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
