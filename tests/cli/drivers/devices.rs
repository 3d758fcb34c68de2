//! Real drivers: Intel's GPU drivers with no GPU, which compile, and two CPU runtimes, which execute.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::support::kernel::{HEADER, Kernel, TYPES, set_range};
use crate::support::{BINARY, expect, project, shrink, tool};

const APIS: [&str; 2] = ["opencl", "level-zero"];

const CPU_RUNTIMES: [&str; 2] = ["with-pocl", "with-intel-cpu"];

const NO_GPU: [&str; 9] = [
    "NEOReadDebugKeys=1",
    "SetCommandStreamReceiver=1",
    "ProductFamilyOverride=dg2",
    "HardwareInfoOverride=8x4x16",
    "UseAubStream=0",
    "UseExternalAllocatorForSshAndDsh=0",
    "AUBDumpCaptureFileName=/dev/null",
    "ZE_ENABLE_VALIDATION_LAYER=1",
    "ZE_ENABLE_PARAMETER_VALIDATION=1",
];

fn no_gpu() -> impl Iterator<Item = &'static str> {
    NO_GPU.into_iter().flat_map(|variable| ["--env", variable])
}

fn under(prefix: &str, folder: &Path) -> Command {
    let mut command = Command::new(tool(prefix));
    command.arg(BINARY).current_dir(folder);
    command
}

/// spirv-shrink on Debian 12's driver, and on a current one.
fn intel_drivers(folder: &Path) -> [Command; 2] {
    let mut new = under("with-neo-new", folder);
    // The system's ICD file names the system's driver. This is relative to the ICD loader that came with the new one.
    new.env("OCL_ICD_VENDORS", "$ORIGIN/intel-opencl/libigdrcl.so");
    [shrink(folder), new]
}

fn example(name: &str) -> PathBuf {
    project("examples").join(name).join("input.spv")
}

/// Every clean kernel but those named gives its expected output.
fn assert_clean_kernels(command: impl Fn(&Path) -> Command, api: &str, except: &[&str]) {
    let kernels: Vec<_> =
        fs::read_dir(project("tests/kernels/clean")).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(kernels.len() >= 10);
    for kernel in kernels.iter().filter(|kernel| !except.iter().any(|name| kernel.ends_with(name))) {
        let ran =
            expect(0, command(kernel).args(["run", "input.spv", "--launch", "launch.toml", "--hex", "--oracle", api]));
        assert_eq!(ran.stdout, fs::read_to_string(kernel.join("expected.hex")).unwrap(), "{}", kernel.display());
    }
}

#[needs::executable("with-pocl")]
#[test]
fn pocl_runs_the_clean_kernels() {
    assert_clean_kernels(|folder| under("with-pocl", folder), "opencl", &[]);
}

#[needs::executable("with-intel-cpu")]
#[test]
fn intels_cpu_runtime_runs_the_clean_kernels() {
    assert_clean_kernels(|folder| under("with-intel-cpu", folder), "opencl", &[]);
}

#[needs::file("/usr/include/level_zero/ze_api.h")]
#[needs::executable("ocloc-old")]
#[test]
fn a_crash_in_the_driver_is_pinned_to_the_same_frames_as_in_ocloc() {
    let folder = TempDir::new().unwrap();
    let failure = |oracle| {
        let mut check = shrink(folder.path());
        check.arg("check").arg(example("old-image-select-invalid")).args(["--json", "--oracle", oracle]);
        expect(0, check.args(no_gpu().filter(|_| oracle != "ocloc"))).json()["failure"].clone()
    };
    let offline = failure("ocloc");
    assert!(offline["signature"].as_str().unwrap().contains("libigc"), "{offline}");
    assert_eq!(APIS.map(failure), [offline.clone(), offline]);
}

#[needs::file("/usr/include/level_zero/ze_api.h")]
#[needs::executable("ocloc-old", "with-neo-new")]
#[test]
fn a_driver_that_executes_nothing_takes_the_launch_calls_and_gives_no_result() {
    let kernel = project("tests/kernels/clean/byvalue_params");
    for api in APIS {
        for mut command in intel_drivers(&kernel) {
            command.args(["run", "input.spv", "--launch", "launch.toml", "--hex", "--oracle", api]).args(no_gpu());
            let ran = expect(2, &mut command);
            assert!(
                ran.stdout.is_empty() && ran.stderr.contains("builds, but this target executes nothing"),
                "{}",
                ran.stderr
            );
        }
    }
    let mut check = shrink(&kernel);
    expect(2, check.args(["check", "input.spv", "--launch", "launch.toml", "--oracle", "level-zero"]).args(no_gpu()));
}

