//! A launch made up from a kernel's signature.

use anyhow::{Result, bail, ensure};

use super::check::{check_range, choose_local};
use super::random::Random;
use super::signature::Shape;
use super::{Arg, Kind, Launch, MAX_BYTES, Signature};
use crate::spirv::Module;

/// Room for kernels in which each work-item handles a short run of elements.
const ELEMENTS_PER_ITEM: u64 = 16;
/// Room for any byte as an index.
const LEAST_ELEMENTS: u64 = 256;
/// Past these sizes, memory holds only what is needed for one element for each work-item.
const ROOMY_BUFFER_BYTES: u64 = 4 << 20;
const ROOMY_LOCAL_BYTES: u64 = 4 << 10;

impl Launch {
    /// Seeded arguments under which a typical kernel stays in bounds: every integer is a valid index or count, and
    /// every float is positive and near 1. An empty `local` is chosen here.
    pub fn derive(module: &Module, kernel: Option<&str>, global: &[u64], local: &[u64], seed: u64) -> Result<Self> {
        let signature = Signature::of(module, kernel)?;
        let local = if local.is_empty() { choose_local(&signature, global) } else { local.to_vec() };
        check_range(&signature, global, &local)?;
        let (items, group_items) = (global.iter().product::<u64>(), local.iter().product::<u64>());
        let side = global.iter().copied().filter(|&extent| extent > 1).min().unwrap_or(1);
        let mut random = Random(seed);
        let mut total = 0u64;
        let mut launch = Self::new(&signature.kernel, global, &local);
        for (index, parameter) in signature.parameters.iter().enumerate() {
            let shape = &parameter.shape;
            let element = shape.size as u64;
            let sized =
                |wanted: u64, roomy: u64, least: u64| wanted.min(roomy / element).max(least).saturating_mul(element);
            let size = match &parameter.kind {
                Kind::Buffer => {
                    let wanted = (items * ELEMENTS_PER_ITEM).max(side * side).max(LEAST_ELEMENTS);
                    sized(wanted, ROOMY_BUFFER_BYTES, items)
                }
                Kind::Local => sized(group_items * ELEMENTS_PER_ITEM, ROOMY_LOCAL_BYTES, group_items),
                Kind::Value => element,
                Kind::Unsupported(what) => bail!("{} is {what}, which a launch cannot supply", signature.label(index)),
            };
            total = total.saturating_add(size);
            ensure!(
                total <= MAX_BYTES,
                "{} takes the launch over the limit of {MAX_BYTES} bytes; use a smaller --global",
                signature.label(index)
            );
            launch = match parameter.kind {
                Kind::Buffer => launch.with_buffer(fill(shape, size, &mut random, 0, items - 1)),
                Kind::Local => launch.with(Arg::Local(size)),
                _ if shape.fields.len() == 1 => launch.with(Arg::Value(fill(shape, size, &mut random, side, side))),
                _ => launch.with(Arg::Value(fill(shape, size, &mut random, 1, side))),
            };
        }
        Ok(launch)
    }
}

fn fill(shape: &Shape, size: u64, random: &mut Random, least: u64, greatest: u64) -> Vec<u8> {
    let mut bytes = vec![0; size as usize];
    for field in shape.repeated(bytes.len()).filter(|field| !field.is_pointer) {
        let scalar = field.scalar;
        let bits = if scalar.is_float() {
            // Sixteenths are short to read, and their sums are exact.
            scalar.float_bits(random.integer(4, 64) as f64 / 16.0)
        } else {
            let limit = scalar.range().1;
            random.integer(limit.min(least.into()), limit.min(greatest.into()))
        };
        scalar.store(bits, &mut bytes[field.offset..]);
    }
    bytes
}
