//! What a zebin's `.ze_info` section says about how to start a kernel.

use yaml_rust2::Yaml;

use crate::launch::{Addressing, Filter, Sampler};

/// More than any payload or per-thread buffer has, and small enough that sums and products of sizes cannot overflow.
const LARGEST_NUMBER: i64 = 1 << 28;

/// The driver rounds scratch memory up to a power of two of at least this, and IGC's code uses the extra.
const LEAST_SCRATCH: usize = 1024;

pub struct Kernel {
    /// The work-items of a thread.
    pub simd: usize,
    pub registers: usize,
    pub local_memory: usize,
    /// Whether the offsets of local arguments count the kernel's own local memory.
    pub locals_follow_own: bool,
    /// How many bytes of the payload arrive in a register.
    pub inline_bytes: usize,
    pub has_stack_calls: bool,
    /// The axes, from the one along which local ids change fastest.
    pub walk_order: [usize; 3],
    pub required_group: Option<[usize; 3]>,
    pub arguments: Vec<Argument>,
    pub per_thread_arguments: Vec<Argument>,
    /// Each binding table index, with the kernel's argument that it stands for.
    pub binding_table: Vec<(usize, usize)>,
    /// The samplers that the code holds as constants, with their indices.
    pub samplers: Vec<(usize, Sampler)>,
    /// Bytes for each thread.
    pub private_memory: usize,
    /// The same, in each slot.
    pub scratch: [usize; 2],
}

pub struct Argument {
    pub kind: String,
    pub offset: usize,
    pub size: usize,
    pub index: Option<usize>,
    pub address_mode: String,
    pub address_space: String,
    /// Where this part of a by-value struct starts.
    pub source_offset: usize,
    pub local_alignment: usize,
    pub binding: Option<usize>,
    pub sampler_index: Option<usize>,
}

fn number(node: &Yaml) -> Option<usize> {
    node.as_i64().filter(|number| (0..LARGEST_NUMBER).contains(number)).map(|number| number as usize)
}

fn list(node: &Yaml) -> &[Yaml] {
    node.as_vec().map_or(&[], Vec::as_slice)
}

fn triple(node: &Yaml) -> Option<[usize; 3]> {
    list(node).iter().map(number).collect::<Option<Vec<_>>>()?.try_into().ok()
}

fn sampler(node: &Yaml) -> Option<(usize, Sampler)> {
    let addressing = match node["addrmode"].as_str()? {
        "none" => Addressing::None,
        "clamp_border" => Addressing::Clamp,
        "clamp_edge" => Addressing::ClampToEdge,
        "repeat" => Addressing::Repeat,
        "mirror" => Addressing::MirroredRepeat,
        _ => return None,
    };
    let filter = if node["filtermode"].as_str()? == "nearest" { Filter::Nearest } else { Filter::Linear };
    Some((
        number(&node["sampler_index"])?,
        Sampler { normalized: node["normalized"] == Yaml::Boolean(true), addressing, filter },
    ))
}

/// YAML reads a name such as `true` or `1e3` as something else, which then has no name here.
pub fn kernels(info: &Yaml) -> impl Iterator<Item = (&str, &Yaml)> {
    list(&info["kernels"]).iter().filter_map(|kernel| Some((kernel["name"].as_str()?, kernel)))
}

impl Kernel {
    pub fn read(kernel: &Yaml) -> Option<Self> {
        let environment = &kernel["execution_env"];
        let or_zero = |key: &str| if environment[key].is_badvalue() { Some(0) } else { number(&environment[key]) };
        let arguments = |key: &str| list(&kernel[key]).iter().map(Argument::read).collect::<Option<Vec<_>>>();
        let binding = |entry: &Yaml| number(&entry["bti_value"]).zip(number(&entry["arg_index"]));
        let simd = number(&environment["simd_size"]).filter(|simd| [1, 8, 16, 32].contains(simd))?;
        let (mut private_memory, mut scratch) = (0, [0; 2]);
        for buffer in list(&kernel["per_thread_memory_buffers"]) {
            let size = number(&buffer["size"])?;
            match buffer["type"].as_str()? {
                "global" => {
                    private_memory = size * if buffer["is_simt_thread"] == Yaml::Boolean(true) { simd } else { 1 }
                }
                "scratch" => {
                    *scratch.get_mut(number(&buffer["slot"]).unwrap_or(0))? =
                        size.next_power_of_two().max(LEAST_SCRATCH)
                }
                _ => return None,
            }
        }
        let is_order = |axes: &[usize; 3]| (0..3).all(|axis| axes.contains(&axis));
        Some(Self {
            simd,
            registers: number(&environment["grf_count"])?,
            local_memory: or_zero("slm_size")?,
            locals_follow_own: or_zero("slm_alloc_mode")? == 1,
            inline_bytes: or_zero("inline_data_payload_size")?,
            has_stack_calls: environment["has_stack_calls"] == Yaml::Boolean(true),
            walk_order: triple(&environment["work_group_walk_order_dimensions"]).filter(is_order).unwrap_or([0, 1, 2]),
            required_group: triple(&environment["required_work_group_size"]).filter(|size| !size.contains(&0)),
            arguments: arguments("payload_arguments")?,
            per_thread_arguments: arguments("per_thread_payload_arguments")?,
            binding_table: list(&kernel["binding_table_indices"]).iter().map(binding).collect::<Option<_>>()?,
            samplers: list(&kernel["inline_samplers"]).iter().map(sampler).collect::<Option<_>>()?,
            private_memory,
            scratch,
        })
    }
}

impl Argument {
    fn read(argument: &Yaml) -> Option<Self> {
        let text = |key: &str| argument[key].as_str().unwrap_or_default().to_owned();
        Some(Self {
            kind: text("arg_type"),
            offset: number(&argument["offset"])?,
            size: number(&argument["size"])?,
            index: number(&argument["arg_index"]),
            address_mode: text("addrmode"),
            address_space: text("addrspace"),
            source_offset: number(&argument["source_offset"]).unwrap_or(0),
            local_alignment: number(&argument["slm_alignment"]).unwrap_or(0).max(1),
            binding: number(&argument["bti_value"]),
            sampler_index: number(&argument["sampler_index"]),
        })
    }
}
