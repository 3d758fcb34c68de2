//! OpenCL C, LLVM IR and device binaries as inputs.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::{TempDir, tempdir};

use crate::support::{Ran, expect, shrink, write_script};

const KERNEL: &str = "kernel void k(global int *p) {\n  p[0] = p[1] ^ 77;\n}\n";
const IR: &str = "define spir_kernel void @k(i32 addrspace(1)* %0) {\n  br label %2\n2:\n  \
                  store i32 7, i32 addrspace(1)* %0\n  ret void\n}\n";

fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

#[track_caller]
fn check(status: i32, dir: &Path, arguments: &[&str]) -> Ran {
    expect(status, shrink(dir).args(["check", "--json", "--tries", "1"]).args(arguments))
}

fn shell(dir: &Path, script: &str) {
    expect(0, Command::new("sh").args(["-ec", script]).current_dir(dir));
}

fn commands(json: &Value) -> String {
    let lines = json["translation"]["commands"].as_array().unwrap().iter().map(|line| line.as_str().unwrap());
    lines.collect::<Vec<_>>().join("\n")
}

#[track_caller]
fn assert_commands_make_the_module(dir: &Path, json: &Value) {
    shell(dir, &commands(json));
    assert_eq!(check(1, dir, &["module.spv", "--", "false"]).json()["digest"], json["digest"]);
}

fn labels(json: &Value) -> Vec<&str> {
    json["modules"].as_array().unwrap().iter().map(|module| module["module"].as_str().unwrap()).collect()
}

/// An ocloc that crashes with the words of the first shell pattern that its arguments match, unless they are empty.
fn crashing_ocloc(dir: &Path, cases: &[(&str, &str)]) {
    let arm = |(when, words): &(&str, &str)| match *words {
        "" => format!("{when}) ;;\n"),
        words => format!("{when}) echo 'LLVM ERROR: {words}'; kill -ABRT $$ ;;\n"),
    };
    let arms: String = cases.iter().map(arm).collect();
    write_script(&dir.join("wrapper"), &format!("case \"$*\" in\n{arms}esac\nexec ocloc \"$@\""));
}

#[needs::executable("ocloc-new")]
#[test]
fn a_lit_test_is_translated_for_each_command_under_the_users_flags() {
    let test = "// RUN: ocloc compile -file %s -device xe-hpc -options \"-I %S/inc \\\n// RUN: -DN=1 -s /x\" | FileCheck %s\n\
                // RUN: ocloc compile -file %s -device dg2,bmg -options \"-I inc -DN=2\"\n\
                #include \"beside.h\"\n#include <deep.h>\nkernel void k(global T *p) { *p = N + M; }\n";
    let work = folder(&[("a b/k.cl", test), ("a b/beside.h", "#define T int"), ("a b/inc/deep.h", "#define M 5")]);
    let ran = check(1, work.path(), &["a b/k.cl", "--ocloc", "ocloc-new"]);
    let json = ran.json();
    assert_eq!(labels(&json), ["k.cl", "k.cl (command at line 3) on dg2", "k.cl (command at line 3) on bmg"]);
    assert_ne!(json["modules"][0]["digest"], json["modules"][1]["digest"]);
    assert_eq!(json["translation"]["language"], "OpenCL C");
    assert!(commands(&json).contains("-device pvc") && !commands(&json).contains("/x"), "{}", ran.stderr);
    assert_eq!(fs::read_dir(work.path().join("a b")).unwrap().count(), 3);
    assert_commands_make_the_module(&work.path().join("a b"), &json);

    let own = ["a b/k.cl", "--ocloc", "ocloc-new", "--device", "dg2", "--options", "-Iinc"];
    let json = check(2, work.path(), &own).json();
    assert!(json["reason"].as_str().unwrap().contains("line 6:35: error: use of undeclared identifier 'N'"), "{json}");
}

#[needs::executable("ocloc", "spirv-dis", "spirv-val")]
#[test]
fn a_report_is_reduced_by_a_script_and_resumed() {
    let work = folder(&[(
        "issue.md",
        &format!("It is wrong:\n```c\n{KERNEL}```\n`ocloc -file k.cl -device dg2 -options -g`"),
    )]);
    write_script(&work.path().join("has-xor"), "spirv-dis \"$1\" | grep -q OpBitwiseXor");
    let reduce = || expect(0, shrink(work.path()).args(["issue.md", "--json", "-j1", "--", "./has-xor"])).json();
    let first = reduce();
    assert!(first["instructions_after"].as_u64() < first["instructions_before"].as_u64());
    assert!(
        commands(&first).starts_with("sed -n 3,5p issue.md") && commands(&first).ends_with("-device dg2 -options -g")
    );
    assert_ne!(reduce()["resumed_verdicts"], 0);
}

