//! The standalone OpenCL or Level Zero program that shows a device's failure, and its data.

use std::fs;
use std::path::Path;

use anyhow::Result;
use minijinja::{Value, context};

use super::{Case, template};
use crate::launch::{Allowance, Arg, Bounds, Signature};
use crate::oracle::Spec;
use crate::spirv::Module;
use crate::targets::Buffer;

pub struct Api {
    name: &'static str,
    /// Its part of the program.
    template: &'static str,
    pub linker_flag: &'static str,
}

impl Api {
    pub fn of(spec: &Spec) -> Self {
        match spec.oracle.as_deref() {
            Some("level-zero") => Self { name: "Level Zero", template: "level_zero.c", linker_flag: "-lze_loader" },
            _ => Self { name: "OpenCL", template: "opencl.c", linker_flag: "-lOpenCL" },
        }
    }
}

pub fn write(case: &Case, spec: &Spec, draft: &Path) -> Result<()> {
    let (api, launch) = (Api::of(spec), case.candidate.launch.as_ref());
    let mut constants = constants_of(0, &case.candidate.module, spec);
    for (index, linked) in (1..).zip(&spec.link) {
        constants.extend(constants_of(index, &Module::from_bytes(&fs::read(draft.join(linked))?)?, spec));
    }
    let args = launch.iter().flat_map(|launch| &launch.args).enumerate();
    let allowances =
        if case.expected.is_empty() { Vec::new() } else { case.spec.allowances(&case.candidate, &case.expected)? };
    let arguments =
        args.map(|(index, arg)| argument(case, index, arg, &allowances, draft)).collect::<Result<Vec<_>>>()?;
    let (global, local) = launch.map_or((&[1][..], &[1][..]), |launch| (&launch.global, &launch.local));
    let in_three_dimensions = |range: &[u64]| range.iter().copied().chain([1; 3]).take(3).collect::<Vec<_>>();
    let device = case.environment.iter().find(|(label, _)| label == "device").filter(|_| !case.is_replayed());
    let context = context! {
        api => api.name,
        driver => api.template,
        library => api.linker_flag,
        constants,
        arguments,
        linked => spec.link.iter().map(|path| path.display().to_string()).collect::<Vec<_>>(),
        options => spec.options.clone().unwrap_or_default(),
        device => device.map(|(_, name)| name.clone()).unwrap_or_default(),
        choice => spec.device.clone().filter(|_| device.is_some()).unwrap_or_default(),
        kernels => case.kernels(),
        kernel => launch.map(|launch| launch.kernel.clone()),
        dimensions => global.len(),
        global => in_three_dimensions(global),
        local => in_three_dimensions(local),
    };
    Ok(fs::write(draft.join("host.c"), template::render("host.c", context)?)?)
}

/// The given spec constants that the module of this index has.
fn constants_of(index: usize, module: &Module, spec: &Spec) -> Vec<Value> {
    let entries = module.given_constants(&spec.spec_constant).into_iter().filter_map(|given| {
        let size = module.layout(module[given.position].result_type)?.size.min(8);
        Some(context! { module => index, size, id => given.spec_id, bits => given.bits })
    });
    entries.collect()
}

/// Writes the argument's data files, and returns its entry in the program's table.
fn argument(case: &Case, index: usize, arg: &Arg, allowances: &[Allowance], draft: &Path) -> Result<Value> {
    let mut contents = Vec::new();
    if !matches!(arg, Arg::Local(_)) {
        contents.push(("before.bin", arg.bytes().to_vec()));
    }
    if let Some((expected, allowance)) = case.expected.iter().zip(allowances).find(|(it, _)| it.argument == index) {
        let kernel = case.candidate.launch.as_ref().map(|launch| launch.kernel.as_str());
        let layout = layout(&Signature::of(&case.candidate.module, kernel)?, expected, allowance);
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
    let kind = match arg {
        Arg::Buffer(_) => "BUFFER",
        Arg::Local(_) => "LOCAL",
        Arg::Value(_) => "VALUE",
    };
    Ok(context! { kind, size => arg.size(), files })
}

/// A mark at the first byte of each value that has to agree, as the host program's `compare` reads them.
fn layout(signature: &Signature, expected: &Buffer, allowance: &Allowance) -> Vec<u8> {
    let mut layout = vec![b'.'; expected.bytes.len()];
    let counts = |byte: &usize| allowance.unspecified.binary_search(byte).is_err();
    for (start, scalar) in signature.scalars(expected.argument, layout.len()) {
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
