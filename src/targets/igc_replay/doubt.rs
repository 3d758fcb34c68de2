//! When the buffers that IGC's code leaves are no evidence of a miscompile.

use crate::spirv::{Module, Op};
use crate::targets::{Buffer, Ending, Settings};

/// Build options that give floats a freedom that the module does not declare.
const RELAXING_OPTIONS: [&str; 6] =
    ["fast-relaxed-math", "unsafe-math", "finite-math", "mad-enable", "no-signed-zeros", "denorms-are-zero"];

/// A build option that relaxes the module's floats, if it has any.
pub fn relaxing_option<'a>(settings: &'a Settings, module: &Module) -> Option<&'a str> {
    let has_floats = module.globals().iter().any(|global| global.op == Op::TypeFloat);
    let options = [&settings.options, &settings.internal_options];
    let mut words = options.into_iter().flatten().flat_map(|text| text.split_whitespace());
    words.find(|word| has_floats && RELAXING_OPTIONS.iter().any(|option| word.contains(option)))
}

/// What to report in place of the `actual` buffers, or `None` if they stand. `expected` is the interpreter's result
/// for the module itself, if it has one, and `gaps` lists what the replay did not model.
pub fn weigh(actual: &[Buffer], expected: Option<&[Buffer]>, relaxing: Option<&str>, gaps: &str) -> Option<Ending> {
    let (mut differs, mut first_undefined) = (false, None);
    for (index, actual) in actual.iter().enumerate() {
        let expected = expected.map(|buffers| &buffers[index]);
        let matters = |at: &usize| expected.is_none_or(|buffer| buffer.unspecified.binary_search(at).is_err());
        for at in (0..actual.bytes.len()).filter(matters) {
            if actual.unspecified.binary_search(&at).is_ok() {
                first_undefined.get_or_insert((at, actual.argument));
            } else {
                differs |= expected.is_some_and(|buffer| buffer.bytes[at] != actual.bytes[at]);
            }
        }
    }
    let cannot_tell = |reason| Ending::CannotTell { reason };
    if differs {
        return relaxing.map(|option| cannot_tell(format!("the results differ, which {option} may permit")));
    }
    match first_undefined {
        Some(_) if !gaps.is_empty() => Some(cannot_tell(format!("igc-replay does not model {gaps}"))),
        Some((at, argument)) => {
            Some(Ending::Undefined { message: format!("it leaves byte {at} of argument {argument} undefined") })
        }
        None if expected.is_none() => relaxing.map(|option| {
            cannot_tell(format!("{option} may have changed the result, and the interpreter has none to compare with"))
        }),
        None => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn buffers(bytes: [u8; 2], unspecified: &[usize]) -> [Buffer; 1] {
        [Buffer { argument: 0, bytes: bytes.into(), unspecified: unspecified.into() }]
    }

    #[test]
    fn a_relaxed_result_stands_only_if_it_equals_the_modules() {
        let weigh = |expected: Option<&[Buffer]>| weigh(&buffers([1, 2], &[]), expected, Some("-cl-mad-enable"), "");
        assert_eq!(weigh(Some(&buffers([1, 2], &[]))), None);
        assert!(matches!(weigh(Some(&buffers([1, 3], &[]))), Some(Ending::CannotTell { .. })));
        assert!(matches!(weigh(None), Some(Ending::CannotTell { .. })));
    }

    #[test]
    fn undefined_bytes_count_only_where_the_module_defines_them_and_nothing_else_differs() {
        let weigh = |expected: [Buffer; 1]| weigh(&buffers([1, 0], &[1]), Some(&expected), None, "");
        assert!(matches!(weigh(buffers([1, 2], &[])), Some(Ending::Undefined { .. })));
        assert_eq!(weigh(buffers([1, 2], &[1])), None);
        assert_eq!(weigh(buffers([7, 2], &[])), None);
    }
}
