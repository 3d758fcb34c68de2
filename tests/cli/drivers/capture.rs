//! From a real OpenCL program on Intel's real driver, which compiles without a GPU, to a reduced module.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::cases::{commands_in, shell};
use crate::support::recorded::NO_GPU;
use crate::support::{expect, project, shrink, tool, write_script};

/// Writes `./app`, which builds these modules.
fn application(dir: &Path, options: &str, modules: &[&Path]) {
    let source = project("tests/programs/build_modules.c");
    expect(0, Command::new(tool("cc")).arg(source).args(["-lOpenCL", "-o", "build_modules"]).current_dir(dir));
    let modules = shlex::try_join(modules.iter().map(|path| path.to_str().unwrap())).unwrap();
    write_script(&dir.join("app"), &format!("{NO_GPU} exec ./build_modules '{options}' {modules}"));
}

#[needs::file("/usr/include/CL/cl.h")]
#[needs::executable("ocloc-old")]
#[test]
fn the_page_on_a_customers_crash_works_as_written() {
    let dir = tempfile::tempdir().unwrap();
    let modules =
        ["tests/kernels/clean/histogram/input.spv", "examples/old-image-select-invalid/input.spv"].map(project);
    application(dir.path(), "", &[&modules[0], &modules[1]]);
    // A whole search would take most of the time, and has its own tests.
    let blocks = commands_in("docs/customers.md").into_iter().filter(|block| block.contains(" dump"));
    let script = blocks.take(2).collect::<String>().replace(" -o small", " --passes entry-points,functions -o small");
    let ran = expect(0, &mut shell(dir.path(), &script));
    assert_eq!(ran.stdout.lines().filter(|line| line.starts_with("dump/OCL_asm") && line.contains('"')).count(), 2);
    assert!(ran.stderr.contains("the application was killed by SIGSEGV"), "{}", ran.stderr);

    let check = "spirv-as --target-env spv1.0 small.spvasm -o small.spv; \"$1\" small.spv";
    expect(0, shell(dir.path(), check).arg(project("examples/old-image-select-invalid/interesting.sh")));
}

#[needs::file("/usr/include/CL/cl.h")]
#[needs::executable("ocloc-old")]
#[test]
fn a_capture_gets_past_the_cache_and_keeps_the_settings() {
    let cases = crate::support::cases::Cases::new(&[("k.spv", "k", 1)]);
    let dir = cases.dir();
    let text = fs::read_to_string(dir.join("source")).unwrap().replace("OpConstant", "OpSpecConstant");
    fs::write(dir.join("source"), text.replace("%void =", "OpDecorate %one SpecId 7\n%void =")).unwrap();
    application(dir, "-cl-mad-enable", &[Path::new("k.spv")]);
    expect(0, &mut shell(dir, "spirv-as --target-env spv1.1 source -o k.spv; mkdir cl_cache; SPEC_7=42 ./app"));

    let capture = ["capture", "--json", "-o", "my dump", "--", "./app"];
    let listed = expect(0, shrink(dir).args(capture).env("SPEC_7", "42")).json();
    assert_eq!((&listed["application"]["status"], &listed["modules"][0]["kernels"][0]), (&0.into(), &"k".into()));
    let checked = expect(1, shrink(dir).arg("my dump")).stderr;
    for flag in ["--oracle=ocloc", "--device=dg2", "--options=-cl-mad-enable", "--spec-constant=7=42"] {
        assert!(checked.contains(flag), "{flag} in {checked}");
    }
    assert!(expect(2, shrink(dir).args(capture)).stderr.contains("is not empty"));
}

#[test]
fn an_application_that_compiles_nothing_is_told_apart() {
    let dir = tempfile::tempdir().unwrap();
    let ran = expect(1, shrink(dir.path()).args(["capture", "-o", "dump", "--timeout", "1", "--", "sleep", "100"]));
    assert!(ran.stderr.contains("ran out of time") && ran.stderr.contains("gave IGC no SPIR-V"));
}

#[needs::executable("ocloc-new")]
#[test]
fn the_given_cache_defaults_win_over_those_of_ocloc() {
    let dir = tempfile::tempdir().unwrap();
    let mut check = shrink(dir.path());
    check.arg("check").arg(project("tests/kernels/clean/histogram/input.spv")).arg("--ocloc").arg(tool("ocloc-new"));
    check.args(["--oracle=ocloc", "--internal-options=-cl-store-cache-default=2", "--tries=1"]);
    check.args(["--env=IGC_ShaderDumpEnable=1"]);
    expect(1, check.arg(format!("--env=IGC_DumpToCustomDir={}/dump", dir.path().display())));
    expect(0, &mut shell(dir.path(), "grep -q 'StoreCacheDefault\", i32 2' dump/*_optimized.ll"));
}

mod igc_2_40_14 {
    use super::*;

    #[needs::file("/usr/include/CL/cl.h")]
    #[needs::executable("ocloc-2.40.14", "ocloc-old")]
    #[test]
    fn a_crash_in_the_opencl_driver_shows_again_from_its_dump() {
        let dir = tempfile::tempdir().unwrap();
        let module = project("examples/old-image-select-invalid/input.spv");
        let compile = "IGC_ShaderDumpEnable=1 IGC_DumpToCustomDir=$PWD/$1 ocloc-new compile -file \"$2\" -spirv_input \
                   -device dg2 -stateful_address_mode $1";
        // This is how that driver compiles for Arc, and ocloc's default is the other way.
        assert!(!shell(dir.path(), compile).arg("bindful").arg(&module).output().unwrap().status.success());
        expect(0, shell(dir.path(), compile).arg("bindless").arg(&module));
        let check = |status, dump: &str, ocloc: &str| {
            expect(status, shrink(dir.path()).args(["check", dump, "--tries=1", "--ocloc"]).arg(tool(ocloc))).stderr
        };
        assert!(!check(0, "bindful", "ocloc-new").contains("finished binary"));
        check(1, "bindless", "ocloc-new");
        // The older ocloc lacks the flag, and has a crash that the compiler of the second dump did not.
        check(0, "bindful", "ocloc");
        assert!(check(0, "bindless", "ocloc").contains("give --ocloc"));
    }
}
