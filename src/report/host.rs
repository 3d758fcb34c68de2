//! The standalone OpenCL or Level Zero program that shows a device's failure, and its data.

use std::fs;
use std::path::Path;

use anyhow::Result;
use minijinja::{Value, context};

use super::case::given_constants;
use super::{Case, template};
use crate::launch::{Arg, Signature};
use crate::oracle::Spec;
use crate::spirv::Module;

/// The API's name, its part of the program, and its linker flag.
pub fn api(spec: &Spec) -> (&'static str, &'static str, &'static str) {
    match spec.oracle.as_deref() {
        Some("level-zero") => ("Level Zero", "level_zero.c", "-lze_loader"),
        _ => ("OpenCL", "opencl.c", "-lOpenCL"),
    }
}

pub fn write(case: &Case, spec: &Spec, draft: &Path) -> Result<()> {
    let ((api, driver, library), launch) = (api(spec), case.candidate.launch.as_ref());
    let mut constants = constants(0, &case.candidate.module, spec);
    for (index, linked) in spec.link.iter().enumerate() {
        constants.extend(self::constants(index + 1, &Module::from_bytes(&fs::read(draft.join(linked))?)?, spec));
    }
    let args = launch.iter().flat_map(|launch| &launch.args).enumerate();
    let arguments = args.map(|(index, arg)| argument(case, index, arg, draft)).collect::<Result<Vec<_>>>()?;
    let range = |extents: Option<&Vec<u64>>| {
        (0..3).map(|at| extents.and_then(|all| all.get(at)).map_or(1, |&n| n)).collect::<Vec<_>>()
    };
    let device = case.environment.iter().find(|(label, _)| label == "device").filter(|_| !case.is_replayed());
    let context = context! {
        api, driver, library, constants, arguments,
        linked => spec.link.iter().map(|path| path.display().to_string()).collect::<Vec<_>>(),
        options => spec.options.clone().unwrap_or_default(),
        device => device.map(|(_, name)| name.clone()).unwrap_or_default(),
        kernels => case.kernels(),
        kernel => launch.map(|launch| launch.kernel.clone()),
        dimensions => launch.map_or(1, |launch| launch.global.len()),
        global => range(launch.map(|launch| &launch.global)),
        local => range(launch.map(|launch| &launch.local)),
        tolerance => format!("{:e}", spec.tolerance()),
    };
    Ok(fs::write(draft.join("host.c"), template::render("host.c", context)?)?)
}

/// The given spec constants that this module has.
fn constants(index: usize, module: &Module, spec: &Spec) -> Vec<Value> {
    let given = given_constants(module, spec).into_iter().filter_map(|(position, id, bits)| {
        Some(context! { module => index, size => module.layout(module[position].result_type)?.size.min(8), id, bits })
    });
    given.collect()
}

fn argument(case: &Case, index: usize, arg: &Arg, draft: &Path) -> Result<Value> {
    let mut contents = Vec::new();
    if !matches!(arg, Arg::Local(_)) {
        contents.push(("before.bin", arg.bytes().to_vec()));
    }
    if let Some(expected) = case.expected.iter().find(|buffer| buffer.argument == index) {
        let kernel = case.candidate.launch.as_ref().map(|launch| launch.kernel.as_str());
        let mut layout = layout(&Signature::of(&case.candidate.module, kernel)?, index, expected.bytes.len());
        for &offset in &expected.unspecified {
            let start = layout[..=offset]
                .iter()
                .rposition(|&mark| mark != b'.')
                .filter(|start| offset - start < width(layout[*start]));
            start.into_iter().for_each(|start| layout[start] = b'.');
        }
        contents.extend([("expected.bin", expected.bytes.clone()), ("layout.txt", layout)]);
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

/// A mark at the first byte of each value, as the host program's `compare` reads them.
fn layout(signature: &Signature, argument: usize, length: usize) -> Vec<u8> {
    let (shape, mut layout) = (&signature.parameters[argument].shape, vec![b'.'; length]);
    for element in (0..length).step_by(shape.size) {
        for field in shape.fields.iter().filter(|field| element + field.offset + field.scalar.size <= length) {
            layout[element + field.offset] = match (field.scalar.is_float(), field.scalar.size) {
                (true, 2) => b'h',
                (true, 4) => b'f',
                (true, _) => b'd',
                (false, size) => b'0' + size.min(8) as u8,
            };
        }
    }
    layout
}

fn width(mark: u8) -> usize {
    match mark {
        b'h' => 2,
        b'f' => 4,
        b'd' => 8,
        digit => usize::from(digit - b'0'),
    }
}
