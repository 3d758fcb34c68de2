//! One enqueue that the OpenCL Intercept Layer's `CaptureReplay` recorded, as a module and a launch.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;
use rspirv::spirv::Decoration;

use super::untrusted::Screen;
use super::{Input, device_binary, read_inside, read_optional_text};
use crate::launch::{
    Addressing, Allocation, Arg, Channel, Data, Filter, Image, Kind, Launch, Order, Pointer, Sampler, Signature,
};
use crate::spirv::Module;
use crate::targets::OPENCL;

/// Smaller numbers are too common as data to be taken for addresses.
const LOWEST_ADDRESS: u64 = 1 << 32;

/// The capture that `file` marks, if it is a capture's list of work sizes.
pub fn folder_of(file: &Path) -> Option<&Path> {
    file.parent().filter(|_| file.ends_with("worksizes.txt"))
}

/// Whether this is a capture's module or one of its buffers.
pub fn is_loaded(file: &Path) -> bool {
    let in_capture = |folder: Option<&Path>| folder.is_some_and(|folder| folder.join("worksizes.txt").is_file());
    let buffers = file.parent().filter(|folder| folder.ends_with("Pre"));
    file.ends_with("kernel.spv") && in_capture(file.parent()) || in_capture(buffers.and_then(Path::parent))
}

/// A launch that cannot be used is a note, since the module may fail to build anyway.
pub fn load(label: String, folder: &Path) -> Result<Input> {
    let mut input = Input::new(label, module(folder)?);
    input.hints.oracle = Some(OPENCL);
    let options = read_optional_text(&folder.join("buildOptions.txt"))?.unwrap_or_default();
    let options = options.lines().map(trim).filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" ");
    let mut screen = Screen::default();
    input.hints.options = Some(screen.options(&options)).filter(|options| !options.is_empty());
    input.notes.extend(screen.note("the capture's build options"));
    let module = &input.module;
    if module.globals().iter().any(|global| module.decoration(global.result, Decoration::SpecId).is_some()) {
        let advice = "give the application's values with --spec-constant";
        input.notes.push(format!("a capture does not record spec constants, so they have their defaults; {advice}"));
    }
    match launch(folder, &input.module, &mut input.notes) {
        Ok(launch) => input.hints.launch = Some(launch),
        Err(error) => input.notes.push(format!("the capture's launch is left out, so it is only built: {error:#}")),
    }
    Ok(input)
}

fn trim(text: &str) -> &str {
    text.trim_matches(|character: char| character.is_whitespace() || character == '\0')
}

/// A program built from source has no `kernel.spv`, but Intel's driver keeps the SPIR-V in its device binary.
fn module(folder: &Path) -> Result<Module> {
    let [spirv, binary, source] = ["kernel.spv", "DeviceBinary0.bin", "kernel.cl"].map(|name| folder.join(name));
    if spirv.exists() {
        return Module::from_bytes(&read_inside(&spirv, folder).context("kernel.spv")?);
    }
    if let Some(module) = read_inside(&binary, folder).ok().as_deref().and_then(device_binary::embedded_module) {
        return Ok(module);
    }
    ensure!(!source.exists(), "the capture has only kernel.cl and no SPIR-V; give that file itself");
    bail!("the capture has no kernel.spv; ask for the whole Enqueue folder")
}

fn text(folder: &Path, name: &str) -> Result<String> {
    read_optional_text(&folder.join(name))?.with_context(|| format!("{name} is missing"))
}

fn numbers(line: &str) -> Result<Vec<u64>> {
    line.split_whitespace().map(|word| word.parse().with_context(|| format!("{word:?} is not a size"))).collect()
}

fn number(folder: &Path, name: &str) -> Result<u64> {
    trim(&text(folder, name)?).parse().with_context(|| format!("{name} does not hold one number"))
}

