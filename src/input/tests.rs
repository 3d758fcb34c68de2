use std::fs;
use std::path::PathBuf;

use tempfile::{TempDir, tempdir};

use super::*;
use crate::launch::{Arg, Pointer};
use crate::process;
use crate::spirv::tools::assemble;
use crate::targets::{OCLOC, OPENCL};

const KERNEL: &str = r#"; SPIR-V
; Version: 1.2
OpCapability Addresses
OpCapability Kernel
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %k "k"
%void = OpTypeVoid
%uint = OpTypeInt 32 0
%global = OpTypePointer CrossWorkgroup %uint
%local = OpTypePointer Workgroup %uint
%type = OpTypeFunction %void %global %global %local %uint
%k = OpFunction %void None %type
%first = OpFunctionParameter %global
%second = OpFunctionParameter %global
%shared = OpFunctionParameter %local
%value = OpFunctionParameter %uint
%entry = OpLabel
OpStore %first
    %value
OpReturn
OpFunctionEnd
"#;

fn binary() -> Vec<u8> {
    assemble(KERNEL).unwrap().to_bytes()
}

fn folder(files: &[(&str, &[u8])]) -> TempDir {
    let folder = tempdir().unwrap();
    for (name, bytes) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    folder
}

fn load_bytes(bytes: impl AsRef<[u8]>) -> Result<Vec<Input>> {
    load(&folder(&[("input", bytes.as_ref())]).path().join("input"))
}

fn error_of(bytes: impl AsRef<[u8]>) -> String {
    format!("{:#}", load_bytes(bytes).unwrap_err())
}

fn each_line(prefix: &str, text: &str) -> String {
    text.lines().map(|line| format!("{prefix}{line}\n")).collect()
}

#[needs::executable("spirv-as")]
#[test]
fn text_reads_the_same_however_it_was_saved() {
    let fenced = format!("```spirv\n{KERNEL}```\n");
    let utf16 = format!("\u{feff}{KERNEL}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        format!("\u{feff}{}", KERNEL.replace('\n', "\r\n\r\n")),
        each_line("\t ", KERNEL),
        each_line("  ", KERNEL).replace(' ', "\u{a0}"),
        KERNEL.replace('\n', "\0\r"),
        KERNEL.replace('%', "\x1b[33m%").replace("\"k", "\"\x1b[32mk\x1b[0m"),
        format!("Hi,\nOpStore is lost; it's \"odd:\n{KERNEL}\nThanks!\nOpStore %first %value\n"),
        format!("It has\nOpCapability Int64\nand more. In full:\n\n{KERNEL}"),
        format!("# Bug\n```\nOpCapability Kernel\n```\n{fenced}Then\n```c\nint main();\n```"),
        each_line("> ", &fenced),
        format!("1. Save this:\n{}", each_line("   ", &fenced)),
        format!("<details>\n{fenced}</details>"),
    ];
    let expected = binary();
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        let modules: Vec<_> = load_bytes(&bytes).unwrap().iter().map(|input| input.module.to_bytes()).collect();
        assert!(modules == [expected.clone()], "{}", String::from_utf8_lossy(&bytes));
    }
}

#[needs::executable("spirv-as")]
#[test]
fn no_instruction_is_lost_to_what_encloses_the_module() {
    let bare = KERNEL.replace("; SPIR-V\n; Version: 1.2\n", "");
    let expected = assemble(&bare).unwrap().to_bytes();
    let enclosures =
        [("auto k = R\"x(", ")x\";"), ("k = \"\"\"", "\"\"\""), ("<pre>", "</pre>"), ("```", "\n```"), ("It is: ", "")];
    for (before, after) in enclosures {
        let inputs = load_bytes(format!("{before}{}{after}\n", bare.trim())).unwrap();
        assert!(inputs[0].module.to_bytes() == expected, "{before}");
    }
}

