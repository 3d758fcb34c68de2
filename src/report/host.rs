//! The standalone OpenCL or Level Zero program that shows a device's failure, and its data.

use std::fs;
use std::path::Path;

use anyhow::Result;
use serde::Serialize;

use super::case::Case;
use super::template;
use crate::drivers::{Constant, constants_of};
use crate::launch::{Allowance, Arg, Bounds, Buffer, Launch, Signature};
use crate::oracle::Config;
use crate::run::Label;
use crate::spirv::Module;
use crate::targets::Host;

#[derive(Serialize)]
struct HostData<'a> {
    host: &'a Host,
    api: String,
    /// For each module.
    constants: Vec<Vec<Constant>>,
    arguments: Vec<Argument>,
    linked: Vec<String>,
    options: &'a str,
    /// The name of the one that showed the failure, and how the user chose it.
    device: &'a str,
    choice: &'a str,
    kernels: Vec<String>,
    kernel: Option<&'a str>,
    dimensions: usize,
    global: [u64; 3],
    local: [u64; 3],
}

#[derive(Serialize)]
struct Argument {
    kind: &'static str,
    size: u64,
    files: Vec<String>,
}

pub fn write(case: &Case, Config { settings, .. }: &Config, host: &Host, draft: &Path) -> Result<()> {
    let mut constants = vec![constants_of(&case.candidate.module, &settings.spec_constants)];
    for linked in &settings.linked {
        constants.push(constants_of(&Module::read(&draft.join(linked))?, &settings.spec_constants));
    }
    let launch = case.candidate.launch.as_ref();
    let allowances =
        if case.expected.is_empty() { Vec::new() } else { case.config.allowances(&case.candidate, &case.expected)? };
    let arguments = launch
        .iter()
        .flat_map(|launch| (0..launch.args.len()).map(|index| argument(case, launch, index, &allowances, draft)));
    let (global, local) = launch.map_or((&[1][..], &[1][..]), |launch| (&launch.global, &launch.local));
    let in_three_dimensions = |range: &[u64]| [0, 1, 2].map(|axis| range.get(axis).copied().unwrap_or(1));
    let device = case.environment.iter().find(|(label, _)| *label == Label::Device).filter(|_| !host.is_replayed);
    let data = HostData {
        host,
        api: host.api.to_string(),
        constants,
        arguments: arguments.collect::<Result<_>>()?,
        linked: settings.linked.iter().map(|path| path.display().to_string()).collect(),
        options: settings.options.as_deref().unwrap_or_default(),
        device: device.map_or("", |(_, name)| name),
        choice: device.and(settings.device.as_deref()).unwrap_or_default(),
        kernels: case.kernels(),
        kernel: launch.map(|launch| &*launch.kernel),
        dimensions: global.len(),
        global: in_three_dimensions(global),
        local: in_three_dimensions(local),
    };
    Ok(fs::write(draft.join("host.c"), template::render("host/main.c", &data)?)?)
}

/// Writes the argument's data files.
fn argument(case: &Case, launch: &Launch, index: usize, allowances: &[Allowance], draft: &Path) -> Result<Argument> {
    let (arg, mut contents) = (&launch.args[index], Vec::new());
    if !matches!(arg, Arg::Local(_)) {
        contents.push(("before.bin", launch.bytes(arg).to_vec()));
    }
    if let Arg::Pointer { allocation } = *arg
        && let Some(allowance) = allowances.get(allocation)
    {
        let expected = &case.expected[allocation];
        let layout = layout(&Signature::of(&case.candidate.module, Some(&launch.kernel))?, index, expected, allowance);
        contents.extend([
            ("expected.bin", expected.bytes.clone()),
            ("layout.txt", layout),
            ("bounds.txt", bounds(allowance)),
        ]);
    }
    let mut files = Vec::new();
    for (suffix, bytes) in contents {
        let name = format!("data/arg{index}.{suffix}");
        fs::create_dir_all(draft.join("data"))?;
        fs::write(draft.join(&name), bytes)?;
        files.push(name);
    }
    Ok(Argument { kind: arg.kind(), size: launch.size(arg), files })
}

/// A mark at the first byte of each value that has to agree, as the host program's `compare` reads them.
fn layout(signature: &Signature, argument: usize, expected: &Buffer, allowance: &Allowance) -> Vec<u8> {
    let mut layout = vec![b'.'; expected.bytes.len()];
    let counts = |byte: &usize| allowance.unspecified.binary_search(byte).is_err();
    for (start, scalar) in signature.scalars(argument, layout.len()) {
        if !(start..start + scalar.size).all(|byte| counts(&byte)) {
            (start..start + scalar.size).filter(counts).for_each(|byte| layout[byte] = b'1');
            continue;
        }
        layout[start] = match (scalar.is_float(), scalar.size) {
            (true, 2) => b'h',
            (true, 4) => b'f',
            (true, _) => b'd',
            (false, size) => b'0' + size as u8,
        };
    }
    layout
}

/// The rest of the allowance, as `compare` reads it.
fn bounds(Allowance { bounds, margin, any_zero, tolerance, doubt, .. }: &Allowance) -> Vec<u8> {
    let line = |(offset, Bounds { low, high, nan, zero }): &(usize, Bounds)| {
        format!("{offset} {low:e} {high:e} {} {}\n", u8::from(*nan), u8::from(*zero))
    };
    format!(
        "{tolerance:e} {doubt:e} {margin:e} {}\n{}",
        u8::from(*any_zero),
        bounds.iter().map(line).collect::<String>()
    )
    .into()
}