fn launch(folder: &Path, module: &Module, notes: &mut Vec<String>) -> Result<Launch> {
    let kernel = trim(&text(folder, "kernelName.txt")?).to_owned();
    let sizes = text(folder, "worksizes.txt")?;
    let mut rows = sizes.lines().filter(|line| !line.trim().is_empty()).map(numbers);
    let mut row = || rows.next().unwrap_or(Ok(Vec::new())).context("worksizes.txt");
    let (global, mut local, offset) = (row()?, row()?, row()?);
    if local.iter().all(|&size| size == 0) {
        local.clear();
    }
    let mut launch = Launch::new(&kernel, &global, &local);
    if offset.iter().any(|&start| start != 0) {
        launch.offset = offset;
    }
    let (signature, files) = (Signature::of(module, Some(&kernel))?, memory_files(folder));
    let (mut allocations, mut shared) = (BTreeMap::new(), Vec::new());
    for (index, parameter) in signature.parameters.iter().enumerate() {
        let (label, name) = (signature.label(index), format!("Argument{index}.bin"));
        let value = || read_inside(&folder.join(&name), folder).with_context(|| name.clone());
        let arg = match (&parameter.kind, files.get(&index)) {
            (Kind::Buffer | Kind::Image, Some((path, number))) => {
                if !allocations.contains_key(number) {
                    let data = read_inside(path, folder).with_context(|| path.display().to_string())?.into();
                    let image = (parameter.kind == Kind::Image).then(|| image(folder, index)).transpose()?;
                    allocations.insert(number, launch.allocate(Allocation { data, image }).allocation);
                }
                let allocation = allocations[number];
                // The argument's file has a handle or, for shared memory, the address of the allocation's start.
                shared.extend(
                    value().ok().and_then(|bytes| Some((u64::from_le_bytes(bytes.try_into().ok()?), allocation))),
                );
                match parameter.kind {
                    Kind::Image => Arg::Image { allocation },
                    _ => Arg::Pointer(Pointer { allocation, offset: start_in_allocation(folder, index)? }),
                }
            }
            (Kind::Buffer, None) if !value().is_ok_and(|handle| handle.iter().any(|&byte| byte != 0)) => Arg::Null,
            (Kind::Buffer | Kind::Image, None) => bail!("Pre/ does not hold the contents of {label}"),
            (Kind::Local, _) => Arg::Local(number(folder, &format!("Local{index}.txt"))?),
            (Kind::Value, _) => Arg::value(value()?),
            (Kind::Sampler, _) => Arg::Sampler(sampler(&text(folder, &format!("Sampler{index}.txt"))?)),
            (Kind::Unsupported(what), _) => bail!("{label} is {what}, which a launch cannot supply"),
        };
        launch.args.push(arg);
    }
    let launch = with_pointers(launch, &shared).fit(module)?;
    if let Some((argument, at)) = launch.unplaced_address(module) {
        notes.push(format!("byte {at} of {} points to memory that the capture does not hold; if the kernel uses it, record the application with `spirv-shrink capture`", signature.label(argument)));
    }
    Ok(launch)
}

/// By argument: the file with its contents before the enqueue, and the number of its allocation.
fn memory_files(folder: &Path) -> BTreeMap<usize, (PathBuf, String)> {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^Enqueue_.*_Arg_([0-9]+)_(?:Buffer|Image)_([0-9]+)(?:\.bin|_[0-9x]+_[0-9]+bpp\.raw)$").unwrap()
    });
    let describe = |entry: fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        let (_, [index, allocation]) = NAME.captures(&name)?.extract();
        Some((index.parse().ok()?, (entry.path(), allocation.to_owned())))
    };
    fs::read_dir(folder.join("Pre")).into_iter().flatten().flatten().filter_map(describe).collect()
}

/// The file holds the whole allocation, and a shared pointer may point into its middle.
fn start_in_allocation(folder: &Path, index: usize) -> Result<u64> {
    let name = format!("SVM_Arg_Offset_{index}.txt");
    if folder.join(&name).exists() { number(folder, &name) } else { Ok(0) }
}

fn image(folder: &Path, index: usize) -> Result<Image> {
    const IMAGE_2D: u32 = 0x10f1;
    let name = format!("Image_MetaData_{index}.txt");
    let fields: Vec<u32> = numbers(&text(folder, &name)?)?.into_iter().map(u32::try_from).collect::<Result<_, _>>()?;
    let [width, height, _, _, _, _, channel, order, ref kind @ ..] = fields[..] else { bail!("{name} is cut short") };
    ensure!(kind.iter().all(|&kind| kind == IMAGE_2D), "{name} is not of a 2D image");
    let format = Order::from_opencl(order).zip(Channel::from_opencl(channel));
    let (order, channel) = format.with_context(|| format!("{name} has a format that a launch cannot hold"))?;
    Ok(Image { width, height, order, channel })
}

/// From OpenCL's names for its properties. Those that are left out have OpenCL's defaults.
fn sampler(properties: &str) -> Sampler {
    let has = |name| properties.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name);
    let modes = [
        ("CL_ADDRESS_NONE", Addressing::None),
        ("CL_ADDRESS_CLAMP_TO_EDGE", Addressing::ClampToEdge),
        ("CL_ADDRESS_REPEAT", Addressing::Repeat),
        ("CL_ADDRESS_MIRRORED_REPEAT", Addressing::MirroredRepeat),
    ];
    Sampler {
        normalized: !has("CL_FALSE"),
        addressing: modes.into_iter().find(|(name, _)| has(name)).map_or(Addressing::Clamp, |(_, mode)| mode),
        filter: if has("CL_FILTER_LINEAR") { Filter::Linear } else { Filter::Nearest },
    }
}

/// Makes a pointer of each aligned word that lies in one of the `shared` allocations, which come with their addresses.
fn with_pointers(mut launch: Launch, shared: &[(u64, usize)]) -> Launch {
    let sizes: Vec<_> = launch.allocations.iter().map(|it| it.image.is_none().then_some(it.size() as u64)).collect();
    let pointer = |address: u64| {
        shared.iter().filter(|(base, _)| *base >= LOWEST_ADDRESS).find_map(|&(base, allocation)| {
            let offset = address.checked_sub(base).filter(|&offset| Some(offset) <= sizes[allocation])?;
            Some(Pointer { allocation, offset })
        })
    };
    let values = launch.args.iter_mut().filter_map(|arg| if let Arg::Value(data) = arg { Some(data) } else { None });
    let buffers = launch.allocations.iter_mut().filter(|it| it.image.is_none()).map(|it| &mut it.data);
    values.chain(buffers).for_each(|data| *data = Data::with_pointers(data.bytes.to_vec(), pointer));
    launch
}