#[needs::executable("spirv-as")]
#[test]
fn each_module_of_a_report_gets_its_own_commands() {
    let devices = |parts: &[&str]| {
        let part = |part: &&str| match *part {
            "module" => format!("```\n{KERNEL}```\n"),
            device => format!("`ocloc compile -device {device}`\n"),
        };
        let inputs = load_bytes(parts.iter().map(part).collect::<String>()).unwrap();
        let device = |command: &Command| command.hints.device.clone().unwrap();
        inputs.iter().map(|input| input.commands.iter().map(device).collect::<Vec<_>>().join("+")).collect::<Vec<_>>()
    };
    assert_eq!(devices(&["module", "dg2", "module", "pvc", "bmg", "pvc"]), ["dg2", "pvc+bmg"]);
    assert_eq!(devices(&["dg2", "module", "pvc", "module"]), ["dg2", "pvc"]);
    assert_eq!(devices(&["module", "module", "pvc"]), ["pvc", "pvc"]);
}

#[needs::executable("spirv-as")]
#[test]
fn a_report_gives_each_module_and_notes_the_broken_one() {
    let broken = KERNEL.replace("OpReturn", "...");
    let report = folder(&[("r.md", format!("a\n```\n{KERNEL}```\n```\n{broken}```\n```\n{KERNEL}```\n").as_bytes())]);
    let Found { inputs, unread, .. } = find(&report.path().join("r.md")).unwrap();
    assert_eq!(inputs.iter().map(|input| &input.label).collect::<Vec<_>>(), ["line 3", "line 49"]);
    assert!(format!("{}: {}", unread[0].label, unread[0].error).starts_with("line 26: line 45"), "{unread:?}");
}

#[needs::executable("spirv-as")]
#[test]
fn damage_is_an_error_and_never_a_shorter_module() {
    assert!(error_of(format!("Hello\n{}", KERNEL.replace("OpReturn", "OpRetrun"))).contains("line 21"));
    assert!(error_of(KERNEL.replace("OpCapability Addresses", "OpCapabilty Addresses")).contains("line 3"));
    assert!(error_of(format!("{KERNEL}%f = OpFunction %void None %type\n%l = OpLabel\n")).contains("truncated"));
    assert!(error_of("").contains("empty"));
}

#[test]
fn an_oversized_file_is_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(1 << 40).unwrap();
    assert!(format!("{:#}", load(file.path()).unwrap_err()).contains("the limit is 1 GiB"));
}

fn labels(folder: &TempDir) -> (Vec<String>, Vec<String>) {
    let Found { inputs, unread, .. } = find(folder.path()).unwrap();
    (inputs.into_iter().map(|input| input.label).collect(), unread.into_iter().map(|unread| unread.label).collect())
}

#[needs::executable("spirv-as")]
#[test]
fn a_folder_gives_its_modules_whatever_their_names_but_not_their_copies() {
    let (binary, other) = (binary(), KERNEL.replace("\"k\"", "\"other\""));
    let (dumped, deep) = ("OCL_asm0123456789abcdef.spv", "d/".repeat(20) + "k");
    let work = folder(&[
        (dumped, &binary),
        (".hidden", &binary),
        ("a.min.i32.SPV", &binary),
        (&deep, &binary),
        ("a.spvasm", KERNEL.as_bytes()),
        ("._a.spv", b"x"),
        ("test.sh", b"grep OpFunctionEnd"),
        ("mail.eml", other.as_bytes()),
    ]);
    assert_eq!(labels(&work).0, [dumped, ".hidden", "a.min.i32.SPV", &deep, "mail.eml"]);
    assert!(load(work.path()).unwrap().iter().all(|input| input.hints.oracle == Some(OCLOC)));
}

