//! The steps that work-items take together, once all that take part have arrived.

use super::Machine;
use super::item::Item;
use crate::interpreter::combine::Combine;
use crate::interpreter::fault::Ran;
use crate::interpreter::float::{self, Rounding};
use crate::interpreter::program::{Collective, GroupAction, Shuffle, Span};
use crate::interpreter::value::{Cause, Lane, Register, mask};

impl Machine<'_> {
    /// `items` are in the order of their local ids.
    pub(super) fn collective(&mut self, collective: &Collective, items: &mut [&mut Item]) -> Ran {
        match &collective.action {
            GroupAction::Barrier { scope, semantics } => {
                return self.barrier(items, collective.whole_group, *scope, *semantics);
            }
            GroupAction::Block { pointer, shape, writes } => {
                return self.block(items, collective, pointer, shape, *writes);
            }
            GroupAction::Wait { count, events } => return self.wait(items, *count, events),
            _ => {}
        }
        let columns =
            (0..collective.lanes).map(|lane| self.column(collective, items, lane)).collect::<Ran<Vec<_>>>()?;
        for (register, column) in (collective.to as usize..).zip(columns) {
            items.iter_mut().zip(column).for_each(|(item, lane)| item.registers[register] = lane);
        }
        Ok(())
    }

    /// One lane of the result, for each work-item.
    fn column(&mut self, collective: &Collective, items: &mut [&mut Item], lane: u32) -> Ran<Vec<Lane>> {
        let width = if collective.whole_group { u32::MAX } else { self.range.sub_group_size };
        let (value, absent) = ((collective.value + lane) as usize, Lane::undefined(Cause::AbsentLane, self.site));
        let same = match collective.action {
            GroupAction::AsyncCopy { ref to, ref from, element, count, stride, event } => Lane::known(
                self.start_copy(items, (to, from), element, [count, stride, event])? & mask(collective.scalar.bits),
            ),
            GroupAction::Fold { combine, span } => return Ok(self.fold(collective, items, value, combine, span)),
            GroupAction::Broadcast { id, dimensions } => {
                let sizes = self.range.sizes(self.clocks.first_item / self.range.full_group());
                let mut source = Some(0);
                for axis in (0..dimensions).rev() {
                    let (index, size) = (self.uniform(items, id + axis)?, sizes[axis as usize]);
                    source = if dimensions == 1 {
                        Some(index)
                    } else {
                        source.filter(|_| index < size).map(|outer| outer * size + index)
                    };
                }
                items
                    .iter()
                    .find(|item| Some(u64::from(item.local % width)) == source)
                    .map_or(absent, |item| item.registers[value])
            }
            GroupAction::First => items[0].registers[value],
            GroupAction::Elect => return Ok((0..items.len()).map(|index| Lane::known((index == 0).into())).collect()),
            GroupAction::AllEqual { lanes } => {
                let rows = || items.iter().map(|item| item.row(collective.value, lanes));
                let equal = |(a, b): (&Lane, &Lane)| match collective.scalar {
                    scalar if scalar.is_float() => {
                        float::decode(a.bits, scalar.bits) == float::decode(b.bits, scalar.bits)
                    }
                    _ => a.bits == b.bits,
                };
                let all_equal = rows().all(|row| row.iter().zip(items[0].row(collective.value, lanes)).all(equal));
                Lane::worst(rows().flatten().copied()).map_or(Lane::known(all_equal.into()), Lane::smeared)
            }
            GroupAction::Ballot => {
                let voters = items.iter().filter(|item| item.local % width / 32 == lane);
                let votes = voters.map(|item| (item.local % width % 32, item.registers[collective.value as usize]));
                let bits = votes.clone().fold(0, |bits, (place, vote)| bits | (vote.bits & 1) << place);
                Lane::worst(votes.map(|(_, vote)| vote)).map_or(Lane::known(bits), Lane::smeared)
            }
            GroupAction::Shuffle { by, pattern } => {
                let shuffled = |item: &Item| {
                    let by = item.registers[by as usize];
                    if by.unknown != 0 {
                        return by.smeared();
                    }
                    let (source, register) = shuffle_source(
                        pattern,
                        (item.local % width).into(),
                        by.bits.into(),
                        width.into(),
                        collective.value,
                    );
                    items
                        .iter()
                        .find(|other| i128::from(other.local % width) == source)
                        .map_or(absent, |other| other.registers[(register + lane) as usize])
                };
                return Ok(items.iter().map(|item| shuffled(item)).collect());
            }
            _ => return Ok(items.iter().map(|item| self.read_ballot(collective, item)).collect()),
        };
        Ok(vec![same; items.len()])
    }

    fn fold(
        &mut self,
        collective: &Collective,
        items: &[&mut Item],
        value: usize,
        combine: Combine,
        span: Span,
    ) -> Vec<Lane> {
        let (scalar, site) = (collective.scalar, self.site);
        let cluster = |item: &Item| if let Span::Cluster(size) = span { item.local / size } else { 0 };
        if matches!(span, Span::Cluster(size) if size > self.range.sub_group_size) {
            return vec![Lane::undefined(Cause::AbsentLane, site); items.len()];
        }
        let mut results = Vec::new();
        for members in items.chunk_by(|a, b| cluster(a) == cluster(b)) {
            let mut partials = vec![combine.identity(scalar), members[0].registers[value]];
            for item in &members[1..] {
                partials.push(self.arithmetic.combine(
                    combine,
                    scalar,
                    partials[partials.len() - 1],
                    item.registers[value],
                    site,
                ));
            }
            // Sums that are exact from left to right need not be so as a tree.
            let terms = members.iter().map(|item| float::read(item.registers[value], scalar.bits));
            if scalar.is_float()
                && combine == Combine::Add
                && let Some(terms) = terms.collect::<Option<Vec<f64>>>()
            {
                partials[members.len()] =
                    float::lane(self.arithmetic.sum(&terms, scalar.bits, site), scalar.bits, Rounding::Nearest, site);
            }
            results.extend((0..members.len()).map(|index| match span {
                Span::Exclusive => partials[index],
                Span::Inclusive => partials[index + 1],
                Span::All | Span::Cluster(_) => partials[members.len()],
            }));
        }
        results
    }

    /// The instructions that take a ballot apart.
    fn read_ballot(&self, collective: &Collective, item: &Item) -> Lane {
        let (words, width) = (item.row(collective.value, 4), self.range.sub_group_size);
        let index = match collective.action {
            GroupAction::BallotBit { index: Some(index) } => item.registers[index as usize],
            _ => Lane::known((item.local % width).into()),
        };
        if let Some(culprit) = Lane::worst(words[..width.div_ceil(32) as usize].iter().copied().chain([index])) {
            return culprit.smeared();
        }
        let below = |count: u64| u128::MAX.unbounded_shr(128 - count as u32);
        let ballot =
            words.iter().rfold(0, |ballot, word| ballot << 32 | u128::from(word.bits as u32)) & below(width.into());
        let result = match collective.action {
            GroupAction::BallotCount(Span::Inclusive) => Some((ballot & below(index.bits + 1)).count_ones()),
            GroupAction::BallotCount(Span::Exclusive) => Some((ballot & below(index.bits)).count_ones()),
            GroupAction::BallotCount(_) => Some(ballot.count_ones()),
            GroupAction::BallotFind { highest: true } => ballot.checked_ilog2(),
            GroupAction::BallotFind { highest: false } => (ballot != 0).then(|| ballot.trailing_zeros()),
            _ => (index.bits < width.into()).then(|| (ballot >> index.bits) as u32 & 1),
        };
        result.map_or(Lane::undefined(Cause::AbsentLane, self.site), |result| Lane::known(result.into()))
    }
}

/// The work-item of the sub-group that `own` takes a value from, which may not exist, and that value's register.
fn shuffle_source(pattern: Shuffle, own: i128, by: i128, width: i128, value: Register) -> (i128, Register) {
    match pattern {
        Shuffle::Index => (by, value),
        Shuffle::Xor => (own ^ by, value),
        Shuffle::Up { previous: Some(previous) } if by > own => (own - by + width, previous),
        Shuffle::Up { .. } => (own - by, value),
        Shuffle::Down { next: Some(next) } if own + by >= width => (own + by - width, next),
        Shuffle::Down { .. } => (own + by, value),
        Shuffle::Rotate { cluster } => {
            let size = cluster.map_or(width, i128::from);
            (own / size * size + (own + by) % size, value)
        }
    }
}
