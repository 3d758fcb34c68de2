//! Operations that mix the lanes of their operands.

use smallvec::SmallVec;

use super::combine::Combine;
use super::float::{self, Rounding};
use super::lanewise::Arithmetic;
use super::value::{Cause, Lane, Register, Scalar, Site, mask};

pub struct VectorStep {
    pub action: VectorAction,
    pub to: Register,
    pub from: Register,
    /// Of the first operand.
    pub lanes: u32,
    pub scalar: Scalar,
}

#[derive(Clone, Copy)]
pub enum VectorAction {
    /// The same bits, in lanes of another width.
    Repack {
        bits: u32,
    },
    Extract {
        index: Register,
    },
    Insert {
        index: Register,
        value: Register,
    },
    Fold(Combine),
    Dot {
        other: Register,
    },
    Cross {
        other: Register,
    },
    Length {
        ulps: u16,
    },
    Normalize {
        ulps: u16,
    },
}

impl Arithmetic {
    pub fn vector(&mut self, step: &VectorStep, registers: &mut [Lane], site: Site) {
        let row =
            |start: Register| SmallVec::<[Lane; 16]>::from_slice(&registers[start as usize..][..step.lanes as usize]);
        let mut lanes = row(step.from);
        let chosen = |index: Register| match registers[index as usize] {
            index if index.unknown != 0 => Err(index.as_open_index(step.lanes)),
            index if index.bits >= step.lanes.into() => Err(Lane::undefined(Cause::Operands, site)),
            index => Ok(index.bits as usize),
        };
        match step.action {
            VectorAction::Repack { bits } => lanes = self.repack(&lanes, step.scalar.bits, bits),
            VectorAction::Extract { index } => {
                lanes = SmallVec::from_elem(chosen(index).map_or_else(|bad| bad, |index| lanes[index]), 1);
            }
            VectorAction::Insert { index, value } => match chosen(index) {
                Ok(index) => lanes[index] = registers[value as usize],
                Err(bad) => lanes.fill(bad),
            },
            VectorAction::Fold(combine) => {
                let folded =
                    lanes.drain(..).reduce(|left, right| self.combine(combine, step.scalar, left, right, site));
                lanes.extend(folded);
            }
            VectorAction::Dot { other } | VectorAction::Cross { other } => {
                lanes.extend(row(other));
                lanes = self.geometric(step, &lanes, site);
            }
            VectorAction::Length { .. } | VectorAction::Normalize { .. } => lanes = self.geometric(step, &lanes, site),
        }
        registers[step.to as usize..][..lanes.len()].copy_from_slice(&lanes);
    }

    /// Joins lanes of `from` bits, the first lowest, and cuts that into lanes of `to` bits.
    fn repack(&self, lanes: &[Lane], from: u32, to: u32) -> SmallVec<[Lane; 16]> {
        let piece = |start: u32| {
            let parts = start / from..=(start + to - 1) / from;
            let join = |field: fn(&Lane) -> u64| {
                let placed = parts.clone().map(|part| {
                    let bits = field(&lanes[part as usize]) & mask(from);
                    if part * from < start { bits >> (start - part * from) } else { bits << (part * from - start) }
                });
                placed.fold(0, |all, bits| all | bits) & mask(to)
            };
            let bits = join(|lane| lane.bits);
            match Lane::worst(parts.clone().map(|part| lanes[part as usize])) {
                None => Lane::known(bits),
                Some(culprit) if self.is_poison(culprit) => culprit.smeared(),
                Some(culprit) => Lane::partly(bits, join(|lane| lane.unknown), culprit.origin),
            }
        };
        (0..lanes.len() as u32 * from / to).map(|lane| piece(lane * to)).collect()
    }

    /// `lanes` holds the operands one after the other.
    fn geometric(&mut self, step: &VectorStep, lanes: &[Lane], site: Site) -> SmallVec<[Lane; 16]> {
        let (width, count) = (step.scalar.bits, step.lanes as usize);
        let is_cross = matches!(step.action, VectorAction::Cross { .. });
        let used = || lanes.iter().enumerate().filter(|(at, _)| !is_cross || at % count < 3).map(|(_, lane)| *lane);
        let Some(numbers) = used().map(|lane| float::read(lane, width)).collect::<Option<Vec<f64>>>() else {
            let results = if is_cross || matches!(step.action, VectorAction::Normalize { .. }) { count } else { 1 };
            return SmallVec::from_elem(Lane::worst(used()).unwrap_or(lanes[0]).smeared(), results);
        };
        let (a, b) = numbers.split_at(if is_cross { 3 } else { count });
        let length = || a.iter().copied().fold(0.0, libm::hypot);
        let results: Vec<f64> = match step.action {
            VectorAction::Length { ulps } => vec![float::nudge(length(), width, i64::from(ulps) * self.lean(site))],
            VectorAction::Normalize { .. } if length() == 0.0 => a.to_vec(),
            VectorAction::Normalize { .. } if !length().is_finite() => {
                return SmallVec::from_elem(Lane::undefined(Cause::Operands, site), count);
            }
            VectorAction::Normalize { ulps } => {
                a.iter().map(|x| float::nudge(x / length(), width, i64::from(ulps) * self.lean(site))).collect()
            }
            VectorAction::Cross { .. } => {
                let minors = [(1, 2), (2, 0), (0, 1)].map(|(i, j)| self.sum(&[a[i] * b[j], -a[j] * b[i]], width, site));
                minors.into_iter().chain([0.0]).take(count).collect()
            }
            _ => vec![self.sum(&a.iter().zip(b).map(|(a, b)| a * b).collect::<Vec<_>>(), width, site)],
        };
        results.into_iter().map(|result| float::lane(result, width, Rounding::Nearest, site)).collect()
    }
}
