//! Pointers, aliases, offsets, images and samplers give the same result in every target and in a report's host program.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

use crate::support::recorded::NO_GPU;
use crate::support::report::{NO_EXPERIMENTS, NO_SEARCH, Report};
use crate::support::{BINARY, expect, project, shrink, tool};

const POINTERS: &str = "\
argument 0: 17 27 37 47 7 10 20 30 40
the memory behind byte 0 of argument 3: 0.0 21.5 21.5 21.5 21.5
the memory behind byte 16 of argument 3: 0 0 0 0 0 0 0 0 1 0 0 0 0 0 0 0
argument 4: 1000 1100 1201 1301
argument 5: 0 0 0 0
allocation 5 behind argument 3: 0 0 0 0 0 0 0 0 4 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 2 0 0 0 0 0 0 0
";

const IMAGES: &str = "\
argument 3: 16.0 0.0 1.0 17.0 0.0 16.0 17.0 1.0 0.0 1.0 16.0 16.0 1.0 16.0 0.0 1.0 \
0.0 16.0 1.0 1.0 16.0 0.0 1.0 17.0 16.0 17.0 0.0 0.0 1.0 0.0 16.0 17.0
argument 4: 5 2 4 5 7 0 4 5 127 -128 4 5 11 -4 4 5 5 2 4 5 7 0 4 5 127 -128 4 5 11 -4 4 5
";

/// A folder with `k.spv` and `k.toml`, from `tests/kernels/launches`.
fn compile(name: &str, macros: &str) -> TempDir {
    let (folder, source) = (TempDir::new().unwrap(), project("tests/kernels/launches").join(name));
    let mut ocloc = Command::new(tool("ocloc"));
    ocloc
        .args("compile -device dg2 -spv_only -output k -output_no_suffix -file".split(' '))
        .arg(source.join("source.cl"));
    expect(0, ocloc.args(["-options", &format!("-cl-std=CL2.0 {macros}")]).current_dir(&folder));
    fs::copy(source.join("launch.toml"), folder.path().join("k.toml")).unwrap();
    folder
}