#[needs::file("/usr/include/level_zero/ze_api.h")]
#[needs::executable("ocloc-old")]
#[test]
fn a_launch_that_the_driver_refuses_names_the_call() {
    let folder = TempDir::new().unwrap();
    set_range(&Kernel::named("k").write(folder.path()).with_extension("toml"), &[4096], &[4096]);
    for (api, call) in
        APIS.into_iter().zip(["clEnqueueNDRangeKernel: CL_INVALID_WORK", "zeKernelSetGroupSize: ZE_RESULT"])
    {
        let mut run = shrink(folder.path());
        let ran = expect(1, run.args(["run", "k.spvasm", "--launch", "k.toml", "--oracle", api]).args(no_gpu()));
        assert!(ran.stderr.contains(call), "{}", ran.stderr);
    }
}

/// `k.spvasm` stores `square(value) + constant 7`, and `library.spv` has `square`.
fn program_of_two_modules() -> TempDir {
    let folder = TempDir::new().unwrap();
    let square = "%square = OpFunction %uint None %unary\n%x = OpFunctionParameter %uint";
    let kernel = Kernel {
        decorations: "OpDecorate %square LinkageAttributes \"square\" Import\nOpDecorate %constant SpecId 7",
        declarations: &format!("%constant = OpSpecConstant %uint 1\n{square}\nOpFunctionEnd"),
        body: "%squared = OpFunctionCall %uint %square %value\n%result = OpIAdd %uint %squared %constant",
        ..Kernel::named("k")
    };
    kernel.write(folder.path());
    let library = format!(
        "{HEADER}\nOpDecorate %square LinkageAttributes \"square\" Export\n{TYPES}\n{square}
        %entry = OpLabel\n%product = OpIMul %uint %x %x\nOpReturnValue %product\nOpFunctionEnd"
    );
    fs::write(folder.path().join("library.spvasm"), library).unwrap();
    let assemble = ["--target-env", "spv1.0", "library.spvasm", "-o", "library.spv"];
    expect(0, Command::new(tool("spirv-as")).args(assemble).current_dir(folder.path()));
    folder
}

const LINKED: [&str; 8] =
    ["run", "k.spvasm", "--link", "library.spv", "--spec-constant", "7=1000", "--spec-constant", "99=5"];

#[needs::executable("spirv-as", "with-intel-cpu", "with-pocl")]
#[test]
fn spec_constants_and_linked_modules_change_the_result() {
    let folder = program_of_two_modules();
    for runtime in CPU_RUNTIMES {
        let ran =
            expect(0, under(runtime, folder.path()).args(LINKED).args(["--oracle", "opencl", "--launch", "k.toml"]));
        assert!(ran.stdout.starts_with("argument 0: 1256 2 3"), "{runtime}: {}", ran.stdout);
    }
}

#[needs::file("/usr/include/level_zero/ze_api.h")]
#[needs::executable("ocloc-old", "with-neo-new")]
#[test]
fn intels_drivers_link() {
    let folder = program_of_two_modules();
    for api in APIS {
        expect(1, shrink(folder.path()).args(["run", "k.spvasm", "--oracle", api]).args(no_gpu()));
        for mut command in intel_drivers(folder.path()) {
            let ran = expect(0, command.args(LINKED).args(["--oracle", api]).args(no_gpu()));
            assert_eq!(ran.stdout, "built kernel \"k\"\n");
        }
    }
}

/// The files of an IGC dump whose names end so, joined.
fn dumped(folder: &Path, ending: &str) -> String {
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    files
        .filter(|file| file.to_string_lossy().ends_with(ending))
        .flat_map(fs::read_to_string)
        .map(|text| text + "\n")
        .collect()
}

#[needs::file("/usr/include/level_zero/ze_api.h")]
#[needs::executable("ocloc-old", "with-neo-new")]
#[test]
fn both_kinds_of_options_reach_igc_when_it_links() {
    let folder = program_of_two_modules();
    for api in APIS {
        for mut command in intel_drivers(folder.path()) {
            let dump = TempDir::new().unwrap();
            command.args(LINKED).args(["--oracle", api, "--options", "-cl-opt-disable"]).args(no_gpu());
            command.args(["--internal-options", "-cl-intel-256-GRF-per-thread"]);
            expect(0, command.env("IGC_ShaderDumpEnable", "1").env("IGC_DumpToCustomDir", dump.path()));
            let (options, assembly) = (dumped(dump.path(), "_options.txt"), dumped(dump.path(), ".asm"));
            assert!(options.contains("opt-disable") && !options.contains("opt-disable-"), "{command:?}: {options}");
            assert!(assembly.contains("-TotalGRFNum 256"), "{command:?}: {assembly}");
        }
    }
    let mut too_long = shrink(folder.path());
    too_long.args(LINKED).args(["--oracle", "opencl", "--internal-options", &"-cl-x ".repeat(200)]).args(no_gpu());
    assert!(expect(2, &mut too_long).stderr.contains("at most 1023 bytes"));
}

