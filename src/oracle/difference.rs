//! Whether a run's results differ from the reference's by more than is allowed.

use anyhow::Result;

use super::Spec;
use crate::launch::{Candidate, Signature};
use crate::targets::Buffer;

impl Spec {
    /// The first value in which two runs of the candidate's launch differ by more than the tolerance.
    pub fn first_difference(
        &self,
        candidate: &Candidate,
        expected: &[Buffer],
        actual: &[Buffer],
    ) -> Result<Option<String>> {
        let signature =
            Signature::of(&candidate.module, candidate.launch.as_ref().map(|launch| launch.kernel.as_str()))?;
        let difference = expected.iter().find_map(|expected| {
            let actual = actual.iter().find(|actual| actual.argument == expected.argument)?;
            let mut unspecified = [&expected.unspecified[..], &actual.unspecified].concat();
            unspecified.sort();
            signature.first_difference(
                expected.argument,
                &expected.bytes,
                &actual.bytes,
                &unspecified,
                self.tolerance(),
            )
        });
        Ok(difference.map(|difference| difference.to_string()))
    }
}
