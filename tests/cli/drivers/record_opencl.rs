//! Recording an OpenCL application, on the CPU runtimes and on Intel's driver with no GPU.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use serde_json::json;

use crate::support::cases::shell;
use crate::support::recorded::{Application, NO_GPU};
use crate::support::{expect, project, send_signal, shrink, tool, wait_until};

const NOTHING_RUNS: &str = "the driver executes nothing, as when it is told to do without a GPU";

#[needs::executable("ocloc", "with-pocl", "with-intel-cpu")]
#[test]
fn sub_buffers_null_local_memory_offsets_and_clones_are_recorded() {
    for (runtime, program) in
        [("with-pocl", "kernels.spv"), ("with-pocl", "kernels.cl"), ("with-intel-cpu", "kernels.spv")]
    {
        let application = Application::opencl(runtime);
        let recorded = application.record("", &format!("buffers {program}"));
        let memory = [
            "1 2 3 4 -> 1126 1125 3 4",
            "1126 1125 3 4, 1 2 -> 1126 1125 1029 1028, 1 2",
            "1126 1125 1029 1028 -> 1127 1126 1030 1029",
        ];
        assert_eq!(recorded.memory(), memory);
        let pointer = |offset| json!({ "pointer": { "allocation": 0, "offset": offset } });
        assert_eq!(recorded.records("launch")[0]["args"].as_array().unwrap()[..2], [pointer(0), pointer(4096)]);
        assert_eq!(
            recorded.each("group_size").iter().map(|size| size == "given").collect::<Vec<_>>(),
            [true, true, false]
        );
        recorded.assert_replays();
    }
}

#[needs::executable("ocloc", "with-intel-cpu")]
#[test]
fn pointers_are_followed_through_values_usm_and_svm() {
    let application = Application::opencl("with-intel-cpu");
    let recorded = application.record("", "pointers kernels.spv");
    let memory = ["* *, 1 2, 3 4, 5 6 -> * *, 1 12, 13 4, 5 16", "13 4 -> 13 14", "5 16 -> 15 16"];
    assert_eq!(recorded.memory()[..3], memory);
    assert!(recorded.each("doubt")[3].contains("memory to which no pointer was found"));
    assert_eq!(recorded.left_out(), ["1 from 4: argument 0: it points to memory that the driver did not allocate"]);
    recorded.assert_replays();
}

#[needs::executable("ocloc", "with-intel-cpu")]
#[test]
fn an_image_is_recorded_without_the_gaps_between_its_rows() {
    let application = Application::opencl("with-intel-cpu");
    let recorded = application.record("", "images kernels.spv");
    assert_eq!(recorded.memory(), ["1 2 3 4, 0 0 0 0 -> 1 2 3 4, 2 0 4 0"]);
    recorded.assert_replays();
}

#[needs::executable("spirv-as", "with-intel-cpu")]
#[test]
fn a_linked_program_keeps_its_modules_and_spec_constants() {
    let application = Application::opencl("with-intel-cpu");
    let recorded = application.record("", "linked caller.spv callee.spv");
    assert_eq!(recorded.memory(), ["1 -> 320"]);
    recorded.assert_replays();
}

#[needs::executable("ocloc", "spirv-val", "with-intel-cpu")]
#[test]
fn a_variable_that_may_have_changed_becomes_an_argument() {
    let application = Application::opencl("with-intel-cpu");
    let recorded = application.record("", "variables variables.spv");
    assert_eq!(recorded.memory(), ["1 -> 6", "6 -> 20", "20, 6 -> 7, 7", "7 -> 20"]);
    recorded.assert_replays();
    for program in fs::read_dir(recorded.dump.join("recording/programs")).unwrap() {
        expect(0, Command::new(tool("spirv-val")).arg(program.unwrap().path()));
    }
    // Of a source, the driver says only that it has variables.
    let recorded = application.record("", "variables variables.cl");
    assert_eq!(recorded.memory(), ["1 -> 6"]);
    assert!(recorded.left_out()[0].contains("variable that an earlier launch may have changed"));
}

#[needs::executable("ocloc", "with-pocl", "with-intel-cpu")]
#[test]
fn other_queues_finish_first_and_a_user_event_is_no_deadlock() {
    for runtime in ["with-pocl", "with-intel-cpu"] {
        let application = Application::opencl(runtime);
        let recorded = application.record("", "events kernels.spv");
        assert_eq!(recorded.memory(), ["7 -> 17", "37 -> 47"]);
        let left_out = recorded.left_out();
        assert_eq!(left_out[0], "1 from 1: it waits for an event that the application sets later");
        assert!(left_out[1].starts_with("1 from 2: earlier work had not finished"), "{left_out:?}");
    }
}

