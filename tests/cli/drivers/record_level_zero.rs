//! Recording a Level Zero application: its data on the test driver, and the rest on Intel's with no GPU.

use std::fs;

use serde_json::json;
use tempfile::TempDir;

use super::device_faults::build_driver;
use crate::support::cases::shell;
use crate::support::expect;
use crate::support::recorded::{Application, NO_GPU};

fn on_test_driver() -> (Application, TempDir) {
    let folder = TempDir::new().unwrap();
    let variables = build_driver(folder.path(), "recorded");
    (Application::level_zero(&shlex::try_join(variables.iter().map(String::as_str)).unwrap()), folder)
}

#[needs::file("/usr/include/level_zero/ze_api.h")]
#[needs::executable("ocloc")]
#[test]
fn each_run_of_a_list_has_the_memory_between_its_commands() {
    let (application, _driver) = on_test_driver();
    let recorded = application.record("", "regular kernels.spv");
    let memory = ["1 2 -> 11 12", "11 7 -> 11 107", "11 107 -> 21 117", "21 7 -> 21 107", "21 107 -> 21 207"];
    assert_eq!(recorded.memory(), memory);
    assert_eq!((&recorded.each("api")[0][..], &recorded.each("device")[0][..]), ("level-zero", "Test recorded"));
    recorded.assert_replays();

    assert_eq!(application.record("--max-launches 1", "regular kernels.spv").memory(), memory[..1]);
    assert_eq!(application.record("--from 3 --max-launches 1", "regular kernels.spv").memory(), memory[3..4]);
}

#[needs::file("/usr/include/level_zero/ze_api.h")]
#[needs::executable("ocloc")]
#[test]
fn pointers_are_followed_in_both_kinds_of_list() {
    let (application, _driver) = on_test_driver();
    let recorded = application.record("", "pointers kernels.spv");
    assert_eq!(recorded.memory(), ["* *, 1 2, 3 4 -> * *, 1 12, 13 4"; 2]);
    recorded.assert_replays();
}

#[needs::file("/usr/include/level_zero/ze_api.h")]
#[needs::executable("ocloc")]
#[test]
fn images_and_samplers_are_recorded() {
    let (application, _driver) = on_test_driver();
    let recorded = application.record("", "images kernels.spv");
    assert_eq!(recorded.memory(), ["1 2, 1 2 -> 1 2, 2 0"]);
    recorded.assert_replays();
}

#[needs::file("/usr/include/level_zero/ze_api.h")]
#[needs::executable("ocloc")]
#[test]
fn pointers_and_images_run_again_on_the_device_with_the_same_bytes() {
    let folder = TempDir::new().unwrap();
    let variables = shlex::try_join(build_driver(folder.path(), "recorded").iter().map(String::as_str)).unwrap();
    let application = Application::level_zero(&variables);
    application.prepare("kernels.spv");
    for (scene, kernel) in [("pointers", "chase"), ("images", "paint")] {
        // The test driver builds only a module's first kernel.
        let alone = format!(
            "spirv-dis kernels.spv | sed '/OpEntryPoint/{{/{kernel}/!d}}; /OpExecutionMode/d' | spirv-as - -o alone.spv"
        );
        expect(0, &mut shell(application.dir(), &alone));
        application.record("", &format!("{scene} alone.spv"));
        let check = format!("env {variables} spirv-shrink check dump --oracle level-zero --json");
        let checked = expect(1, &mut shell(application.dir(), &check)).json();
        assert_eq!(checked["launches"][0]["reproduces_device"], true);
    }
}

#[needs::file("/usr/include/level_zero/ze_api.h")]
#[needs::executable("ocloc")]
#[test]
fn an_event_that_the_host_signals_later_is_no_deadlock() {
    let (application, _driver) = on_test_driver();
    let recorded = application.record("--wait 1", "events kernels.spv");
    assert_eq!(recorded.memory(), ["21 2 -> 31 12"]);
    assert_eq!(recorded.left_out().len(), 2);
}

#[needs::file("/usr/include/level_zero/ze_api.h")]
#[needs::executable("spirv-as")]
#[test]
fn linked_modules_and_spec_constants_are_recorded() {
    let (application, _driver) = on_test_driver();
    for scene in ["linked_later", "linked_at_once"] {
        let recorded = application.record("", &format!("{scene} caller.spv callee.spv"));
        assert_eq!(recorded.records("program")[0]["spec_constants"], json!([[7, 300]]));
        let ran = expect(0, &mut shell(application.dir(), "spirv-shrink run dump --oracle interpreter"));
        assert!(ran.stdout.ends_with(": 320 2\n"), "{}", ran.stdout);
    }
}

