//! The emulator on the real IGC's machine code.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::tempdir;

use super::igc_replay::{compile, launch};
use crate::support::programs::Program;
use crate::support::report::{NO_EXPERIMENTS, Report};
use crate::support::{expect, kernels, project, shrink, tool};

const DOUBLES: [&str; 2] = ["--env", "IGC_EnableDPEmulation=1"];

fn emulate(verb: &str, folder: &Path, ocloc: &str, device: &str) -> Command {
    let mut command = launch(verb, folder);
    command.args(["--oracle", "xe-emulator", "--tries=1", "--device", device, "--ocloc"]).arg(tool(ocloc));
    command
}

fn assert_clean_kernels(ocloc: &str, devices: &[&str], flags: &[&str]) {
    // A current IGC gets `generic_sort` wrong: it is `machine-code/load_hoisted_over_call`.
    for folder in kernels("clean").iter().filter(|folder| ocloc == "ocloc" || !folder.ends_with("generic_sort")) {
        for device in devices {
            let doubles = ["dg2", "tgllp"].contains(device).then_some(DOUBLES);
            let ran = expect(
                0,
                emulate("run", folder, ocloc, device).arg("--hex").args(flags).args(doubles.iter().flatten()),
            );
            assert_eq!(ran.stdout, fs::read_to_string(folder.join("expected.hex")).unwrap(), "{folder:?} on {device}");
        }
    }
}

#[needs::executable("ocloc-new")]
#[test]
fn clean_kernels_give_their_expected_output_on_each_generation() {
    assert_clean_kernels("ocloc-new", &["tgllp", "dg2", "pvc", "bmg", "ptl"], &[]);
}

#[needs::executable("ocloc-old")]
#[test]
fn so_they_do_from_the_old_compiler() {
    assert_clean_kernels("ocloc", &["tgllp", "dg2", "pvc"], &[]);
}

#[needs::executable("ocloc-new")]
#[test]
fn so_they_do_with_stack_calls_and_no_optimisation() {
    assert_clean_kernels("ocloc-new", &["dg2", "bmg"], &["--options=-cl-opt-disable"]);
}

#[needs::executable("llvm-spirv-15", "ocloc-new")]
#[test]
fn each_family_of_instructions_agrees_with_the_interpreter() {
    for name in ["vectors", "floats", "sub_groups", "atomics", "arguments", "prints", "dot_products"] {
        let folder = compile(name, "-O2");
        for device in ["mtl", "lnl"] {
            expect(1, &mut emulate("check", folder.path(), "ocloc-new", device));
        }
    }
}

#[needs::executable("llvm-spirv-15", "ocloc-new")]
#[test]
fn quotients_and_roots_are_correctly_rounded_natively_and_emulated() {
    let folder = compile("quotients", "-O2");
    for (device, flags) in [("pvc", &[][..]), ("dg2", &DOUBLES)] {
        let mut check = emulate("check", folder.path(), "ocloc-new", device);
        expect(1, check.arg("--options=-cl-fp32-correctly-rounded-divide-sqrt").args(flags));
    }
}

#[needs::executable("llvm-spirv-15", "ocloc-new")]
#[test]
fn dpas_and_2d_blocks_agree_with_plain_code() {
    let folder = compile("matrices", "-O1");
    for device in ["pvc", "bmg"] {
        let ran = expect(0, emulate("run", folder.path(), "ocloc-new", device).arg("--hex"));
        let rows: Vec<_> =
            ran.stdout.lines().last().unwrap().as_bytes().chunks(128).map(String::from_utf8_lossy).collect();
        assert_eq!(rows[..40], rows[40..], "{device}");
        assert_eq!(rows.iter().filter(|row| row.bytes().all(|digit| digit == b'0')).count(), 2);
    }
}

#[needs::executable("llvm-spirv-15", "ocloc-new")]
#[test]
fn indirect_and_recursive_calls_return_each_lanes_own_value() {
    let folder = compile("indirect_calls", "-O1");
    for device in ["tgllp", "dg2", "bmg"] {
        let ran = expect(0, &mut emulate("run", folder.path(), "ocloc-new", device));
        assert!(ran.stdout.contains(&" 0 2 1 6 3 10 8 14".repeat(8)), "{device}: {}", ran.stdout);
    }
}