#[needs::executable("ocloc")]
#[test]
fn source_runs_however_it_was_pasted() {
    let numbered: String = KERNEL.lines().zip(9..).map(|(line, number)| format!("> {number:3} | {line}\r\n")).collect();
    let host = format!("import pyopencl as cl\nsource = \"\"\"{KERNEL}\"\"\"\n");
    for text in [format!("\u{feff}Bob wrote:\r\n{numbered}Why?"), format!("1\n2\n3\n|\n{KERNEL}|\n"), host] {
        let launch = "kernel = 'k'\nglobal = 1\narg = [{ kind = 'buffer', type = 'u32', values = [0, 1] }]";
        let work = folder(&[("paste", &text), ("launch.toml", launch)]);
        let ran = expect(0, shrink(work.path()).args(["run", "paste", "--launch", "launch.toml", "--hex"]));
        assert_eq!(ran.stdout, "4c00000001000000\n");
    }
}

#[needs::executable("ocloc")]
#[test]
fn a_failure_that_only_the_source_shows_is_never_a_pass() {
    let work = folder(&[("k.cl", KERNEL)]);
    let arguments = ["k.cl", "--ocloc", "./wrapper"];
    let (front_end, from_spirv, from_source) = ("*-spv_only*", "*-spirv_input*", "*k.cl*");
    for (cases, words) in [
        (&[(front_end, ""), (from_source, "first")][..], "and not from its SPIR-V, which builds"),
        (&[(front_end, ""), (from_source, "first"), (from_spirv, "second")], "which fails in another way"),
        (&[(from_source, "first")], "ocloc fails on the OpenCL C itself"),
    ] {
        crashing_ocloc(work.path(), cases);
        let json = check(2, work.path(), &arguments).json();
        let reason = json["reason"].as_str().unwrap();
        assert!(json["status"] == "cannot-tell" && reason.contains(words) && reason.contains("first"), "{json}");
        assert!(expect(2, shrink(work.path()).args(arguments)).stderr.contains(words));
    }
    crashing_ocloc(work.path(), &[(from_spirv, "second")]);
    assert!(check(0, work.path(), &arguments).stderr.contains("may come from the translation"));
}

mod igc_2_40_14 {
    use super::*;

    #[needs::executable("ocloc-new")]
    #[test]
    fn a_warning_of_the_front_end_does_not_make_a_crash_another() {
        let work = folder(&[("k.cl", "kernel void k(constant char *text) { printf(text); }")]);
        assert_eq!(check(0, work.path(), &["k.cl", "--ocloc", "ocloc-new"]).json()["failure"]["kind"], "crash");
    }
}

#[needs::executable("ocloc", "llvm-as-15", "llvm-dis-15", "llvm-spirv-15")]
#[test]
fn llvm_ir_is_read_with_either_kind_of_pointer_and_as_bitcode() {
    let opaque = IR.replace("i32 addrspace(1)*", "ptr addrspace(1)");
    let numbered: String = IR.lines().zip(1..).map(|(line, number)| format!("{number}{line}\n")).collect();
    let work = folder(&[("typed.ll", IR), ("it's.md", &format!("See\n```llvm\n{opaque}```")), ("paste", &numbered)]);
    shell(work.path(), "llvm-as-15 typed.ll -o bitcode");
    for name in ["typed.ll", "it's.md", "bitcode"] {
        let json = check(1, work.path(), &[name]).json();
        assert_eq!(json["translation"]["language"], "LLVM IR");
        assert_commands_make_the_module(work.path(), &json);
    }
    let digest = |name| check(1, work.path(), &[name, "--", "false"]).json()["digest"].clone();
    assert_eq!(digest("paste"), digest("typed.ll"));

    fs::write(work.path().join("bad.md"), format!("See\n```\n{}```", IR.replace("store", "stoer"))).unwrap();
    assert!(check(2, work.path(), &["bad.md"]).stderr.contains("line 6:3: error"));
}

