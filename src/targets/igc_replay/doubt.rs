//! When the buffers that IGC's code leaves are no evidence of a miscompile.

use crate::targets::{Buffer, Ending};

/// What to report in place of the `actual` buffers, or `None` if they stand. `expected` is the interpreter's result
/// for the module itself, if it has one, and `gaps` lists what the replay did not model. `differs` tells whether the
/// bytes that IGC's code defines are wrong.
pub fn weigh(actual: &[Buffer], expected: Option<&[Buffer]>, differs: bool, gaps: &str) -> Option<Ending> {
    let (at, argument) = actual.iter().enumerate().filter(|_| !differs).find_map(|(index, actual)| {
        let matters =
            |at: &&usize| expected.is_none_or(|buffers| buffers[index].unspecified.binary_search(at).is_err());
        Some((actual.unspecified.iter().find(matters)?, actual.argument))
    })?;
    Some(match gaps {
        "" => Ending::Undefined { message: format!("it leaves byte {at} of argument {argument} undefined") },
        _ => Ending::CannotTell { reason: format!("igc-replay does not model {gaps}") },
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn buffers(unspecified: &[usize]) -> [Buffer; 1] {
        [Buffer { bytes: vec![1, 2], unspecified: unspecified.into(), ..Buffer::default() }]
    }

    #[test]
    fn undefined_bytes_count_only_where_the_module_defines_them_and_nothing_else_differs() {
        let weigh = |expected: [Buffer; 1], differs| weigh(&buffers(&[1]), Some(&expected), differs, "");
        assert!(matches!(weigh(buffers(&[]), false), Some(Ending::Undefined { .. })));
        assert_eq!(weigh(buffers(&[1]), false), None);
        assert_eq!(weigh(buffers(&[]), true), None);
    }
}