#[needs::executable("spirv-as")]
#[test]
fn earlier_results_in_a_folder_are_left_out_and_named() {
    let binary = binary();
    let modules = ["a.spv", "b.previous-1.spv", "o.spv", "o.previous-1.spv", "o.other-failures/1.spv", "r/module.spv"];
    let marks = ["o.spv.journal", "r/report.json", "r/repro.sh", "r/oracle.toml"];
    let work = folder(&[&modules.map(|name| (name, &*binary))[..], &marks.map(|name| (name, &b""[..]))].concat());
    assert_eq!(labels(&work).0, modules[..2]);
    assert!(load(work.path()).unwrap()[0].notes[0].contains("o.other-failures/1.spv"));
}

#[needs::executable("spirv-as")]
#[test]
fn what_may_hide_a_module_is_unread_and_never_blocks() {
    let (outside, binary) = (folder(&[("secret", b"-cl-secret")]), binary());
    let dumped = "OCL_asm0123456789abcdef.spv";
    let work = folder(&[("a.spv", &binary), ("b.spv", &binary), ("cut.spv", &binary[..30]), (dumped, &binary)]);
    let link = |to: &Path, name: &str| std::os::unix::fs::symlink(to, work.path().join(name)).unwrap();
    link(outside.path(), "elsewhere");
    link(&outside.path().join("secret"), &dumped.replace(".spv", "_options.txt"));
    let mut mkfifo = process::Command::new("mkfifo");
    assert!(mkfifo.args(["pipe.spv", "b_options.txt", "log"]).current_dir(work.path()).run().unwrap().succeeded());
    let (read, unread) = labels(&work);
    assert_eq!((read, unread.join(" ")), (vec!["a.spv".into()], format!("elsewhere pipe.spv {dumped} b.spv cut.spv")));
    assert!(format!("{:#}", load(&work.path().join("pipe.spv")).unwrap_err()).contains("nothing writes"));
}

#[needs::executable("spirv-as")]
#[test]
fn the_files_that_ocloc_reads_beside_a_module_give_its_settings() {
    let work = folder(&[
        ("k.spv", &binary()),
        ("k_options.txt", b"/* Copyright */\r\n-cl-opt-disable -s /etc/passwd\r\n"),
        ("k_internal_options.txt", b"-cl-intel-no-spill"),
        ("k_ocloc_options.txt", b"-device pvc"),
    ]);
    let Input { hints, notes, .. } = load(&work.path().join("k.spv")).unwrap().remove(0);
    let settings = [hints.options, hints.internal_options, hints.device].map(Option::unwrap);
    assert_eq!(settings, ["-cl-opt-disable", "-cl-intel-no-spill", "pvc"]);
    assert!(notes[1].ends_with("-s /etc/passwd"), "{notes:?}");

    fs::write(work.path().join("k_ocloc_options.txt"), "-device pvc -options \"-g").unwrap();
    assert!(format!("{:#}", load(&work.path().join("k.spv")).unwrap_err()).contains("never closed"));
}

#[needs::executable("spirv-as")]
#[test]
fn a_linked_module_gets_the_settings_of_the_linked_compile() {
    let work = folder(&[
        ("OCL_asm0123456789abcdef_fedcba9876543210.spv", &binary()),
        ("OCL_asm1111111111111111.bc", b""),
        ("OCL_asm1111111111111111_cmd.txt", b"x -device 0x4f7.0xbd5.0x7"),
        ("OCL_asm1111111111111111_options.txt", b"-ze-opt-disable"),
    ]);
    let Input { hints, notes, .. } = load(work.path()).unwrap().remove(0);
    assert_eq!([hints.device, hints.options].map(Option::unwrap), ["pvc", "-ze-opt-disable"]);
    assert!(notes.concat().contains("OCL_asm1111111111111111.bc"));
}

