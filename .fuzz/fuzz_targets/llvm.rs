#![no_main]

const EDGES: [&[u8]; 9] = [b"0", b"1", b"3", b"33", b"65", b"-1", b"65536", b"4294967296", b"18446744073709551615"];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| spirv_shrink::fuzzing::llvm(bytes));

// Whole lines and words, so that most inputs get past the parser.
libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, room: usize, seed: u32| {
    let mut random = fastrand::Rng::with_seed(seed.into());
    match mutate(&data[..size], &mut random).filter(|text| text.len() <= room && random.u8(..4) > 0) {
        Some(text) => {
            data[..text.len()].copy_from_slice(&text);
            text.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(data, size, room),
    }
});

/// Replaces a line with another, a number with an edge case, or a word with one that starts alike.
fn mutate(text: &[u8], random: &mut fastrand::Rng) -> Option<Vec<u8>> {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"%@!._".contains(byte);
    let choice = random.u8(..6);
    let mut parts: Vec<&[u8]> = match choice {
        0 => text.split_inclusive(|&byte| byte == b'\n').collect(),
        1 | 2 => text.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()).collect(),
        _ => text.chunk_by(|a, b| is_word(a) && is_word(b)).collect(),
    };
    let is_wanted = |&at: &usize| match choice {
        0 => true,
        1 | 2 => parts[at][0].is_ascii_digit(),
        _ => is_word(&parts[at][0]),
    };
    let wanted: Vec<usize> = (0..parts.len()).filter(is_wanted).collect();
    let at = *random.choice(&wanted)?;
    let others: Vec<&[u8]> = match choice {
        1 | 2 => EDGES.into(),
        _ => wanted.iter().map(|&other| parts[other]).filter(|other| choice == 3 || other[0] == parts[at][0]).collect(),
    };
    parts[at] = random.choice(others)?;
    Some(parts.concat())
}