#[needs::executable("llvm-spirv-15", "ocloc-new")]
#[test]
fn a_kernel_with_an_assertion_runs_until_that_fails() {
    let folder = compile("asserts", "-O2");
    assert!(expect(0, &mut emulate("run", folder.path(), "ocloc-new", "pvc")).stdout.contains(&" 5".repeat(16)));
    fs::write(folder.path().join("in.bin"), 7u32.to_le_bytes().repeat(256)).unwrap();
    assert!(expect(2, &mut emulate("run", folder.path(), "ocloc-new", "pvc")).stderr.contains("assertion"));
}

#[needs::executable("ocloc-old")]
#[test]
fn a_pass_names_what_it_does_not_cover_and_another_format_cannot_be_told() {
    let folder = project("tests/kernels/clean/histogram");
    assert!(expect(1, &mut emulate("check", &folder, "ocloc", "dg2")).stdout.contains("scoreboard"));
    let mut other_format = emulate("check", &folder, "ocloc", "dg2");
    assert!(expect(2, other_format.arg("--ocloc-flags=--format patchtokens")).stderr.contains("no zebin"));
}

mod igc_2_40_14 {
    use super::*;

    fn case(name: &str) -> std::path::PathBuf {
        project("tests/kernels/machine-code").join(name)
    }

    #[needs::executable("ocloc-2.40.14", "ocloc-old")]
    #[test]
    fn each_known_miscompile_is_seen_where_it_is_and_nowhere_else() {
        for folder in kernels("machine-code") {
            let expected = fs::read_to_string(folder.join("expected.hex")).unwrap();
            for line in fs::read_to_string(folder.join("verdicts.tsv")).unwrap().lines() {
                let [release, device, verdict] = line.split('\t').collect::<Vec<_>>()[..] else { panic!("{line}") };
                let ocloc = if release == "old" { "ocloc" } else { "ocloc-new" };
                let ran = expect(0, emulate("run", &folder, ocloc, device).arg("--hex"));
                assert_eq!(ran.stdout == expected, verdict == "right", "{folder:?}: {line}");
            }
        }
    }

    #[needs::executable("ocloc-2.40.14")]
    #[test]
    fn a_fault_of_emission_is_reduced_and_reported_with_its_instructions() {
        let (folder, case) = (tempdir().unwrap(), case("rotate_drops_negate"));
        let mut reduce = shrink(folder.path());
        reduce.arg(case.join("input.spv")).arg("--launch").arg(case.join("launch.toml"));
        reduce.args(["--oracle=xe-emulator", "--ocloc=ocloc-new", "--device=pvc", "--passes=strip,launch"]);
        let (report, ran) = Report::write(&mut reduce, folder.path(), &[NO_EXPERIMENTS]);
        assert_eq!(ran.json()["guilty_pass"], "emission or vISA");
        assert!(report.text("issue.md").contains(" rol (") && report.text("machine-code.txt").contains("store.ugm"));
        expect(1, report.repro().env("SPIRV_SHRINK", crate::support::BINARY));
    }

    #[needs::executable("llvm-spirv-15", "ocloc-2.40.14")]
    #[test]
    fn a_reduction_that_slips_to_another_stage_goes_back() {
        let folder = compile("two_bugs", "-O2");
        let reduce = "input.spv --launch launch.toml --oracle xe-emulator --ocloc ocloc-new --passes slices --json";
        let ran = expect(0, shrink(folder.path()).args(reduce.split(' ')));
        assert!(ran.stderr.contains("which is another bug"), "{}", ran.stderr);
        assert_eq!(ran.json()["guilty_pass"], "InstCombinePass");
        assert!(ran.json()["instructions_after"].as_u64() < ran.json()["instructions_before"].as_u64());
    }

    #[needs::executable("ocloc-2.40.14")]
    #[test]
    fn a_batch_groups_miscompiles_by_their_guilty_pass() {
        let folder = tempdir().unwrap();
        let sources =
            [case("load_hoisted_over_call"), case("../clean/generic_sort"), case("private_vector_store_offset")];
        for (name, source) in ["a", "b", "c"].into_iter().zip(sources) {
            let copy = folder.path().join("cases").join(name);
            fs::create_dir_all(&copy).unwrap();
            expect(0, Command::new("cp").arg("-R").arg(source.join(".")).arg(&copy));
            fs::write(copy.join("oracle.toml"), "launch = 'launch.toml'").unwrap();
        }
        let batch = "batch cases -o out --oracle xe-emulator --ocloc ocloc-new --device pvc --per-group 0 --json";
        let summary = expect(0, shrink(folder.path()).args(batch.split(' '))).json();
        let describe =
            |group: &Value| (group["cases"].as_array().unwrap().len(), group["failure"]["signature"].to_string());
        let mut groups: Vec<_> = summary["groups"].as_array().unwrap().iter().map(describe).collect();
        groups.sort();
        let [(1, private), (2, cast)] = &groups[..] else { panic!("{groups:?}") };
        assert!(private.contains("PrivateMemoryResolution") && cast.contains("addrspacecast"), "{groups:?}");
    }

