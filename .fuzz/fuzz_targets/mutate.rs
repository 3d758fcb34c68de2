//! Mutations that keep a module's instructions apart, so that most inputs get past the reader.

use std::ops::Range;

const HEADER_WORDS: usize = 5;
const EDGES: [u32; 10] = [0, 1, 2, 3, 16, 64, 0xffff, 0x7fff_ffff, 0x8000_0000, u32::MAX];

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, room: usize, seed: u32| {
    let mut random = fastrand::Rng::with_seed(seed.into());
    let mut words: Vec<u32> = data[..size].as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
    if random.u8(..8) == 0 || mutate(&mut words, &mut random).is_none() || words.len() * 4 > room {
        return libfuzzer_sys::fuzzer_mutate(data, size, room);
    }
    data.as_chunks_mut().0.iter_mut().zip(&words).for_each(|(bytes, word)| *bytes = word.to_le_bytes());
    words.len() * 4
});

fn instructions(words: &[u32]) -> Vec<Range<usize>> {
    let at = |start: usize| Some(start..start + (words.get(start)? >> 16) as usize);
    let spans = std::iter::successors(at(HEADER_WORDS), |before| at(before.end));
    spans.take_while(|span| !span.is_empty() && span.end <= words.len()).collect()
}

fn mutate(words: &mut Vec<u32>, random: &mut fastrand::Rng) -> Option<()> {
    let spans = instructions(words);
    let (span, other) = (random.choice(&spans)?.clone(), random.choice(&spans)?.clone());
    let (mut new, other) = (words[span.clone()].to_vec(), &words[other]);
    let operand = random.usize(..new.len()).max(1);
    match random.u8(..12) {
        0 => new.clear(),
        1 => new = other.to_vec(),
        2 => drop(new.pop()),
        3 => new.push(*other.last()?),
        4 => new[0] = other[0],
        5 => new[0] = random.u32(..405),
        6 => *new.get_mut(operand)? = random.choice(EDGES)?,
        7 => *new.get_mut(operand)? = new.get(operand)?.wrapping_add_signed(random.i32(-4..=4)),
        8 => *new.get_mut(operand)? = *other.get(operand)?,
        9 => *new.get_mut(operand)? = *new.get(random.usize(1..=2))?,
        _ => *new.get_mut(operand)? = random.u32(..=words[3]),
    }
    let length = new.len() as u32;
    if let Some(first) = new.first_mut() {
        *first = length << 16 | *first & 0xffff;
    }
    words.splice(span, new);
    Some(())
}
