//! From a recording to the one wrong launch, reduced.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::cases::{commands_in, shell};
use crate::support::recorded::NO_GPU;
use crate::support::report::{NO_EXPERIMENTS, Report};
use crate::support::{Ran, expect, project, write_script};

/// A folder in which `./app` launches these kernels of `customer.cl`.
fn application(kernels: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    for name in ["customer.c", "customer.cl"] {
        fs::copy(project("tests/programs/recorded").join(name), folder.path().join(name)).unwrap();
    }
    run(0, &folder, "cc customer.c -o customer -lOpenCL");
    write_script(&folder.path().join("app"), &format!("exec with-pocl ./customer {kernels}"));
    folder
}

fn recorded(kernels: &str) -> TempDir {
    let folder = application(kernels);
    run(0, &folder, "spirv-shrink capture -o recording -- ./app");
    folder
}

#[track_caller]
fn run(status: i32, folder: &TempDir, script: &str) -> Ran {
    expect(status, &mut shell(folder.path(), script))
}

fn each(checked: &Value, key: &str) -> Value {
    checked["launches"].as_array().unwrap().iter().map(|launch| launch[key].clone()).collect()
}

/// As if the device had left every buffer as it was.
fn undo_writes(folder: &Path) {
    let path = folder.join("recording/recording/journal.jsonl");
    let (mut before, mut text) = (Value::Null, String::new());
    for line in fs::read_to_string(&path).unwrap().lines() {
        let mut record: Value = serde_json::from_str(line).unwrap();
        if let Some(allocations) = record["launch"]["allocations"].as_array() {
            before = allocations.iter().map(|allocation| allocation["before"].clone()).collect();
        } else if record["end"].is_object() {
            record["end"]["after"] = json!({ "Ok": before });
        }
        text += &format!("{record}\n");
    }
    fs::write(path, text).unwrap();
}

#[needs::file("/usr/include/CL/cl.h")]
#[needs::executable("ocloc-old", "with-pocl")]
#[test]
fn the_customers_page_leads_from_an_application_to_an_anonymous_report() {
    let folder = application("copy secret_saturate copy");
    let blocks = commands_in("docs/customers.md").into_iter().filter(|block| block.contains(" recording"));
    // A runtime on the CPU stands in for the GPU, and is right, so the first check finds nothing.
    let script = blocks.collect::<String>().replace("check recording\n", "check recording || [ $? = 1 ]\n");
    let ran = run(0, &folder, &script.replace("--anonymize", &format!("--anonymize {NO_EXPERIMENTS}")));
    for line in
        ["3 launches: 3 right, 0 wrong", "launch-1  secret_saturate  wrong: argument 1, index 37", "the guilty pass"]
    {
        assert!(ran.stdout.contains(line), "no {line} in {}", ran.stdout);
    }
    let text = fs::read_to_string(folder.path().join("small.spvasm")).unwrap();
    assert!(text.contains("s_mad_sat") && text.lines().count() < 40, "{text}");
    assert_eq!(Report(folder.path().join("issue")).holding("secret"), [""; 0].map(Path::new));
    let again = run(0, &folder, "spirv-shrink recording --oracle xe-emulator --device dg2 -o small.spvasm");
    assert!(again.stderr.contains("resuming"), "{}", again.stderr);
}

#[needs::file("/usr/include/CL/cl.h")]
#[needs::executable("ocloc-old", "with-pocl")]
#[test]
fn only_the_applications_own_bug_is_called_undefined() {
    let folder = recorded("copy overrun ticket");
    let checked = run(2, &folder, "spirv-shrink check recording --json").json();
    assert_eq!(each(&checked, "index"), json!([0, 1, 2]));
    assert_eq!(each(&checked, "verdict"), json!(["right", "undefined", "cannot-tell"]));
    assert_eq!(each(&checked, "status"), json!(["passes", "cannot-tell", "cannot-tell"]));
    let reason = checked["launches"][1]["reason"].as_str().unwrap();
    assert!(reason.starts_with("undefined behaviour: out of bounds") && reason.contains(":9"), "{reason}");

    assert_eq!(
        each(&run(1, &folder, "spirv-shrink check recording --kernel cop --json").json(), "kernel"),
        json!(["copy"])
    );
    assert!(run(2, &folder, "spirv-shrink check recording --kernel absent").stderr.contains("launch-1  overrun"));
    assert!(run(2, &folder, "spirv-shrink recording").stderr.contains("--oracle xe-emulator"));
    assert!(run(2, &folder, "spirv-shrink recording --oracle xe-emulator").stderr.contains("cannot tell whether"));
    run(1, &folder, "spirv-shrink recording --oracle xe-emulator --module launch-0");
    run(1, &folder, "cp -r recording/recording sent; spirv-shrink check sent --module launch-0");
    assert_eq!(run(0, &folder, "stat -c %a recording").stdout, "700\n");
    assert!(
        run(1, &folder, "spirv-shrink check recording --oracle ocloc").stdout.starts_with("the program of launch-0")
    );
}

