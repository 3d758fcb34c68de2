//! Compiles the library that `capture` puts into an application, for the binary to embed.

use std::env;
use std::path::Path;
use std::process::Command;

const SOURCES: &str = "src/recorder/library";

fn main() {
    println!("cargo::rerun-if-changed={SOURCES}");
    let variable = |name| env::var_os(name).expect("cargo sets it");
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.arg(Path::new(SOURCES).join("lib.rs")).arg("--target").arg(variable("TARGET"));
    rustc.args(["--edition=2024", "--crate-type=cdylib", "--crate-name=recorder", "--cap-lints=allow"]);
    rustc.args(["-Copt-level=1", "-Cpanic=abort", "-Cstrip=symbols"]);
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.arg("-o").arg(Path::new(&variable("OUT_DIR")).join("librecorder.so"));
    assert!(rustc.status().expect("cannot run rustc").success(), "cannot compile {SOURCES}");
}