#[needs::executable("ocloc", "with-intel-cpu")]
#[test]
fn the_application_gets_its_own_errors() {
    let application = Application::opencl("with-intel-cpu");
    let recorded = application.record("", "errors kernels.spv");
    assert_eq!(recorded.each("ending"), ["refused", "refused"]);
    assert_eq!(recorded.each("error")[1], "OpenCL error -57");
    assert_eq!(recorded.left_out()[0], "1 from 1: argument 0: it was not seen being set");
}

#[needs::executable("ocloc", "with-intel-cpu")]
#[test]
fn threads_and_processes_share_one_recording() {
    let application = Application::opencl("with-intel-cpu");
    let recorded = application.record("--max-launches 100", "crowd kernels.spv");
    let mut memory = recorded.memory();
    memory.sort();
    assert_eq!(memory, Vec::from_iter((8..72).map(|at| format!("{} -> {}", at / 8, at / 8 + 1))));
    assert_eq!(recorded.records("program").len(), 1);
}

#[needs::executable("ocloc", "with-intel-cpu")]
#[test]
fn an_application_may_put_its_own_files_in_place_of_every_descriptor() {
    let application = Application::opencl("with-intel-cpu");
    assert_eq!(application.record("", "descriptors kernels.spv").memory(), ["1 2 -> 11 12"; 2]);
}

#[needs::executable("ocloc", "with-intel-cpu")]
#[test]
fn memory_that_a_host_thread_has_is_not_vouched_for() {
    let application = Application::opencl("with-intel-cpu");
    let recorded = application.record("", "host_threads kernels.spv");
    assert_eq!(recorded.left_out(), ["1 from 0: a host thread was writing to its memory"]);
    assert!(recorded.each("doubt")[0].contains("another host thread"));
    assert!(fs::metadata(recorded.dump.join("recording/contents")).unwrap().len() < 100);
}

#[needs::executable("ocloc", "with-intel-cpu")]
#[test]
fn a_kernel_that_waits_for_the_host_is_let_go() {
    let application = Application::opencl("with-intel-cpu");
    let recorded = application.record("--wait 1", "handshake kernels.spv");
    assert_eq!((recorded.memory(), recorded.each("ending")), (vec!["0 -> ?".into()], vec!["finished".into()]));
    assert!(recorded.each("unknown_output")[0].contains("--wait"));
}

#[needs::executable("ocloc", "with-intel-cpu")]
#[test]
fn a_crash_or_ctrl_c_leaves_the_launch_that_was_running() {
    let application = Application::opencl("with-intel-cpu");
    let (recorded, said) = application.record_only(0, "", "then kernels.spv stray");
    assert!(said.contains("killed by SIGSEGV"), "{said}");
    assert_eq!(recorded.memory(), ["1 2 -> 11 12", "1 2 -> ?"]);
    assert_eq!(recorded.each("ending"), ["finished", "running"]);

    let mut command = application.capture("", "then kernels.spv hang");
    let capture = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let journal = || fs::read_to_string(recorded.dump.join("recording/journal.jsonl")).unwrap_or_default();
    wait_until("the second launch is in the journal", || journal().contains("\"hang\""));
    send_signal(&capture, "INT");
    let ended = capture.wait_with_output().unwrap();
    assert_eq!(ended.status.code(), Some(130));
    assert!(String::from_utf8_lossy(&ended.stdout).contains("launch 1 of \"hang\" was still running"));
}

#[needs::executable("ocloc", "with-intel-cpu")]
#[test]
fn caps_and_choices_list_what_they_leave_out() {
    let application = Application::opencl("with-intel-cpu");
    let recorded = application.record("--from 2 --max-launches 3", "repeat kernels.spv 9 1");
    assert_eq!(recorded.memory(), ["3 -> 4", "4 -> 5", "5 -> 6"]);
    let left_out =
        ["2 from 0: it came before --from 2", "4 from 5: over the cap of 3 for each kernel (--max-launches)"];
    assert_eq!(recorded.left_out(), left_out);
    assert_eq!(recorded.records("summary")[0]["left_out"], recorded.listed["left_out"]);

    let recorded = application.record("--kernel dd", "buffers kernels.spv");
    assert_eq!(
        (recorded.each("index"), recorded.left_out()),
        (vec!["2".into()], vec!["2 from 0: --kernel did not pick it".into()])
    );

    let (recorded, _) = application.record_only(1, "--max-size 1", "repeat kernels.spv 1 1000000");
    assert_eq!(recorded.left_out(), ["1 from 0: over the cap of 1 MiB on the recording (--max-size)"]);
    assert_eq!(fs::metadata(recorded.dump.join("recording/contents")).unwrap().len(), 0);

    expect(1, &mut application.capture("--max-launches 0", "plain kernels.spv"));
    assert!(!recorded.dump.join("recording").exists());
}