    #[needs::file("/usr/include/level_zero/ze_api.h")]
    #[needs::executable("ocloc-2.40.14")]
    #[test]
    fn the_drivers_own_binary_is_run_and_blamed_on_both_apis() {
        let file = fs::read_to_string(project("oracles/no-gpu.toml")).unwrap();
        let (folder, case) = (tempdir().unwrap(), case("load_hoisted_over_call"));
        for api in ["level-zero", "opencl"] {
            let oracle = folder.path().join("oracle.toml");
            fs::write(&oracle, file.replace("oracle = \"level-zero\"", &format!("oracle = \"{api}\""))).unwrap();
            let mut old = launch("check", &case);
            expect(1, old.arg("--tries=1").arg("--oracle").arg(&oracle));
            let mut new = Command::new(tool("with-neo-new"));
            new.arg(crate::support::BINARY).args(old.get_args()).arg("--json").current_dir(&case);
            assert!(expect(0, &mut new).json()["guilty_pass"].to_string().contains("addrspacecast"));
        }
    }

    #[needs::executable("ocloc-2.40.14", "spirv-as")]
    #[test]
    fn each_bug_on_the_page_shows_with_its_stage() {
        let page = fs::read_to_string(project("docs/igc-bugs.md")).unwrap();
        for folder in kernels("found") {
            let check = "check input.spvasm --oracle oracle.toml --ocloc ocloc-new --json";
            let checked = expect(0, shrink(&folder).args(check.split(' '))).json();
            let name = folder.file_name().unwrap().display();
            let row = page.lines().find(|line| line.starts_with(&format!("| `{name}`"))).expect("it is listed");
            assert!(row.contains(checked["guilty_pass"].as_str().unwrap()), "{row}\n{checked}");
        }
    }

    #[needs::executable("llvm-spirv-15", "ocloc-2.40.14")]
    #[test]
    fn random_programs_agree_with_the_interpreter() {
        for seed in 0..36 {
            let folder = tempdir().unwrap();
            Program::new(seed, &[]).write(folder.path());
            let device = ["dg2", "pvc", "bmg"][seed as usize % 3];
            let mut check = shrink(folder.path());
            check.args(
                "check input.spv --oracle xe-emulator --ocloc ocloc-new --launch launch.toml --tries 1".split(' '),
            );
            expect(1, check.args(["--device", device]).args((device == "dg2").then_some(DOUBLES).iter().flatten()));
        }
    }
}

mod gpu {
    use super::*;

    /// Where nothing is unsettled, the GPU and the emulator must agree, even on a miscompile.
    #[test]
    #[ignore = "needs an Intel GPU"]
    fn the_emulator_gives_what_an_intel_gpu_gives() {
        let folders: Vec<_> = (0..200).map(|_| tempdir().unwrap()).collect();
        folders.iter().zip(0..).for_each(|(folder, seed)| _ = Program::new(seed, &[]).write(folder.path()));
        let random = folders.iter().map(|folder| folder.path().to_owned());
        let (mut compared, mut differing) = (0, Vec::new());
        for folder in kernels("clean").into_iter().chain(kernels("machine-code")).chain(random) {
            let run = |flags: &[&str]| {
                launch("run", &folder).args(["--hex", "--oracle=level-zero"]).args(flags).output().unwrap()
            };
            let emulated = run(&["--emulate"]);
            if emulated.status.success() && !String::from_utf8_lossy(&emulated.stderr).contains("depend on") {
                compared += 1;
                differing
                    .extend((run(&[]).stdout != emulated.stdout).then(|| fs::read_to_string(folder.join("source.cl"))));
            }
        }
        assert!(compared > 100 && differing.is_empty(), "{compared} were compared; these differ: {differing:#?}");
    }
}
