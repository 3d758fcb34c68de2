//! The further runs that show whether the output depends on what a device may choose.

use super::Options;
use super::fault::{Kind, Ran, quote};
use super::lanewise::Lean;
use super::machine::{Choices, Finished, Order, Ordered, Placement, Sequence, Sharing};
use crate::launch::{Allowance, Bounds, Buffer, Layout};
use crate::spirv::Module;

/// With the usual size, those that IGC chooses from.
const OTHER_SUB_GROUPS: [u32; 2] = [8, 32];

/// Further orders of the atomics let one work-item after another come first, within these steps and this number.
const STEPS_FOR_ORDERS: u64 = 1_000_000;
const MAX_LEADERS: u64 = 64;

pub struct Variation {
    pub choices: Choices,
    /// How it differs from the first run, as the end of a sentence.
    pub change: String,
    /// What is wrong if the output changes.
    pub kind: Kind,
}

/// A variation of the `usual` choices for each kind of freedom that the `first` run met.
pub fn needed(
    module: &Module,
    first: &Finished,
    usual: Choices,
    any_sub_group: bool,
    has_matrices: bool,
) -> Vec<Variation> {
    let mut variations = Vec::new();
    let mut add = |kind, choices, change| variations.push(Variation { choices, change, kind });
    if let Some(ordered) = &first.ordered {
        for order in other_orders(ordered, first.execution.steps.total) {
            let stale =
                if order.reads_stale { ", and a load misses a write that nothing orders before it" } else { "" };
            let change = format!(
                "when work-items come to atomics such as {} in another order{stale}",
                quote(module, ordered.site)
            );
            add(Kind::AtomicOrder, Choices { order: Some(order), ..usual }, change);
        }
    }
    if has_matrices {
        let change = "when other work-items hold the elements of a cooperative matrix".into();
        add(Kind::MatrixElements, Choices { sharing: Sharing::InRuns, ..usual }, change);
    }
    if let Some(site) = first.exposed {
        for placement in [Placement::Mirrored, Placement::Low] {
            let change = format!("with memory at other addresses, which {} can see", quote(module, site));
            add(Kind::AddressDependent, Choices { placement, ..usual }, change);
        }
    }
    if any_sub_group {
        for size in OTHER_SUB_GROUPS {
            let first = usual.sub_group_size;
            let change = format!("with sub-groups of {size} and not {first}; set --sub-group-size to the device's");
            add(Kind::SubGroupSize, Choices { sub_group_size: size, ..usual }, change);
        }
    }
    if let Some(site) = first.imprecise {
        for lean in [Lean::Outward, Lean::Inward, Lean::Mixed] {
            let example = quote(module, site);
            let change = format!("when results such as that of {example} are as far off as a device may have them");
            add(Kind::Imprecise, Choices { lean, ..usual }, change);
        }
    }
    variations
}

/// For a launch that takes about `steps`.
fn other_orders(ordered: &Ordered, steps: u64) -> impl Iterator<Item = Order> {
    let mut leaders = ordered.contenders.clone();
    fastrand::Rng::with_seed(0).shuffle(&mut leaders);
    leaders.truncate((STEPS_FOR_ORDERS / steps.max(1)).min(MAX_LEADERS) as usize);
    let plain = |sequence| Order { sequence, ..Order::FORWARD };
    let always = [
        plain(Sequence::Backward),
        Order { interleaves: true, ..Order::FORWARD },
        Order { interleaves: true, ..plain(Sequence::Shuffled(1)) },
        Order { reads_stale: true, ..plain(Sequence::Shuffled(2)) },
    ];
    always.into_iter().chain(leaders.into_iter().map(move |leader| plain(Sequence::From(leader))))
}

impl Variation {
    /// Requires `again` to agree with `output`. What is unspecified or within bounds in either becomes so in `output`.
    pub fn compare(&self, layout: &Layout, options: &Options, output: &mut Buffer, again: Buffer) -> Ran {
        output.unspecified.extend(again.unspecified);
        output.unspecified.sort_unstable();
        output.unspecified.dedup();
        // A float sum over sub-groups of another size may differ in its last bits, and still be the same sum.
        let mut allowance = Allowance {
            unspecified: output.unspecified.clone(),
            floats: output.floats.clone(),
            ..Allowance::default()
        };
        let is_bounded = |(_, bounds): &&(usize, Bounds)| !bounds.are_endless();
        allowance.bounds = output.bounds.iter().filter(is_bounded).copied().collect();
        if matches!(self.kind, Kind::Imprecise | Kind::AtomicOrder) {
            allowance.tolerance = options.tolerance.unwrap_or(0.0);
            allowance.any_zero = options.floats.ignore_zero_signs();
        }
        if let Some(place) = first_change(layout, output, &again.bytes, &allowance) {
            return Err(self.kind.because(format!("{place} changes {}", self.change)));
        }
        output.is_estimated |= again.is_estimated;
        output.floats.extend(again.floats);
        output.floats.sort_by_key(|&(offset, _)| offset);
        output.floats.dedup_by(|(offset, _), (before, scalar)| *offset < *before + scalar.size);
        output.bounds.extend(again.bounds);
        output.bounds.sort_by_key(|&(offset, _)| offset);
        output.bounds.dedup_by(|(offset, bounds), (kept_offset, kept)| {
            *kept = if offset == kept_offset { kept.join(*bounds) } else { *kept };
            offset == kept_offset
        });
        Ok(())
    }
}

/// Names the first place where `again` does not agree with `output`.
fn first_change(layout: &Layout, output: &Buffer, again: &[u8], allowance: &Allowance) -> Option<String> {
    let Buffer { bytes, unspecified, .. } = output;
    let offset = (0..bytes.len()).find(|at| bytes[*at] != again[*at] && unspecified.binary_search(at).is_err())?;
    if allowance.tolerance > 0.0 || allowance.any_zero || !allowance.bounds.is_empty() {
        return Some(format!("the value at {}", layout.first_difference(bytes, again, allowance)?.place));
    }
    Some(format!("byte {offset} of {}", layout.name))
}