#[needs::file("/usr/include/CL/cl.h")]
#[needs::executable("ocloc-old", "with-neo-new")]
#[test]
fn a_hang_inside_the_enqueue_loses_the_device_and_a_lack_of_local_memory_does_not() {
    let folder = TempDir::new().unwrap();
    let layer = folder.path().join("layer.so");
    let source = project("tests/drivers/opencl_layer.c");
    expect(0, Command::new(tool("cc")).args(["-shared", "-fPIC", "-o"]).arg(&layer).arg(source));
    let run = |name: &str, bytes: &str| {
        let body = "OpStore %scratch %value Volatile\n%result = OpLoad %uint %scratch Volatile";
        let launch = Kernel { body, ..Kernel::named(name) }.write(folder.path()).with_extension("toml");
        fs::write(&launch, fs::read_to_string(&launch).unwrap().replace("bytes = 40", bytes)).unwrap();
        // Debian 12's driver aborts over too much local memory.
        let [_, mut run] = intel_drivers(folder.path());
        run.args(["run", &format!("{name}.spvasm"), "--oracle", "opencl", "--launch"]).arg(launch);
        expect(1, run.args(no_gpu()).env("OPENCL_LAYERS", &layer)).stderr
    };
    let (hung, greedy) = (run("prints", "bytes = 40"), run("greedy", "bytes = 1000000"));
    assert!(hung.contains("the device was lost"), "{hung}");
    assert!(greedy.contains("the launch failed: clEnqueueNDRangeKernel: CL_OUT_OF_RESOURCES"), "{greedy}");
}

#[needs::file("/usr/include/level_zero/ze_api.h")]
#[needs::executable("ocloc-old", "with-neo-new")]
#[test]
fn identical_cards_have_their_own_uuids_on_both_apis() {
    let folder = TempDir::new().unwrap();
    Kernel::named("k").write(folder.path());
    let two_cards = |words: &[&str]| {
        let [_, mut new] = intel_drivers(folder.path());
        expect(0, new.args(words).args(no_gpu()).args(["--env", "CreateMultipleRootDevices=2"]))
    };
    let listing = two_cards(&["devices", "--json"]).json();
    let each = |api: usize, key: &str| [0, 1].map(|card| listing["apis"][api]["devices"][card][key].as_str().unwrap());
    assert_eq!(each(0, "name")[0], each(0, "name")[1]);
    assert_ne!(each(0, "uuid")[0], each(0, "uuid")[1]);
    assert_eq!(each(0, "uuid"), each(1, "uuid"));
    two_cards(&["run", "k.spvasm", "--oracle", "level-zero", "--device", each(1, "uuid")[1]]);
}

#[needs::file("/usr/include/level_zero/ze_api.h")]
#[needs::executable("ocloc-old", "with-neo-new")]
#[test]
fn level_zeros_version_is_the_drivers_own() {
    let folder = TempDir::new().unwrap();
    // The loader wraps the driver's handles when it has several drivers, or is told to.
    for intercept in ["ZE_ENABLE_LOADER_INTERCEPT=0", "ZE_ENABLE_LOADER_INTERCEPT=1"] {
        let [old, new] = intel_drivers(folder.path()).map(|mut command| {
            let listing = expect(0, command.args(["devices", "--json", "--env", intercept]).args(no_gpu())).json();
            let version = listing["apis"][1]["devices"][0]["driver_version"].as_str().unwrap();
            version.split('.').nth(1).unwrap().parse::<u32>().unwrap()
        });
        assert!(old == 3 && new >= 15, "1.{old} and 1.{new}");
    }
}

#[needs::file("/usr/include/level_zero/ze_api.h")]
#[needs::executable("ocloc-old")]
#[test]
fn options_and_spec_constants_reach_igc() {
    for api in APIS {
        let folder = TempDir::new().unwrap();
        let kernel = Kernel {
            decorations: "OpDecorate %result SpecId 7",
            declarations: "%result = OpSpecConstant %uint 1",
            body: "",
            ..Kernel::named("k")
        };
        let mut run = shrink(folder.path());
        run.arg("run").arg(kernel.write(folder.path())).args(["--oracle", api, "--spec-constant", "7=1000"]);
        run.args(["--options", "-cl-opt-disable", "--internal-options", "-cl-intel-no-prera-scheduling"]);
        run.env("IGC_ShaderDumpEnable", "1").env("IGC_DumpToCustomDir", folder.path());
        expect(0, run.args(no_gpu()));
        let dumped = dumped(folder.path(), ".txt");
        for wanted in ["7: 1000", "-cl-opt-disable", "-cl-intel-no-prera-scheduling"] {
            assert!(dumped.contains(wanted), "{api}: no {wanted} in {dumped}");
        }
    }
}

