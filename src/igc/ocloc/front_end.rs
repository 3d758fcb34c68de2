//! OpenCL C to SPIR-V, through the front end that ocloc has.

use std::fs;

use anyhow::{Context, Result, ensure};

use super::flags;
use crate::process::{self, Command};
use crate::run::{CACHES_OFF, Settings};
use crate::spirv::{Module, Op, Operand};

/// For source that was not built for an Intel GPU. The first has doubles, without which their literals become floats,
/// and the second has images.
const DEVICES: [&str; 2] = ["pvc", "dg2"];

/// Takes the ocloc, the device and the options from `settings`.
pub fn translate(source: &str, settings: &Settings) -> Result<Module> {
    let on = |device: &str| translate_for_device(source, &Settings { device: Some(device.into()), ..settings.clone() });
    match &settings.device {
        Some(device) => on(device),
        None => on(DEVICES[0]).or_else(|_| on(DEVICES[1])),
    }
}

fn translate_for_device(source: &str, settings: &Settings) -> Result<Module> {
    let program = process::find_program(flags::program(settings)).context(
        "OpenCL C needs ocloc to become SPIR-V; install intel-opencl-icd or intel-ocloc, or give --ocloc PATH",
    )?;
    let folder = process::scratch()?;
    fs::write(folder.path().join("source.cl"), source)?;

    let mut command = Command::new(program);
    command.args("compile -file source.cl -spv_only -output module -output_no_suffix".split(' '));
    command.args(flags::build_flags(settings)).current_dir(folder.path()).envs(CACHES_OFF).merge_output();
    let output = command.timeout(Some(std::time::Duration::from_secs(600))).run()?;
    let log = output.text();
    let cause = log.lines().find(|line| line.contains("error")).unwrap_or_default().replace(char::is_control, " ");
    ensure!(output.succeeded(), "ocloc cannot translate its OpenCL C, though a newer --ocloc may: {cause}");
    Ok(without_folder(Module::read(&folder.path().join("module.spv"))?, &folder.path().to_string_lossy()))
}

/// Debug information names the scratch folder, which would make each translation another module.
fn without_folder(module: Module, folder: &str) -> Module {
    let (header, mut instructions) = (module.header, module.into_instructions());
    for text in instructions.iter_mut().filter(|instruction| instruction.op == Op::String) {
        text.operands = Operand::string(&text.string(0).0.replace(folder, ".")).collect();
    }
    Module::new(header, instructions)
}