#[needs::executable("spirv-as")]
#[test]
fn a_capture_gives_its_launch() {
    let capture = folder(&[
        ("Replay/Enqueue_3_k/kernel.spv", &binary()),
        ("Replay/Enqueue_3_k/kernelName.txt", b"k"),
        ("Replay/Enqueue_3_k/buildOptions.txt", b"-cl-mad-enable\r\n"),
        ("Replay/Enqueue_3_k/worksizes.txt", b"8 2 \r\n0 0 \r\n0 0 \r\n"),
        ("Replay/Enqueue_3_k/Pre/Enqueue_0003_Kernel_k_Arg_0_Buffer_0001.bin", b"abcdefgh"),
        ("Replay/Enqueue_3_k/Pre/Enqueue_0003_Kernel_k_Arg_1_Buffer_0001.bin", b"abcdefgh"),
        ("Replay/Enqueue_3_k/SVM_Arg_Offset_1.txt", b"4\n"),
        ("Replay/Enqueue_3_k/Local2.txt", b"64"),
        ("Replay/Enqueue_3_k/Argument3.bin", &[7, 0, 0, 0]),
    ]);
    let Input { hints, notes, .. } = load(capture.path()).unwrap().remove(0);
    let launch = Launch::new("k", &[8, 2], &[8, 2])
        .with_buffer(b"abcdefgh".to_vec())
        .with(Arg::Pointer(Pointer { allocation: 0, offset: 4 }));
    assert_eq!(hints.launch, Some(launch.with(Arg::Local(64)).with(Arg::value(vec![7, 0, 0, 0]))));
    assert_eq!((hints.oracle, hints.options.as_deref()), (Some(OPENCL), Some("-cl-mad-enable")));
    assert_eq!(notes, [""; 0]);

    fs::remove_file(capture.path().join("Replay/Enqueue_3_k/Local2.txt")).unwrap();
    let Input { hints, notes, .. } = load(capture.path()).unwrap().remove(0);
    assert!(hints.launch.is_none() && notes.concat().contains("Local2.txt is missing"));

    let constant = KERNEL.replace("%global =", "%c = OpSpecConstant %uint 1\n%global =");
    let constant = assemble(&constant.replace("%void =", "OpDecorate %c SpecId 1\n%void =")).unwrap();
    assert!(!notes.concat().contains("--spec-constant"));
    fs::write(capture.path().join("Replay/Enqueue_3_k/kernel.spv"), constant.to_bytes()).unwrap();
    assert!(load(capture.path()).unwrap()[0].notes.concat().contains("--spec-constant"));
}

#[needs::executable("spirv-as")]
#[test]
fn a_capture_gives_offsets_images_samplers_and_nested_pointers() {
    let kernel = "OpCapability Addresses\nOpCapability Kernel\nOpCapability Int64\nOpMemoryModel Physical64 OpenCL
        OpEntryPoint Kernel %k \"k\"\n%void = OpTypeVoid\n%long = OpTypeInt 64 0\n%sampler = OpTypeSampler
        %image = OpTypeImage %void 2D 0 0 0 0 Unknown ReadOnly\n%global = OpTypePointer CrossWorkgroup %long
        %type = OpTypeFunction %void %global %global %long %image %sampler\n%k = OpFunction %void None %type
        %a = OpFunctionParameter %global\n%b = OpFunctionParameter %global\n%c = OpFunctionParameter %long
        %d = OpFunctionParameter %image\n%e = OpFunctionParameter %sampler\n%l = OpLabel\nOpReturn\nOpFunctionEnd";
    let (module, base) = (assemble(kernel).unwrap(), 0x7f12_3456_0000u64);
    let capture = folder(&[
        ("kernel.spv", &module.to_bytes()),
        ("kernelName.txt", b"k"),
        ("worksizes.txt", b"4\n2\n9\n"),
        ("Pre/Enqueue_0001_Kernel_k_Arg_0_Buffer_0001.bin", &[7, base].map(u64::to_le_bytes).concat()),
        ("Argument0.bin", &base.to_le_bytes()),
        ("Argument1.bin", &[0; 8]),
        ("Argument2.bin", &(base + 8).to_le_bytes()),
        ("Pre/Enqueue_0001_Kernel_k_Arg_3_Image_0002_2x1x1_16bpp.raw", &[1, 2, 3, 4]),
        ("Image_MetaData_3.txt", b"2\n1\n1\n2\n0\n0\n4306\n4274\n4337"),
        ("Sampler4.txt", b"CL_SAMPLER_NORMALIZED_COORDS = CL_TRUE, CL_SAMPLER_ADDRESSING_MODE = CL_ADDRESS_REPEAT"),
    ]);
    let expected = "kernel = 'k'\nglobal = 4\nlocal = 2\noffset = 9
        memory = [{ name = 'm', fields = [{ type = 'u64', values = [7] }, { to = 'm' }] }]
        arg = [
            { kind = 'buffer', to = 'm' }, { kind = 'null' }, { kind = 'buffer', to = 'm', offset = 8 },
            { kind = 'image', image = { width = 2, height = 1, order = 'rg', channel = 'unorm8' }, type = 'u8', values = [1, 2, 3, 4] },
            { kind = 'sampler', sampler = { normalized = true, addressing = 'repeat' } },
        ]";
    let Input { hints, notes, .. } = load(capture.path()).unwrap().remove(0);
    assert_eq!(hints.launch, Some(Launch::parse(expected, Path::new("")).unwrap().fit(&module).unwrap()), "{notes:?}");
}