#[needs::file("/usr/include/level_zero/ze_api.h")]
#[needs::executable("ocloc", "with-neo-new")]
#[test]
fn a_variable_that_the_host_has_written_becomes_an_argument() {
    let (application, _driver) = on_test_driver();
    let recorded = application.record("", "exposed variables.spv");
    assert_eq!(recorded.memory(), ["1 2, 30 40 -> 40 2, 30 40"]);
    recorded.assert_replays();
    let application = Application::level_zero(&format!("{NO_GPU} with-neo-new"));
    assert_eq!(application.record("", "exposed variables.spv").records("program")[0]["passed_variables"], 1);
}

#[needs::file("/usr/include/level_zero/ze_api.h")]
#[needs::executable("ocloc")]
#[test]
fn a_lost_device_a_crash_and_a_hang_each_leave_their_launch() {
    let (application, _driver) = on_test_driver();
    let recorded = application.record("", "then kernels.spv lose");
    assert_eq!(recorded.each("error"), ["-", "ZE_RESULT_ERROR_DEVICE_LOST"]);
    for (flags, kernel) in [("", "stray"), ("--timeout 5", "hang")] {
        let (recorded, _) = application.record_only(0, flags, &format!("then kernels.spv {kernel}"));
        assert_eq!(recorded.memory(), ["1 2 -> 11 12", "11 12 -> ?"]);
        assert_eq!(recorded.each("ending"), ["finished", "running"]);
    }
}

#[needs::file("/usr/include/level_zero/ze_api.h")]
#[needs::executable("ocloc-old", "with-neo-new")]
#[test]
fn both_of_intels_drivers_are_recorded_without_a_gpu() {
    for prefix in ["", "with-neo-new"] {
        let application = Application::level_zero(&format!("{NO_GPU} {prefix}"));
        for (scene, launches) in [("regular", 5), ("pointers", 2), ("images", 1)] {
            let recorded = application.record("", &format!("{scene} kernels.spv"));
            assert_eq!(
                recorded.each("ending"),
                vec!["finished"; launches],
                "{prefix} {scene} {:?}",
                recorded.left_out()
            );
            assert!(recorded.each("unknown_output").iter().all(|reason| reason.contains("executes nothing")));
            assert_eq!(recorded.listed["modules"].as_array().unwrap().len(), 1);
        }
    }
}

#[needs::file("/usr/include/level_zero/ze_api.h")]
#[needs::executable("ocloc", "with-neo-new")]
#[test]
fn launches_with_arguments_and_lists_in_immediate_lists_are_recorded() {
    let application = Application::level_zero(&format!("{NO_GPU} with-neo-new"));
    let recorded = application.record("", "newer_calls kernels.spv");
    assert_eq!(recorded.memory(), ["1 2, 3 4 -> ?", "1 2 -> ?"]);
    assert_eq!(recorded.left_out(), ["1 from 2: its number of groups is in the device's memory"]);
    assert_eq!(recorded.each("doubt"), ["-"; 2]);
    assert!(recorded.each("ocloc_device")[0].starts_with("12.55."));
    let ran = expect(0, &mut shell(application.dir(), "spirv-shrink run dump --kernel blend --oracle interpreter"));
    assert!(ran.stdout.contains(": 104 103\n"), "{}", ran.stdout);
}

#[needs::file("/usr/include/level_zero/ze_api.h")]
#[needs::executable("spirv-as", "ocloc-new", "with-neo-new")]
#[test]
fn a_native_binary_is_recorded_if_it_says_what_it_was_made_from() {
    let application = Application::level_zero(&format!("{NO_GPU} with-neo-new"));
    let compile = "ocloc-new compile -q -file kernels.cl -output_no_suffix -device $1 $2 -output built
        mv built kernels.bin 2>/dev/null || mv built.bin kernels.bin";
    expect(0, shell(application.dir(), compile).args(["dg2,tgllp", ""]));
    assert_eq!(application.record("", "plain kernels.bin").each("kernel"), ["add"]);
    expect(0, shell(application.dir(), compile).args(["dg2", "-exclude_ir"]));
    let (recorded, _) = application.record_only(1, "", "plain kernels.bin");
    assert!(recorded.left_out()[0].contains("holds no SPIR-V"));

    let caller = fs::read_to_string(application.dir().join("caller.spvasm")).unwrap();
    let alone = caller.replace("OpFunctionCall %uint %helper", "OpCopyObject %uint");
    fs::write(application.dir().join("alone.spvasm"), alone).unwrap();
    assert_eq!(application.record("", "cached alone.spv").records("program")[0]["spec_constants"], json!([[7, 300]]));
    let compile = "ocloc-new compile -q -spirv_input -file alone.spv -output_no_suffix -device dg2 -output alone";
    expect(0, &mut shell(application.dir(), compile));
    assert!(application.record_only(1, "", "plain alone.bin").0.left_out()[0].contains("what its spec constants were"));
}
