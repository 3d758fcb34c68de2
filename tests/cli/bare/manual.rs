//! The manual agrees with the program.

use std::fs;

use crate::support::{expect, project, shrink};

#[test]
fn the_manual_lists_every_pass() {
    let manual = fs::read_to_string(project("docs/passes.md")).unwrap();
    let listed = expect(0, shrink(&project("")).arg("passes")).stdout;
    let names: Vec<_> = listed.lines().filter_map(|line| line.split_whitespace().next()).collect();
    assert!(names.len() > 40 && names.iter().all(|name| manual.contains(&format!("`{name}`"))), "{listed}");
}