/// Each target is a prefix for the command, and its flags.
fn assert_output(name: &str, expected: &str, targets: &[(&str, &str)]) {
    let folder = compile(name, "");
    let parameter_name = regex::Regex::new(r#" \("\w+"\)"#).unwrap();
    for (prefix, flags) in targets {
        let mut command = Command::new(tool(prefix));
        command.args([BINARY, "run", "k.spv", "--launch", "k.toml"]).args(flags.split_whitespace());
        let printed = expect(0, command.current_dir(&folder)).stdout;
        assert!(parameter_name.replace_all(&printed, "").contains(expected), "{prefix} {flags}:\n{printed}");
    }
}

const EVERYWHERE: [(&str, &str); 8] = [
    ("env", ""),
    ("with-intel-cpu", "--oracle opencl"),
    ("env", "--oracle igc-replay"),
    ("env", "--oracle igc-replay --ocloc ocloc-new"),
    ("env", "--oracle xe-emulator"),
    ("env", "--oracle xe-emulator --ocloc ocloc-new --device tgllp"),
    ("env", "--oracle xe-emulator --ocloc ocloc-new --device dg2"),
    ("env", "--oracle xe-emulator --ocloc ocloc-new --device bmg"),
];

#[needs::executable("ocloc-new", "with-pocl", "with-intel-cpu")]
#[test]
fn pointers_lead_to_the_same_memory_everywhere() {
    assert_output("pointers", POINTERS, &[&EVERYWHERE[..], &[("with-pocl", "--oracle opencl")]].concat());
}

#[needs::executable("ocloc-new", "with-intel-cpu")]
#[test]
fn images_are_read_and_written_alike_everywhere() {
    assert_output("images", IMAGES, &EVERYWHERE);
}

/// The interpreter is given a sub-group size that no device has, which only the last argument shows.
#[needs::file("/usr/include/CL/cl.h")]
#[needs::executable("ocloc", "with-intel-cpu")]
#[test]
fn a_host_program_sets_up_the_same_launch() {
    for name in ["pointers", "images"] {
        let (folder, mut command) = (compile(name, "-DLANES"), Command::new(tool("with-intel-cpu")));
        command.args([BINARY, "k.spv", "--launch", "k.toml", "--oracle", "opencl", "--sub-group-size", "3"]);
        let (report, _) = Report::write(&mut command, folder.path(), &[NO_SEARCH, NO_EXPERIMENTS]);
        let said = expect(1, Command::new(tool("with-intel-cpu")).arg("sh").arg(report.0.join("repro.sh"))).stdout;
        assert!(said.contains("argument 5, at byte 0: expected 3,"), "all before it should agree: {said}");
    }
}

/// The driver executes nothing, but it and the validation layer check every call.
#[needs::file("/usr/include/level_zero/ze_api.h")]
#[needs::executable("ocloc-old")]
#[test]
fn intels_level_zero_driver_takes_the_launch_from_us_and_from_a_host_program() {
    for name in ["pointers", "images"] {
        let folder = compile(name, "-DLANES");
        let no_gpu = |program: &str| {
            let mut command = Command::new("env");
            command.args(NO_GPU.split_whitespace()).args([
                "ZE_ENABLE_VALIDATION_LAYER=1",
                "ZE_ENABLE_PARAMETER_VALIDATION=1",
                program,
            ]);
            command.current_dir(&folder);
            command
        };
        let flags = ["k.spv", "--launch", "k.toml", "--oracle", "level-zero"];
        assert!(expect(2, no_gpu(BINARY).arg("run").args(flags)).stderr.contains("executes nothing"));
        let mut command = no_gpu(BINARY);
        command.args(flags).args(["--emulate", "--sub-group-size", "3"]);
        let (report, _) = Report::write(&mut command, folder.path(), &[NO_SEARCH, NO_EXPERIMENTS]);
        expect(0, Command::new(tool("cc")).args("-o host host.c -lze_loader -lm".split(' ')).current_dir(&report.0));
        assert!(expect(125, no_gpu("./host").current_dir(&report.0)).stdout.contains("executed nothing"));
    }
}

#[needs::executable("ocloc")]
#[test]
fn a_derived_launch_gives_each_address_its_own_memory() {
    let folder = compile("pointers", "");
    let kernel = "kernel void Scale(View in, ulong out) { size_t i = get_global_id(0);
        ((global float *)out)[i] = ((global float *)in.data)[i] * in.count + *(global short *)(in.list + 2 * i); }";
    let source =
        format!("typedef struct {{ ulong data; int count; ulong list; }} View;\n{kernel}\nkernel void Other() {{}}");
    fs::write(folder.path().join("scale.cl"), source).unwrap();
    for options in ["", "-cl-opt-disable"] {
        let compile = "compile -device dg2 -spv_only -output scale -output_no_suffix -file scale.cl -options";
        expect(0, Command::new(tool("ocloc")).args(compile.split(' ')).arg(options).current_dir(&folder));
        let ran = expect(0, shrink(folder.path()).args("run scale.spv --global 8 --kernel Sca".split(' ')));
        let lines: Vec<_> = ran.stdout.lines().map(|line| line.split_once(": ").unwrap()).collect();
        let are_floats: Vec<_> = lines.iter().map(|(_, values)| values[..8].contains('.')).collect();
        assert_eq!(are_floats, [true, false, true], "{}", ran.stdout);
        let again = expect(0, shrink(folder.path()).args("run scale.spv --launch scale.launch.toml".split(' ')));
        assert_eq!(again.stdout, ran.stdout);
        fs::remove_file(folder.path().join("scale.launch.toml")).unwrap();
    }
}

/// IGC gets `mad_sat` wrong in one work-item, which the kernel picks by its data, its global id or its group.
#[needs::executable("ocloc-old")]
#[test]
fn a_long_range_shrinks_to_the_work_item_that_goes_wrong() {
    let folder = TempDir::new().unwrap();
    let launch = "kernel = 'k'\nglobal = 8192\nlocal = 16\narg = [{ kind = 'buffer', bytes = 65536 },
        { kind = 'buffer', fields = [{ type = 'i64', values = [3], count = 7001 }, { type = 'i64', values = [0, 3], count = 2 }, { type = 'i64', values = [3], count = 1189 }] }]";
    fs::write(folder.path().join("k.toml"), launch).unwrap();
    let by_group = "get_group_id(0) * get_local_size(0) + get_local_id(0)";
    for (id, condition, has_offset) in [
        ("get_global_id(0)", "in[i] == 0", false),
        ("get_global_id(0)", "i == 7001", true),
        (by_group, "i == 7001", false),
    ] {
        let body = format!("size_t i = {id}; if ({condition}) out[i] = mad_sat(in[i], -in[i] - 1, -in[i] - 5);");
        fs::write(folder.path().join("k.cl"), format!("kernel void k(global long *out, global long *in) {{ {body} }}"))
            .unwrap();
        let compile = "compile -device dg2 -spv_only -output k -output_no_suffix -file k.cl";
        expect(0, Command::new(tool("ocloc")).args(compile.split(' ')).current_dir(&folder));
        let reduce = "k.spv --launch k.toml --oracle xe-emulator --passes launch --fresh -o small.spv";
        expect(0, shrink(folder.path()).args(reduce.split(' ')));
        let small = fs::read_to_string(folder.path().join("small.launch.toml")).unwrap();
        let range: toml::Table = small.parse().unwrap();
        assert!(range["global"][0].as_integer() <= Some(16) && small.len() < 400, "{condition} by {id}:\n{small}");
        assert!(range.contains_key("offset") || !has_offset, "{small}");
    }
}
