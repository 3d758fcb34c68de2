//! The table in docs/architecture.md is the rule: each part imports only those below it.

mod common;

use std::fs;

use common::project;
use regex::Regex;

#[test]
fn imports_point_down() {
    let page = fs::read_to_string(project("docs/architecture.md")).unwrap();
    let rows = Regex::new(r"(?m)^\| `(\w+)` \|").unwrap();
    let layers: Vec<_> = rows.captures_iter(&page).map(|row| row.extract::<1>().1[0]).collect();
    let rank = |name: &str| {
        layers.iter().position(|layer| *layer == name).unwrap_or_else(|| panic!("the table lacks `{name}`"))
    };
    let (imports, root) = (Regex::new(r"\bcrate::(?:(\w+)|\{([\w, ]+)\})").unwrap(), project("src"));
    for entry in walkdir::WalkDir::new(&root).min_depth(2).into_iter().map(Result::unwrap) {
        if entry.path().extension().is_none_or(|extension| extension != "rs") {
            continue;
        }
        let own = entry.path().strip_prefix(&root).unwrap().iter().next().unwrap().to_str().unwrap();
        let source = fs::read_to_string(entry.path()).unwrap();
        for import in imports.captures_iter(&source).flat_map(|found| found.extract::<1>().1[0].split(", ")) {
            assert!(rank(import) >= rank(own), "{} imports `{import}`", entry.path().display());
        }
    }
}
