//! Which of IGC's passes a result's failure comes from.

use anyhow::Result;

use crate::launch::Candidate;
use crate::oracle::{Kind, Oracle};
use crate::process::Cancel;
use crate::targets::{Buffer, igc_replay};

/// For a wrong result under igc-replay, the first IGC pass after which it is wrong.
pub fn guilty_pass(oracle: &Oracle, result: &Candidate, cancel: &Cancel) -> Result<Option<String>> {
    let spec = oracle.spec();
    if spec.oracle.as_deref() != Some("igc-replay") || oracle.failure().kind != Kind::WrongResult {
        return Ok(None);
    }
    let Some(expected) = oracle.examine(result, cancel)?.expected.and_then(|outcome| outcome.buffers) else {
        return Ok(None);
    };
    let is_wrong = |actual: &[Buffer]| spec.first_difference(result, &expected, actual).ok().map(|it| it.is_some());
    igc_replay::guilty_pass(&spec.settings(), result, &is_wrong)
}
