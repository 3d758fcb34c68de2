//! The summary for a terminal.

use std::path::Path;

use super::record::Status;
use super::summary::{Group, Summary};

/// That of the longest word in the first column.
const MARGIN: usize = "unchecked".len();

impl Summary {
    /// The groups, then the cases that need attention. Paths start with `results`.
    pub fn lines(&self, results: &Path) -> Vec<String> {
        let mut lines = Vec::new();
        for group in &self.groups {
            lines.push(format!("{:MARGIN$} {}", group.status.name(), group.failure.title()));
            lines.push(format!("{:MARGIN$} {}", "", cases_and_result(group, results)));
        }
        for case in &self.cases {
            if let Some(error) = case.error.as_deref().and_then(|error| error.lines().next()) {
                lines.push(format!("{:MARGIN$} {}: {error}", "error", case.name));
            }
            let stale = case.reason.iter().filter(|_| case.status == Status::NotRun);
            lines.extend(
                case.unchecked.iter().chain(stale).map(|why| format!("{:MARGIN$} {}: {why}", "left out", case.name)),
            );
        }
        lines.push(self.headline());
        if self.count(Status::NotRun) > 0 {
            lines.push("Run the batch again with the same -o to pick up the cases that were not run.".to_owned());
        }
        lines
    }
}

fn cases_and_result(group: &Group, results: &Path) -> String {
    let mut line = group.cases.first().cloned().unwrap_or_default();
    if group.cases.len() > 1 {
        line += &format!(" and {} more", group.cases.len() - 1);
    }
    if let Some(reduction) = &group.reduction {
        let path = results.join(reduction.report.as_ref().unwrap_or(&reduction.module));
        line += &format!(", reduced to {} instructions: {}", reduction.instructions, path.display());
    }
    line
}
