//! The standalone OpenCL or Level Zero program that shows a device's failure, and its data.

use std::fs;
use std::path::Path;

use anyhow::Result;
use serde::Serialize;

use super::case::Case;
use super::template;
use crate::drivers::{Api, Constant, constants_of};
use crate::launch::{Allowance, Arg, Bounds, Buffer, Data, Launch, Layout, Pointer, Sampler, Scalar};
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
    allocations: Vec<Memory>,
    arguments: Vec<Argument>,
    pointers: Vec<Link>,
    needs_addresses: bool,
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
    offset: [u64; 3],
}

#[derive(Default)]
struct Written {
    allocations: Vec<Memory>,
    arguments: Vec<Argument>,
    pointers: Vec<Link>,
}

#[derive(Serialize)]
struct Memory {
    name: String,
    size: usize,
    /// The width and the height, which are 0 for a buffer, and then the API's numbers for the format.
    image: Vec<u32>,
    files: Vec<String>,
}

#[derive(Default, Serialize)]
struct Argument {
    kind: &'static str,
    size: u64,
    file: Option<String>,
    to: Option<Pointer>,
    /// The API's numbers.
    sampler: Option<[u32; 3]>,
}

/// A pointer inside `holder`, which is an element of one of the program's two tables.
#[derive(Serialize)]
struct Link {
    holder: String,
    at: usize,
    to: Pointer,
}

pub fn write(case: &Case, Config { settings, .. }: &Config, host: &Host, draft: &Path) -> Result<()> {
    let mut constants = vec![constants_of(&case.candidate.module, &settings.spec_constants)];
    for linked in &settings.linked {
        constants.push(constants_of(&Module::read(&draft.join(linked))?, &settings.spec_constants));
    }
    let launch = case.candidate.launch.as_ref();
    let written = launch.map(|launch| write_data(case, launch, host.api, draft)).transpose()?.unwrap_or_default();
    let (global, local) = launch.map_or((&[1][..], &[1][..]), |launch| (&launch.global, &launch.local));
    let in_three_dimensions = |range: &[u64]| [0, 1, 2].map(|axis| range.get(axis).copied().unwrap_or(1));
    let device = case.environment.iter().find(|(label, _)| *label == Label::Device).filter(|_| !host.is_replayed);
    let data = HostData {
        host,
        api: host.api.to_string(),
        constants,
        allocations: written.allocations,
        arguments: written.arguments,
        pointers: written.pointers,
        needs_addresses: launch.is_some_and(Launch::needs_addresses),
        linked: settings.linked.iter().map(|path| path.display().to_string()).collect(),
        options: settings.options.as_deref().unwrap_or_default(),
        device: device.map_or("", |(_, name)| name),
        choice: device.and(settings.device.as_deref()).unwrap_or_default(),
        kernels: case.kernels(),
        kernel: launch.map(|launch| &*launch.kernel),
        dimensions: global.len(),
        global: in_three_dimensions(global),
        local: in_three_dimensions(local),
        offset: launch.map_or([0; 3], Launch::origin),
    };
    Ok(fs::write(draft.join("host.c"), template::render("host/main.c", &data)?)?)
}

fn write_data(case: &Case, launch: &Launch, api: Api, draft: &Path) -> Result<Written> {
    let allowances =
        if case.expected.is_empty() { Vec::new() } else { case.config.allowances(&case.candidate, &case.expected)? };
    let write = |stem: &str, suffix: &str, bytes: &[u8]| {
        let name = format!("data/{stem}.{suffix}");
        fs::create_dir_all(draft.join("data"))?;
        fs::write(draft.join(&name), bytes).map(|()| name)
    };
    let links = |holder: String, data: &Data| {
        Vec::from_iter(data.pointers.iter().map(|&(at, to)| Link { holder: holder.clone(), at, to }))
    };
    let (mut written, sole) = (Written::default(), launch.sole_arguments());
    for (index, (allocation, own)) in launch.allocations.iter().zip(launch.layouts(&case.candidate.module)?).enumerate()
    {
        let is_argument = |argument: &usize| !matches!(launch.args[*argument], Arg::Value(_));
        let stem =
            sole[index].filter(is_argument).map_or(format!("memory{index}"), |argument| format!("arg{argument}"));
        let mut files = vec![write(&stem, "before.bin", &allocation.data.bytes)?];
        if let Some(allowance) = allowances.get(index) {
            let expected = &case.expected[index];
            files.push(write(&stem, "expected.bin", &expected.bytes)?);
            files.push(write(&stem, "layout.txt", &layout(&own, expected, allowance))?);
            files.push(write(&stem, "bounds.txt", &bounds(allowance))?);
        }
        let image = allocation.image.map_or(vec![0; 2], |image| {
            let format = match api {
                Api::Opencl => vec![image.order.opencl(), image.channel.opencl()],
                Api::LevelZero => image.level_zero_format().unwrap_or([u32::MAX; 6]).into(),
            };
            [vec![image.width, image.height], format].concat()
        });
        written.allocations.push(Memory { name: own.name, size: allocation.size(), image, files });
        written.pointers.extend(links(format!("allocations[{index}]"), &allocation.data));
    }
    for (index, arg) in launch.args.iter().enumerate() {
        let mut argument = Argument { kind: arg.kind(), ..Argument::default() };
        match *arg {
            Arg::Pointer(pointer) => argument.to = Some(pointer),
            Arg::Image { allocation } => argument.to = Some(Pointer { allocation, offset: 0 }),
            Arg::Null => {}
            Arg::Local(size) => argument.size = size,
            Arg::Value(ref data) => {
                argument.size = data.bytes.len() as u64;
                argument.file = Some(write(&format!("arg{index}"), "before.bin", &data.bytes)?);
                written.pointers.extend(links(format!("arguments[{index}]"), data));
            }
            Arg::Sampler(Sampler { normalized, addressing, filter }) => {
                argument.sampler = Some(match api {
                    Api::Opencl => [normalized.into(), addressing.opencl(), filter.opencl()],
                    Api::LevelZero => [normalized.into(), addressing.level_zero(), filter as u32],
                })
            }
        }
        written.arguments.push(argument);
    }
    Ok(written)
}

/// A mark at the first byte of each value that has to agree, as the host program's `compare` reads them.
fn layout(own: &Layout, expected: &Buffer, allowance: &Allowance) -> Vec<u8> {
    let mut layout = vec![b'.'; expected.bytes.len()];
    let counts = |byte: &usize| allowance.unspecified.binary_search(byte).is_err();
    for (start, scalar) in own.scalars(layout.len(), &allowance.floats) {
        if !(start..start + scalar.size).all(|byte| counts(&byte)) {
            (start..start + scalar.size).filter(counts).for_each(|byte| layout[byte] = b'1');
            continue;
        }
        layout[start] = match (scalar.is_float(), scalar.size) {
            _ if scalar == Scalar::BFLOAT => b'b',
            (true, 2) => b'h',
            (true, 4) => b'f',
            (true, _) => b'd',
            (false, size @ (1 | 2)) if scalar.range().0 < 0 => b'A' - 1 + size as u8,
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