#[needs::executable("ocloc-new", "llvm-as-15", "llvm-spirv-15")]
#[test]
fn a_test_of_the_vector_back_end_keeps_its_kernel_and_its_device() {
    let test = "; RUN: llc %s -march=genx64 \\\n; RUN: -mcpu=XeHPC -o /dev/null\n\
                target triple = \"genx64-unknown-unknown\"\ndeclare i32 @llvm.genx.group.id.x()\n\
                define dllexport void @k(i32 %a,\n i32 %b) #0 {\n%id = call i32 @llvm.genx.group.id.x()\nret void\n}\n\
                attributes #0 = { \"CMGenxMain\" }\n";
    let work = folder(&[("k.ll", test)]);
    let ran = expect(0, shrink(work.path()).args(["run", "k.ll", "--ocloc", "ocloc-new"]));
    assert!(ran.stdout.contains("built kernel \"k\"") && ran.stderr.contains("--device=pvc"), "{}", ran.stderr);
    assert_commands_make_the_module(work.path(), &check(1, work.path(), &["k.ll", "--", "false"]).json());
}

#[test]
fn a_missing_translator_is_named() {
    let work = folder(&[("k.cl", KERNEL), ("k.ll", IR)]);
    for (name, advice) in [("k.cl", "install intel-opencl-icd"), ("k.ll", "install llvm and llvm-spirv")] {
        let ran = expect(2, shrink(work.path()).args([name, "--", "/bin/true"]).env("PATH", ""));
        assert!(ran.stderr.contains(advice), "{}", ran.stderr);
    }
}

#[needs::executable("ocloc-old", "ocloc-new")]
#[test]
fn a_device_binary_gives_its_module_devices_and_options() {
    let work = folder(&[("k.cl", KERNEL)]);
    for (build, devices) in [
        ("ocloc-old -device pvc", &["pvc"][..]),
        ("ocloc-new -device bmg", &["20.1.0"]),
        ("ocloc-new -device dg2,pvc", &["12.55.8", "12.60.7"]),
    ] {
        shell(work.path(), &format!("rm -rf out; {build} -file k.cl -out_dir out -options -cl-mad-enable"));
        shell(work.path(), "rm -f out/*.spv; mv out/* binary");
        let ran = check(1, work.path(), &["binary", "--ocloc", "ocloc-new"]);
        for device in devices {
            assert!(ran.stderr.contains(&format!("'--device={device}' '--options=-cl-mad-enable'")), "{}", ran.stderr);
        }
        assert_commands_make_the_module(work.path(), &ran.json());
    }
    shell(work.path(), "ocloc-new -device dg2 -file k.cl -exclude_ir -o binary");
    assert!(expect(2, shrink(work.path()).args(["check", "binary"])).stderr.contains("holds no SPIR-V"));
}

#[needs::executable("ocloc")]
#[test]
fn source_beside_its_module_is_no_further_input() {
    let work =
        folder(&[("night/a.cl", KERNEL), ("night/b.cl", KERNEL), ("night/c/k.cl", KERNEL), ("night/common.cl", "")]);
    shell(work.path(), "cd night; ocloc -file a.cl -device dg2 -spv_only -output a -output_no_suffix");
    assert_eq!(labels(&check(1, work.path(), &["night", "--oracle", "ocloc"]).json()), ["a.spv"]);

    expect(0, shrink(work.path()).args(["batch", "night", "--oracle", "ocloc", "--tries", "1", "-o", "results"]));
    let summary: Value = serde_json::from_slice(&fs::read(work.path().join("results/summary.json")).unwrap()).unwrap();
    let case = |case: &Value| format!("{} {}", case["name"].as_str().unwrap(), case["status"].as_str().unwrap());
    let cases: Vec<_> = summary["cases"].as_array().unwrap().iter().map(case).collect();
    assert_eq!(cases, ["a.spv passes", "b.cl passes", "c passes"]);
}

#[needs::executable("ocloc-old")]
#[test]
fn source_includes_headers_from_anywhere_and_no_other_file_of_the_users() {
    let with = |file: &str| format!("#include \"{file}\"\n{KERNEL}");
    let dir = folder(&[
        ("token", "hunter2"),
        ("common.h", "#define A 1"),
        ("case/table.txt", "#define B 2"),
        ("case/fine.cl", &format!("#include \"table.txt\"\n{}", with("../common.h"))),
        ("case/direct.cl", &with("../token")),
        ("case/linked.cl", &with("link.h")),
    ]);
    std::os::unix::fs::symlink("../token", dir.path().join("case/link.h")).unwrap();
    check(1, dir.path(), &["case/fine.cl"]);
    for source in ["case/direct.cl", "case/linked.cl"] {
        let Ran { stdout, stderr } = check(2, dir.path(), &[source]);
        assert!(stderr.contains("token, which is no header") && !(stdout + &stderr).contains("hunter2"), "{stderr}");
    }
}
