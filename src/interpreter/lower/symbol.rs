//! What the name of an imported function says.

pub struct Symbol {
    /// Without its mangling.
    pub name: String,
    /// Whether the first parameter is a signed integer, or a vector of them, or points to either.
    pub is_signed: bool,
    /// The same for the second, if both are vectors of four bytes.
    pub second_is_signed: Option<bool>,
}

impl Symbol {
    pub fn read(text: &str) -> Self {
        match text.strip_prefix("_Z").and_then(counted) {
            Some((name, parameters)) => Self {
                name: name.into(),
                is_signed: starts_signed(parameters),
                second_is_signed: second_signed(parameters),
            },
            None => Self { name: text.into(), is_signed: false, second_is_signed: None },
        }
    }
}

/// A name that follows its length, and the rest.
fn counted(text: &str) -> Option<(&str, &str)> {
    let (length, rest) = text.split_at(text.find(|letter: char| !letter.is_ascii_digit())?);
    rest.split_at_checked(length.parse().ok()?)
}

fn second_signed(parameters: &str) -> Option<bool> {
    let second = parameters.strip_prefix("Dv4_")?.strip_prefix(['a', 'c', 'h'])?;
    // `S_` repeats the first.
    Some(starts_signed(if second.starts_with("S_") { parameters } else { second }))
}

fn starts_signed(mut parameters: &str) -> bool {
    loop {
        let rest = match parameters.split_at_checked(1) {
            // A pointer and its qualifiers.
            Some(("P" | "K" | "V" | "r", rest)) => Some(rest),
            Some(("U", rest)) => counted(rest).map(|(_, rest)| rest),
            // A vector, as in `Dv4_i`.
            Some(("D", rest)) if rest.starts_with('v') => rest.split_once('_').map(|(_, element)| element),
            Some(("a" | "c" | "s" | "i" | "l" | "x", _)) => return true,
            _ => None,
        };
        let Some(rest) = rest else { return false };
        parameters = rest;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_symbol_gives_its_name_and_the_sign_of_its_first_parameter() {
        for (text, name, is_signed) in [
            ("_Z3maxii", "max", true),
            ("_Z3maxDv4_jS_", "max", false),
            ("_Z3absDv16_c", "abs", true),
            ("_Z10atomic_minPU3AS1Vii", "atomic_min", true),
            ("_Z16atomic_fetch_maxPU3AS4VU7_Atomicmm", "atomic_fetch_max", false),
            ("_Z4fabsDh", "fabs", false),
            ("printf", "printf", false),
            ("_Z99short", "_Z99short", false),
        ] {
            let symbol = Symbol::read(text);
            assert_eq!((symbol.name.as_str(), symbol.is_signed), (name, is_signed), "{text}");
        }
    }
}
