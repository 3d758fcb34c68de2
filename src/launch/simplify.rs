//! Lighter launches for the search to try. Whether one still fits the kernel is for [`Launch::check`] to say.

use std::sync::Arc;

use super::scalar::Scalar;
use super::{Arg, Launch};

/// Orders launches from light to heavy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Weight {
    work_items: u64,
    group_items: u64,
    dimensions: usize,
    bytes: u64,
    nonzero_bytes: usize,
    counts: u128,
}

/// Changes the launch at a dimension or an argument, or declines.
type Step = fn(&mut Launch, usize) -> Option<()>;

enum Scope {
    Once,
    Dimensions,
    Arguments,
}

/// Boldest first. A step's place here is part of its id.
const STEPS: [(Scope, Step); 14] = [
    (Scope::Once, |launch, _| set_range(launch, vec![1], vec![1])),
    (Scope::Once, |launch, _| set_range(launch, launch.local.clone(), launch.local.clone())),
    (Scope::Once, |launch, _| {
        launch.local.pop().and(launch.global.pop()).filter(|_| !launch.global.is_empty()).map(drop)
    }),
    (Scope::Dimensions, halve_groups),
    (Scope::Dimensions, halve_group_size),
    (Scope::Arguments, |launch, at| truncate(launch, at, |_| 8)),
    (Scope::Arguments, |launch, at| truncate(launch, at, |size| size / 16)),
    (Scope::Arguments, |launch, at| truncate(launch, at, |size| size / 2)),
    (Scope::Arguments, |launch, at| zero(launch, at, 0, 2)),
    (Scope::Arguments, |launch, at| zero(launch, at, 1, 2)),
    (Scope::Arguments, |launch, at| zero(launch, at, 0, 1)),
    (Scope::Arguments, |launch, at| lessen(&mut launch.args[at], |_| 1)),
    (Scope::Arguments, |launch, at| lessen(&mut launch.args[at], |count| count / 2)),
    (Scope::Arguments, |launch, at| lessen(&mut launch.args[at], |count| if count < 16 { count - 1 } else { count })),
];

impl Launch {
    pub fn weight(&self) -> Weight {
        Weight {
            work_items: self.global.iter().product(),
            group_items: self.local.iter().product(),
            dimensions: self.global.len(),
            bytes: self.total_size(),
            nonzero_bytes: self.args.iter().flat_map(|arg| self.bytes(arg)).filter(|&&byte| byte != 0).count(),
            counts: self.args.iter().filter_map(count).map(u128::from).sum(),
        }
    }

    /// Strictly lighter launches, boldest first, each built only when it is asked for. The id names the kind of step
    /// and its dimension or argument, so it means the same for the next launch.
    pub fn simplifications(&self) -> impl Iterator<Item = (u32, Self)> {
        let weight = self.weight();
        let places = |scope: &Scope| match scope {
            Scope::Once => 1,
            Scope::Dimensions => self.global.len(),
            Scope::Arguments => self.args.len(),
        };
        let ids = STEPS.iter().enumerate().flat_map(move |(kind, (scope, _))| {
            (0..places(scope)).map(move |place| (place * STEPS.len() + kind) as u32)
        });
        ids.filter_map(move |id| {
            let mut lighter = self.clone();
            STEPS[id as usize % STEPS.len()].1(&mut lighter, id as usize / STEPS.len())?;
            (lighter.weight() < weight).then_some((id, lighter))
        })
    }
}

fn set_range(launch: &mut Launch, global: Vec<u64>, local: Vec<u64>) -> Option<()> {
    (launch.global, launch.local) = (global, local);
    Some(())
}

fn halve_groups(launch: &mut Launch, dimension: usize) -> Option<()> {
    let local = launch.local[dimension];
    launch.global[dimension] = launch.global[dimension].checked_div(local)?.div_ceil(2) * local;
    Some(())
}

fn halve_group_size(launch: &mut Launch, dimension: usize) -> Option<()> {
    let groups = launch.global[dimension].checked_div(launch.local[dimension])?;
    launch.local[dimension] = launch.local[dimension].div_ceil(2);
    launch.global[dimension] = groups * launch.local[dimension];
    Some(())
}

/// Cuts fall between scalars.
fn whole(size: u64) -> u64 {
    size.next_multiple_of(8)
}

fn truncate(launch: &mut Launch, at: usize, keep: fn(u64) -> u64) -> Option<()> {
    let kept = whole(keep(launch.size(&launch.args[at])).max(1));
    match &mut launch.args[at] {
        Arg::Pointer { allocation } => {
            let bytes = &mut launch.allocations[*allocation];
            *bytes = Arc::new(bytes.get(..kept as usize)?.to_vec());
        }
        Arg::Local(size) => *size = kept,
        Arg::Value(_) => return None,
    }
    Some(())
}

fn zero(launch: &mut Launch, at: usize, from_half: u64, to_half: u64) -> Option<()> {
    let size = launch.size(&launch.args[at]);
    let [from, to] = [from_half, to_half].map(|half| whole(size * half / 2).min(size) as usize);
    let bytes = match &mut launch.args[at] {
        Arg::Pointer { allocation } => Arc::make_mut(&mut launch.allocations[*allocation]),
        Arg::Value(bytes) => bytes,
        Arg::Local(_) => return None,
    };
    // Half of a short value is all of it, which the first step has tried.
    (to_half - from_half == 2 || size > 8).then(|| bytes[from..to].fill(0))
}

/// A value that looks like a count. The top byte of a float, or of a negative number, is all but never 0.
fn count(arg: &Arg) -> Option<u64> {
    match arg {
        Arg::Value(bytes) if matches!(bytes[..], [_] | [_, 0] | [_, _, _, 0] | [_, _, _, _, _, _, _, 0]) => {
            Some(Scalar::integer(bytes.len()).load(bytes))
        }
        _ => None,
    }
}

fn lessen(arg: &mut Arg, less: fn(u64) -> u64) -> Option<()> {
    let count = count(arg).filter(|&count| count > 1)?;
    let Arg::Value(bytes) = arg else { return None };
    Scalar::integer(bytes.len()).store(less(count), bytes);
    Some(())
}