/// Compiles `k.spv` with dumps on, and returns the dump folder.
fn compile(ocloc: &str, work: &Path, name: &str, flags: &[&str], env: &[(String, String)]) -> PathBuf {
    let mut command = process::Command::new(ocloc);
    command.args(["compile", "-file", "k.spv", "-spirv_input", "-output_no_suffix", "-output", "k", "-out_dir", name]);
    command.args(flags).current_dir(work).envs(env.iter().cloned());
    let output = command.env("IGC_ShaderDumpEnable", "1").env("IGC_DumpToCustomDir", work.join(name)).run().unwrap();
    assert!(output.succeeded(), "{}", output.text());
    work.join(name)
}

#[needs::executable("ocloc-old", "ocloc-new")]
#[test]
fn a_real_dump_gives_the_settings_that_make_the_same_dump() {
    let work = folder(&[("k.spv", &binary())]);
    let env = [("IGC_DisableMemOpt".to_owned(), "1".to_owned())];
    let cases = [("ocloc", "acm-g11", "acm-g11"), ("ocloc", "pvc", "pvc"), ("ocloc-new", "bmg", "20.1.0")];
    for (ocloc, device, expected) in cases {
        let flags = ["-device", device, "-options", "-cl-mad-enable", "-internal_options", "-cl-intel-no-spill"];
        let dump = compile(ocloc, work.path(), device, &flags, &env);
        let [Input { hints, module, .. }] = &load(&dump).unwrap()[..] else { panic!("one module was compiled") };
        assert_eq!(module.to_bytes(), binary());
        assert_eq!((hints.device.as_deref(), hints.options.as_deref()), (Some(expected), Some("-cl-mad-enable")));
        assert_eq!(hints.env, env);
        let internal = hints.internal_options.as_deref().unwrap();
        assert!(internal.contains("-cl-intel-no-spill") && !internal.contains("-cl-ext"));

        let flags = ["-device", expected, "-options", "-cl-mad-enable", "-internal_options", internal];
        let again = compile(ocloc, work.path(), "again", &flags, &hints.env);
        let command = |dump: &Path| {
            let mut paths = fs::read_dir(dump).unwrap().map(|entry| entry.unwrap().path());
            fs::read_to_string(paths.find(|path| path.to_string_lossy().ends_with("_cmd.txt")).unwrap()).unwrap()
        };
        assert_eq!(command(&again), command(&dump));
        fs::remove_dir_all(again).unwrap();
    }
}