#[needs::executable("with-pocl")]
#[test]
fn a_derived_launch_is_written_and_runs_the_same_from_its_file() {
    let folder = TempDir::new().unwrap();
    let module = project("tests/kernels/clean/histogram/input.spv");
    let run =
        |flags: &[&str]| expect(0, under("with-pocl", folder.path()).arg("run").arg(&module).arg("--hex").args(flags));
    let interpreted = run(&["--global", "64", "--local", "16"]).stdout;
    assert_eq!(run(&["--launch", "input.launch.toml", "--oracle", "opencl"]).stdout, interpreted);
    let written = fs::read(folder.path().join("input.launch.toml")).unwrap();
    assert_ne!(run(&["--global", "64", "--local", "16", "--seed", "1"]).stdout, interpreted);
    assert_eq!(fs::read(folder.path().join("input.launch.toml")).unwrap(), written);
}

#[needs::executable("ocloc-old", "with-pocl")]
#[test]
fn devices_tells_what_executes_and_what_is_missing() {
    let folder = TempDir::new().unwrap();
    let listing = expect(0, under("with-pocl", folder.path()).args(["devices", "--json"]).args(no_gpu())).json();
    let executes = |api: usize| listing["apis"][api]["devices"][0]["executes"].as_bool();
    assert_eq!((executes(0), executes(1)), (Some(true), Some(false)));
    assert!(listing["tools"][0]["version"].as_str().unwrap().starts_with("SPIRV-Tools"));

    let bare = expect(0, shrink(folder.path()).arg("devices").env("PATH", "").env("OCL_ICD_VENDORS", folder.path()));
    assert!(bare.stdout.starts_with("OpenCL\n  no device"), "{}", bare.stdout);
    assert!(bare.stdout.contains("apt-get download spirv-tools"), "{}", bare.stdout);
}

mod igc_2_40_14 {
    use super::*;

    #[needs::file("/usr/include/level_zero/ze_api.h")]
    #[needs::executable("ocloc-2.40.14", "ocloc-old")]
    #[test]
    fn a_dropped_kernel_is_pinned_on_both_apis_of_both_drivers() {
        let folder = TempDir::new().unwrap();
        for api in APIS {
            for mut command in intel_drivers(folder.path()) {
                command.arg("check").arg(example("new-entry-alias-dropped")).args(["--json", "--oracle", api]);
                let failure = &expect(0, command.args(no_gpu())).json()["failure"];
                assert_eq!(failure["kind"], "missing-kernel");
                assert!(failure["signature"].as_str().unwrap().contains("spmv_csr"), "{failure}");
            }
        }
    }

    #[needs::executable("ocloc-2.40.14", "ocloc-old")]
    #[test]
    fn a_dropped_kernel_reduces_through_the_driver() {
        let folder = TempDir::new().unwrap();
        let mut reduce = shrink(folder.path());
        reduce.arg(example("new-entry-alias-dropped")).args(["--json", "-o", "small.spv"]);
        assert!(
            expect(0, reduce.arg("--oracle").arg(project("oracles/no-gpu.toml"))).json()["instructions_after"]
                .as_u64()
                .unwrap()
                <= 20
        );
        let script = project("examples/new-entry-alias-dropped/interesting.sh");
        expect(0, Command::new("sh").arg(script).arg(folder.path().join("small.spv")));
    }
}

mod gpu {
    use super::*;

    #[test]
    #[ignore = "needs an Intel GPU, such as an Arc card"]
    fn an_intel_gpu_runs_the_clean_kernels() {
        for api in APIS {
            let listing = expect(0, shrink(&project("")).args(["devices", "--json"])).json();
            let devices =
                &listing["apis"].as_array().unwrap().iter().find(|listed| listed["api"] == api).unwrap()["devices"];
            let is_intel_gpu = |device: &serde_json::Value| device["is_gpu"] == true && device["is_intel"] == true;
            assert!(devices.as_array().unwrap().iter().any(is_intel_gpu), "{api} lists no Intel GPU");
            // Arc has no doubles.
            assert_clean_kernels(shrink, api, &["half_double"]);
        }
    }
}