#[needs::file("/usr/include/CL/cl.h")]
#[needs::executable("ocloc-old", "with-pocl")]
#[test]
fn check_says_whether_the_emulator_gives_the_devices_bytes() {
    let folder = recorded("nothing copy secret_saturate");
    undo_writes(folder.path());
    let alone = run(0, &folder, "spirv-shrink check recording --json").json();
    assert_eq!(each(&alone, "status"), json!(["passes", "fails", "fails"]));
    assert_eq!(
        (&alone["module"], &alone["launches"][1]["failure"]["kind"]),
        (&json!("launch-1"), &json!("wrong-result"))
    );

    let emulated = run(0, &folder, "spirv-shrink check recording --oracle xe-emulator --json").json();
    assert_eq!(each(&emulated, "status"), json!(["passes", "passes", "fails"]));
    assert_eq!(each(&emulated, "device_verdict"), json!(["right", "wrong", "wrong"]));
    assert_eq!(each(&emulated, "reproduces_device"), json!([true, false, true]));
    let missed = run(2, &folder, "spirv-shrink recording --oracle xe-emulator --kernel copy").stderr;
    assert!(missed.contains("does not reproduce it"), "{missed}");
}

#[needs::file("/usr/include/CL/cl.h")]
#[needs::executable("ocloc-old", "with-pocl")]
#[test]
fn an_anonymous_report_has_only_the_values_that_the_failure_needs() {
    let folder = recorded("secret_saturate");
    let command = "spirv-shrink recording --oracle xe-emulator --budget 0 --report issue --no-experiments";
    let values = |flags: &str| {
        run(0, &folder, &format!("{command} {flags}"));
        fs::read_to_string(folder.path().join("issue/launch.toml")).unwrap().matches("777").count()
    };
    assert_eq!((values(""), values("--anonymize")), (63, 1));
}

#[needs::file("/usr/include/CL/cl.h")]
#[needs::executable("ocloc-old", "with-pocl")]
#[test]
fn a_batch_takes_a_recording_as_a_case() {
    let folder = recorded("copy secret_saturate");
    let batch = "mkdir night; mv recording night; spirv-shrink batch night --oracle xe-emulator -o results --no-reports || true";
    run(0, &folder, batch);
    let found = run(0, &folder, "grep -rl --include='*.spv*' secret_saturate results").stdout;
    assert!(found.starts_with("results/cases/"), "{found}");
}

#[needs::file("/usr/include/CL/cl.h")]
#[needs::executable("ocloc-old", "with-pocl", "with-intel-cpu")]
#[test]
fn what_the_driver_chose_never_makes_a_launch_wrong() {
    let folder = application("k k");
    run(0, &folder, "sed -i 's/&items, &group/\\&items, NULL/' customer.c; cc customer.c -o customer -lOpenCL");
    for (runtime, value, status) in [
        ("with-pocl", "get_local_size(0) * 1000 + get_group_id(0)", 1),
        ("with-pocl", "__OPENCL_C_VERSION__ + __OPENCL_VERSION__", 2),
        ("with-intel-cpu", "table[in[get_global_id(0)] & 3]", 1),
    ] {
        let source = format!(
            "constant int table[] = {{1, 5, 2, 9}};
            kernel void k(global long *in, global long *out) {{ out[get_global_id(0)] = {value}; }}"
        );
        fs::write(folder.path().join("customer.cl"), source).unwrap();
        run(0, &folder, &format!("rm -rf recording; spirv-shrink capture -o recording -- {runtime} ./customer k k"));
        assert!(run(status, &folder, "spirv-shrink check recording").stdout.contains("2 launches"), "{value}");
    }
}

#[needs::file("/usr/include/CL/cl.h")]
#[needs::executable("ocloc-old")]
#[test]
fn a_driver_that_executes_nothing_gives_no_evidence_of_a_right_launch() {
    let folder = application("");
    let captured = run(0, &folder, &format!("spirv-shrink capture -o recording -- env {NO_GPU} ./customer copy"));
    assert!(captured.stdout.contains("the inputs of 1 are in doubt"), "{}", captured.stdout);
    assert!(
        run(2, &folder, "spirv-shrink check recording --oracle xe-emulator")
            .stdout
            .contains("right on what was recorded")
    );
    // Another compiler's crash is not the customer's failure.
    write_script(
        &folder.path().join("broken"),
        "case $* in *-spirv_input*) kill -SEGV $$;; esac; exec /usr/bin/ocloc \"$@\"",
    );
    let refused = run(2, &folder, "spirv-shrink recording --ocloc ./broken").stderr;
    assert!(refused.contains("give --ocloc the driver's release"), "{refused}");
}

#[needs::file("/usr/include/CL/cl.h")]
#[needs::executable("ocloc-old", "with-pocl")]
#[test]
fn an_unreadable_module_beside_right_launches_is_no_pass() {
    let folder = recorded("copy");
    run(1, &folder, "spirv-shrink recording --device dg2");
    fs::write(folder.path().join("recording/OCL_asm0123456789abcdef.spv"), [3, 2, 0x23, 7, 0]).unwrap();
    let refused = run(2, &folder, "spirv-shrink recording --device dg2").stderr;
    assert!(refused.contains("OCL_asm0123456789abcdef.spv cannot be read"), "{refused}");
}