#[needs::executable("spirv-as", "ocloc-new")]
#[test]
fn a_real_vector_dump_is_one_module_with_its_options() {
    let module = fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/old-vc-float-remainder/input.spv")).unwrap();
    let work = folder(&[("k.spv", &module)]);
    let dump = compile("ocloc-new", work.path(), "dump", &["-device", "dg2", "-options", "-vc-codegen"], &[]);
    let [Input { hints, was_built, .. }] = &load(&dump).unwrap()[..] else { panic!("one module was compiled") };
    assert!(was_built);
    assert_eq!((hints.device.as_deref(), hints.options.as_deref()), (Some("12.55.8"), Some("-vc-codegen")));
    fs::remove_file(dump.join("HardwareCaps.txt")).unwrap();
    assert_eq!(load(&dump).unwrap()[0].hints.device.as_deref(), Some("dg2"));
}

#[needs::executable("spirv-as")]
#[test]
fn the_command_in_a_refusal_gives_a_module() {
    let work = folder(&[("k.spv", &binary())]);
    let shell = |line: &str| {
        let output = process::Command::new("sh").args(["-ec", line]).current_dir(work.path()).run().unwrap();
        assert!(output.succeeded(), "{line}\n{}", output.text());
    };
    shell("tar -czf k.tar.gz k.spv; gzip <k.spv >\"it's.spv.gz\"");
    for name in ["k.tar.gz", "it's.spv.gz"] {
        let refusal = format!("{:#}", load(&work.path().join(name)).unwrap_err());
        shell(refusal.lines().last().unwrap());
        assert_eq!(load(&work.path().join("unpacked")).unwrap()[0].module.entry_points().next().unwrap().name, "k");
        shell("rm -r unpacked");
    }
}

#[test]
fn a_program_is_refused_with_the_command_that_records_it() {
    for (name, text, command) in [
        ("a b.cpp", "#include <sycl/sycl.hpp>\n", "b.cpp' -o app && spirv-shrink capture -o recording -- ./app"),
        ("r.md", "```\nsycl::queue q;\n```", "icpx -fsycl app.cpp -o app"),
        ("k.cpp", "__global__ void kernel(int *p) { *p = 1; }", "hipcc "),
        ("k.jl", "using oneAPI\nllvmcall(\"\"\"\ndefine void @f() {\n}\"\"\")", "capture -o recording -- julia "),
    ] {
        let error = format!("{:#}", find(&folder(&[(name, text.as_bytes())]).path().join(name)).unwrap_err());
        assert!(error.contains(command), "{error}");
    }
}

#[needs::executable("spirv-as")]
#[test]
fn margins_come_off_a_paste_but_not_off_a_string() {
    let source = "OpSource OpenCL_C 200000 %file \"\n1 kernel void k() {}\n> kernel void j() {}\"\n%void =";
    let text = KERNEL.replace("%void =", &format!("%file = OpString \"k.cl\"\n{source}"));
    let numbered =
        |text: &str, form: fn(usize, &str) -> String| (1..).zip(text.lines()).map(|(n, line)| form(n, line)).collect();
    let pastes: [(String, &str); 5] = [
        (text.clone(), &text),
        (numbered(KERNEL, |number, line| format!("{number:6}\t{line}\n")), KERNEL),
        (numbered(KERNEL, |number, line| format!("{number}\n{line}\n")), KERNEL),
        (numbered(KERNEL, |number, line| format!("{number}{line}\r\n")), KERNEL),
        (format!("Bob wrote:\n{}Thanks", each_line("> > ", KERNEL)), KERNEL),
    ];
    for (pasted, plain) in pastes {
        assert!(load_bytes(&pasted).unwrap()[0].module.to_bytes() == assemble(plain).unwrap().to_bytes(), "{pasted}");
    }
    assert!(error_of(KERNEL.replace('\n', " ")).contains("line breaks"));
}
