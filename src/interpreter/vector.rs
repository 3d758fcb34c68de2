//! Operations that mix the lanes of their operands.

use smallvec::SmallVec;

use super::combine::Combine;
use super::geometry::{Geometry, Norm};
use super::lanewise::Arithmetic;
use super::number::Number;
use super::value::{Cause, Lane, NO_OBJECT, Register, Scalar, Site, mask};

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
    Length(Norm),
    Normalize(Norm),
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
        if from == to && lanes.iter().all(|lane| lane.unknown == 0 || lane.leeway.width != 0) {
            return lanes.iter().map(|lane| Lane { object: NO_OBJECT, promise: 0, ..*lane }).collect();
        }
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
        let Some(numbers) = used().map(|lane| Number::read(lane, width)).collect::<Option<Vec<_>>>() else {
            let results = if is_cross || matches!(step.action, VectorAction::Normalize { .. }) { count } else { 1 };
            return SmallVec::from_elem(Lane::worst(used()).unwrap_or(lanes[0]).smeared(), results);
        };
        let (a, b) = numbers.split_at(if is_cross { 3 } else { count });
        let geometry = Geometry { width, flushes: self.flushes };
        let results = match step.action {
            VectorAction::Length(norm) => vec![geometry.length(a, norm)],
            VectorAction::Normalize(norm) => match geometry.normalize(a, norm) {
                Some(results) => results,
                None => return SmallVec::from_elem(Lane::undefined(Cause::Operands, site), count),
            },
            VectorAction::Cross { .. } => {
                geometry.cross(a, b).into_iter().chain([Number::exactly(0.0)]).take(count).collect()
            }
            _ => vec![geometry.dot(a, b)],
        };
        results.into_iter().map(|result| self.settle(result, width, site)).collect()
    }
}
