//! A module that imports its built-in functions gives what it does once llvm-spirv has made instructions of them.

use std::fs;
use std::path::Path;
use std::process::Command;

use regex::Regex;
use regex::bytes::Regex as BytesRegex;
use tempfile::tempdir;

use crate::support::{expect, programs, shrink};

const LAUNCH: &str = "kernel = 'subject'\nglobal = [32]\nlocal = [16]\n\
    [[arg]]\nkind = 'buffer'\nfile = 'in.bin'\n[[arg]]\nkind = 'buffer'\nbytes = 65536\n";

const SOURCES: [(&str, &str); 4] = [
    ("built_ins", include_str!("../../interpreted/built_ins.cl")),
    ("integers", include_str!("../../interpreted/integers.cl")),
    ("exact_floats", include_str!("../../interpreted/exact_floats.cl")),
    ("groups", include_str!("../../interpreted/groups.cl")),
];

/// Gives each declared function a name that llvm-spirv does not know, and so leaves as an import.
pub fn disguise(ir: &str) -> String {
    let mangled = Regex::new(r"@_Z(\d+)(__spirv_)?").unwrap();
    mangled
        .replace_all(ir, |found: &regex::Captures| {
            format!("@QZ{}{}", &found[1], found.get(2).map_or("", |_| "__SPIRV_"))
        })
        .into()
}

/// Gives the imports their names back.
pub fn reveal(module: &[u8]) -> Vec<u8> {
    let replace = |bytes: &[u8], pattern, by: &str| {
        BytesRegex::new(pattern).unwrap().replace_all(bytes, by.as_bytes()).into_owned()
    };
    let revealed = replace(&replace(module, r"QZ(\d+[a-zA-Z_])", "_Z$1"), "__SPIRV_", "__spirv_");
    assert_ne!(revealed, module);
    revealed
}

fn output(dir: &Path, module: &[u8]) -> String {
    fs::write(dir.join("input.spv"), module).unwrap();
    expect(0, shrink(dir).args(["run", "input.spv", "--launch", "launch.toml", "--hex"])).stdout
}

#[needs::executable("llvm-spirv-15", "llvm-dis-15", "spirv-val")]
#[test]
fn imports_of_opencl_and_of_spirv_names_run_as_the_instructions_do() {
    let (dir, mut random) = (tempdir().unwrap(), fastrand::Rng::with_seed(7));
    let dir = dir.path();
    fs::write(dir.join("launch.toml"), LAUNCH).unwrap();
    fs::write(dir.join("in.bin"), (0..1024).map(|_| random.u8(..)).collect::<Vec<_>>()).unwrap();
    // These would come back twice.
    let decorations = Regex::new(r",? !spirv\.\w*Decorations !\d+").unwrap();
    for (name, source) in SOURCES {
        let expected = output(dir, &programs::compile(source, "-O1").unwrap());
        let to_calls = "-r --spirv-target-env=SPV-IR input.spv -o calls.bc";
        expect(0, Command::new("llvm-spirv-15").current_dir(dir).args(to_calls.split(' ')));
        expect(0, Command::new("llvm-dis-15").current_dir(dir).args(["-opaque-pointers=0", "calls.bc"]));
        let spirv_calls = disguise(&decorations.replace_all(&fs::read_to_string(dir.join("calls.ll")).unwrap(), ""));
        let opencl = programs::compile_edited(source, "-O1", disguise);
        let spirv = programs::compile_edited(source, "-O1", |_| spirv_calls.clone());
        for (names, module) in [("OpenCL", opencl), ("SPIR-V", spirv)] {
            let actual = output(dir, &reveal(&module.unwrap()));
            let [expected, actual] = [&expected, &actual].map(|text| text.lines().last().unwrap().bytes());
            let byte = expected.zip(actual).position(|(left, right)| left != right).map(|digit| digit / 2);
            assert_eq!(byte, None, "{name}, with the names of {names}");
        }
    }
}
