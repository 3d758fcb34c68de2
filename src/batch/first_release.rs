//! Reads what release 0.1.0 stored. It recorded neither modules nor facts about signatures, so a case's hash stands for
//! its module, and the facts are recovered from the signature's words.

use std::path::Path;

use super::group::Group;
use super::layout::{self, read_versioned};
use super::record::{Checked, Failure, Record};
use crate::files::read_text;

/// Leaves a later release's record as it is.
pub fn migrated(mut record: Record) -> Record {
    if let Some(failure) = record.failure.clone().filter(|_| record.evidence.is_empty()) {
        let signature = &failure.name.signature;
        let is_bare = !signature.contains(' ') || signature.contains("with no ");
        record.evidence.modules = vec![Checked {
            digest: record.input.clone(),
            settings: String::new(),
            tells_cause: failure.name.kind.can_tell_cause() && !is_bare,
            wandering_fault: wandering_fault(&failure),
            guilty_pass: None,
            failure: Some(failure),
        }];
    }
    record
}

/// Takes a group's modules from the records in `results`, if it lists none.
pub fn migrate_group(group: &mut Group, results: &Path) {
    if !group.modules.is_empty() {
        return;
    }
    let modules = |case: &String| {
        let record =
            migrated(read_versioned(&results.join(layout::folder_of(case.as_ref())).join(layout::RECORD)).ok()?);
        (group.is_open() && group.failures.contains(record.failure.as_ref()?)).then(|| record.failing_modules())
    };
    group.modules = group.cases.iter().map(modules).collect::<Option<Vec<_>>>().unwrap_or_default().concat();
    group.wandering_fault = wandering_fault(&group.failure);
}

fn wandering_fault(failure: &Failure) -> Option<String> {
    Some(failure.name.signature.split_once(" at varying sites")?.0.into())
}

/// Whether the file is a record just as that release wrote it, which kept no ledger.
pub fn is_unedited_record(path: &Path) -> bool {
    let record = read_versioned(path).ok().filter(|record: &Record| record.evidence.is_empty());
    let rewritten = record.and_then(|record| serde_json::to_string_pretty(&record).ok());
    rewritten.is_some_and(|text| read_text(path).is_ok_and(|there| there == text))
}
