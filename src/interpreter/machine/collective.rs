//! The steps that work-items take together, once all that take part have arrived.

use super::Machine;
use super::item::Item;
use crate::interpreter::combine::Combine;
use crate::interpreter::fault::{Kind, Ran};
use crate::interpreter::float;
use crate::interpreter::program::{Collective, GroupAction, Shuffle, Span};
use crate::interpreter::value::{Cause, Lane, Register, mask};

/// A ballot is four words of 32 bits.
const BALLOT_WORDS: u32 = 4;
const WORD_BITS: u32 = 32;

impl Machine<'_> {
    /// `items` are in the order of their local ids.
    pub(super) fn collective(&mut self, collective: &Collective, items: &mut [&mut Item]) -> Ran {
        match &collective.action {
            GroupAction::Barrier { scope, semantics, part } => {
                return self.barrier(items, collective.whole_group, [*scope, *semantics], *part);
            }
            GroupAction::Block { pointer, shape, writes } => {
                return self.block(items, collective, pointer, shape, *writes);
            }
            GroupAction::Wait { count, events } => return self.wait(items, *count, events),
            GroupAction::Block2d(block) => return self.block_2d(items, collective, block),
            GroupAction::Matrix(access) => return self.matrix_access(items, collective, access),
            GroupAction::Product(product) => return self.product(items, collective.to, product),
            GroupAction::Coordinates { extent, index } => {
                self.tell_coordinates(items, collective.to, *extent, *index);
                return Ok(());
            }
            _ => {}
        }
        let columns =
            (0..collective.lanes).map(|lane| self.column(collective, items, lane)).collect::<Ran<Vec<_>>>()?;
        for (register, column) in (collective.to as usize..).zip(columns) {
            items.iter_mut().zip(column).for_each(|(item, lane)| item.registers[register] = lane);
        }
        Ok(())
    }

    /// An operand that must be the same in all work-items.
    pub(super) fn uniform(&self, items: &[&mut Item], register: Register) -> Ran<u64> {
        let role = "an operand that work-items share";
        let first = self.fixed(items[0], register, role)?;
        for item in items {
            if self.fixed(item, register, role)? != first {
                return Err(Kind::Divergence
                    .because(format!("an operand that must be uniform differs in {}", self.range.name(item.number))));
            }
        }
        Ok(first)
    }

    /// One lane of the result, for each work-item.
    fn column(&mut self, collective: &Collective, items: &mut [&mut Item], lane: u32) -> Ran<Vec<Lane>> {
        let value = collective.value + lane;
        let for_all = match collective.action {
            GroupAction::AsyncCopy { ref to, ref from, element, count, stride, event } => {
                let event = self.start_copy(items, (to, from), element, [count, stride, event])?;
                Lane::known(event & mask(collective.scalar.bits))
            }
            GroupAction::Broadcast { id, dimensions } => match self.broadcaster(items, id, dimensions)? {
                Some(source) => self.value_at(collective, items, source.into(), value),
                None => self.absent(),
            },
            GroupAction::First => items[0].registers[value as usize],
            GroupAction::AllEqual { lanes } => all_equal(collective, items, lanes),
            GroupAction::Ballot => self.ballot_word(items, collective.value, lane),
            GroupAction::Fold { combine, span } => {
                return Ok(self.fold(collective, items, value as usize, combine, span));
            }
            GroupAction::Elect => return Ok((0..items.len()).map(|index| Lane::known((index == 0).into())).collect()),
            GroupAction::Shuffle { by, pattern } => return Ok(self.shuffle(collective, items, by, pattern, lane)),
            _ => return Ok(items.iter().map(|item| self.read_ballot(collective, item)).collect()),
        };
        Ok(vec![for_all; items.len()])
    }

    fn absent(&self) -> Lane {
        Lane::undefined(Cause::AbsentLane, self.site)
    }

    /// A register of the work-item with the index `source` in the group or sub-group.
    fn value_at(&self, collective: &Collective, items: &[&mut Item], source: i128, register: Register) -> Lane {
        let index = |local| if collective.whole_group { local } else { local % self.range.sub_group_size };
        let item = items.iter().find(|item| i128::from(index(item.local)) == source);
        item.map_or(self.absent(), |item| item.registers[register as usize])
    }

    /// The linear index that the local id in the registers from `id` on names, unless it lies outside the group.
    fn broadcaster(&self, items: &[&mut Item], id: Register, dimensions: u32) -> Ran<Option<u64>> {
        if dimensions == 1 {
            return self.uniform(items, id).map(Some);
        }
        let sizes = self.range.sizes(self.clocks.first_item / self.range.full_group());
        let mut linear = Some(0);
        for axis in (0..dimensions).rev() {
            let (index, size) = (self.uniform(items, id + axis)?, sizes[axis as usize]);
            linear = linear.filter(|_| index < size).map(|outer| outer * size + index);
        }
        Ok(linear)
    }

    fn shuffle(
        &self,
        collective: &Collective,
        items: &[&mut Item],
        by: Register,
        pattern: Shuffle,
        lane: u32,
    ) -> Vec<Lane> {
        let width = i128::from(self.range.sub_group_size);
        let shuffled = |item: &Item| {
            let (own, by) = (i128::from(item.local) % width, item.registers[by as usize]);
            if by.unknown != 0 {
                return by.smeared();
            }
            let (source, register) = shuffle_source(pattern, own, by.bits.into(), width, collective.value);
            self.value_at(collective, items, source, register + lane)
        };
        items.iter().map(|item| shuffled(item)).collect()
    }

    fn ballot_word(&self, items: &[&mut Item], vote: Register, word: u32) -> Lane {
        let votes = items.iter().map(|item| (item.local % self.range.sub_group_size, item.registers[vote as usize]));
        let votes = votes.filter(|(place, _)| place / WORD_BITS == word);
        let bits = votes.clone().fold(0, |bits, (place, vote)| bits | (vote.bits & 1) << (place % WORD_BITS));
        Lane::worst(votes.map(|(_, vote)| vote)).map_or(Lane::known(bits), Lane::smeared)
    }

    /// A reduction or a scan of the register `value`.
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
            return vec![self.absent(); items.len()];
        }
        let mut results = Vec::new();
        for members in items.chunk_by(|a, b| cluster(a) == cluster(b)) {
            // Of the first 0, 1, 2 and so on members.
            let values: Vec<_> = members.iter().map(|item| item.registers[value]).collect();
            let mut partials = vec![combine.identity(scalar)];
            partials.extend(self.arithmetic.scan(combine, scalar, &values, site));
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
        let (words, width) = (item.row(collective.value, BALLOT_WORDS), self.range.sub_group_size);
        let index = match collective.action {
            GroupAction::BallotBit { index: Some(index) } => item.registers[index as usize],
            _ => Lane::known((item.local % width).into()),
        };
        if let Some(culprit) = Lane::worst(words[..width.div_ceil(WORD_BITS) as usize].iter().copied().chain([index])) {
            return culprit.smeared();
        }
        let below = |count: u64| u128::MAX.unbounded_shr(u128::BITS - count as u32);
        let ballot = words.iter().rfold(0, |ballot, word| ballot << WORD_BITS | u128::from(word.bits as u32))
            & below(width.into());
        let result = match collective.action {
            GroupAction::BallotCount(Span::Inclusive) => Some((ballot & below(index.bits + 1)).count_ones()),
            GroupAction::BallotCount(Span::Exclusive) => Some((ballot & below(index.bits)).count_ones()),
            GroupAction::BallotCount(_) => Some(ballot.count_ones()),
            GroupAction::BallotFind { highest: true } => ballot.checked_ilog2(),
            GroupAction::BallotFind { highest: false } => (ballot != 0).then(|| ballot.trailing_zeros()),
            _ => (index.bits < width.into()).then(|| (ballot >> index.bits) as u32 & 1),
        };
        result.map_or(self.absent(), |result| Lane::known(result.into()))
    }
}

/// Whether all work-items bring equal values of `lanes` lanes.
fn all_equal(collective: &Collective, items: &[&mut Item], lanes: u32) -> Lane {
    let (scalar, first) = (collective.scalar, items[0].row(collective.value, lanes));
    let equal = |(a, b): (&Lane, &Lane)| match scalar.is_float() {
        true => float::decode(a.bits, scalar.bits) == float::decode(b.bits, scalar.bits),
        false => a.bits == b.bits,
    };
    let rows = || items.iter().map(|item| item.row(collective.value, lanes));
    let all_equal = rows().all(|row| row.iter().zip(first).all(equal));
    Lane::worst(rows().flatten().copied()).map_or(Lane::known(all_equal.into()), Lane::smeared)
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