#[needs::executable("ocloc", "with-intel-cpu")]
#[test]
fn a_recording_is_private_and_stores_what_did_not_change_once() {
    let application = Application::opencl("with-intel-cpu");
    let ran = expect(0, &mut application.capture("", "repeat kernels.spv 4 1000000"));
    assert!(ran.stdout.contains("Recorded 4 of 4 launches") && ran.stderr.contains("the contents of its memory"));
    let mut size = 0;
    for entry in walkdir::WalkDir::new(application.dir().join("dump/recording")) {
        let metadata = fs::metadata(entry.unwrap().path()).unwrap();
        assert_eq!(metadata.permissions().mode() & 0o777, if metadata.is_dir() { 0o700 } else { 0o600 });
        size += metadata.len();
    }
    assert!((4_000_000..4_400_000).contains(&size), "{size}");
    assert!(expect(1, shrink(application.dir()).args(["check", "dump"])).stdout.contains("4 right"));
}

#[test]
fn a_recording_of_the_first_format_is_still_read() {
    let ran = expect(1, shrink(&project("tests/stored")).args(["check", "recording-1"]));
    assert!(ran.stdout.contains("4 launches: 4 right, 0 wrong"), "{}", ran.stdout);
}

#[needs::executable("ocloc", "with-intel-cpu")]
#[test]
fn a_full_disk_costs_the_launch_and_not_the_application() {
    let application = Application::opencl("with-intel-cpu");
    let capture = application.capture("", "repeat kernels.spv 2 4000000");
    let mut limited = shell(application.dir(), "ulimit -f 8000; exec spirv-shrink \"$@\"");
    let said = expect(1, limited.args(capture.get_args())).stdout;
    assert!(said.starts_with("3\n") && said.contains("the recording could not be written"), "{said}");
}

#[test]
fn a_folder_that_cannot_be_preloaded_from_is_named() {
    let dir = tempfile::Builder::new().prefix("a b").tempdir().unwrap();
    let ran = expect(2, shrink(dir.path()).args(["capture", "-o", "dump", "--", "true"]).env("TMPDIR", dir.path()));
    assert!(ran.stderr.contains("set TMPDIR"), "{}", ran.stderr);
}

#[test]
fn the_users_own_layers_stay_and_dlsym_still_finds_the_next_library() {
    let dir = tempfile::tempdir().unwrap();
    let library =
        "#include <dlfcn.h>\nint getppid(void) { return dlsym(RTLD_NEXT, \"getppid\") == (void *)getppid ? 1 : 7; }";
    fs::write(dir.path().join("own.c"), library).unwrap();
    expect(0, Command::new("cc").args("-D_GNU_SOURCE -shared -fPIC own.c -o own.so".split(' ')).current_dir(&dir));
    let script =
        "LD_PRELOAD=$PWD/own.so OPENCL_LAYERS=mine spirv-shrink capture -o dump -- sh -c 'echo $PPID $OPENCL_LAYERS'";
    assert!(expect(1, &mut shell(dir.path(), script)).stdout.starts_with("7 mine:/"));
}

#[needs::executable("ocloc-old", "ocloc-new", "with-neo-new")]
#[test]
fn intels_driver_gives_spirv_for_a_source_and_a_binary_and_is_not_believed_without_a_gpu() {
    for (prefix, ocloc) in [("", "ocloc-old"), ("with-neo-new", "ocloc-new")] {
        let application = Application::opencl(&format!("{NO_GPU} {prefix}"));
        let compile =
            "$1 compile -q -file kernels.cl -device dg2 -options -cl-mad-enable -output_no_suffix -output built
            mv built kernels.bin 2>/dev/null || mv built.bin kernels.bin";
        expect(0, shell(application.dir(), compile).arg(ocloc));
        for (program, options) in [("kernels.cl", "-w"), ("kernels.bin", "-cl-mad-enable")] {
            let (recorded, _) = application.record_only(0, "", &format!("plain {program}"));
            let stored = recorded.records("program")[0];
            assert!(stored["code"].as_str().unwrap().ends_with(".spv"), "{ocloc} {program}");
            assert!(stored["options"].as_str().unwrap().contains(options), "{stored}");
            assert_eq!(recorded.each("unknown_output"), [NOTHING_RUNS]);
            assert!(recorded.each("doubt")[0].contains("does not hold the application's data"));
            assert_ne!(recorded.each("sub_group_size"), ["-"]);
        }
    }
}
