//! The table in docs/architecture.md is the rule: each part imports only those below it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use regex::Regex;

use crate::support::project;

/// The first name of each path that starts with `root::`, also inside braces.
fn imports(source: &str, root: &str) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for rest in source.split(&format!("{root}::")).skip(1) {
        let (mut depth, mut starts_a_path) = (0, true);
        for (at, character) in rest.char_indices() {
            if starts_a_path && character.is_alphabetic() {
                names.insert(rest[at..].split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap().into());
                starts_a_path = false;
            }
            depth += i32::from(character == '{') - i32::from(character == '}');
            starts_a_path |= depth == 1 && character == ',';
            if depth == 0 {
                break;
            }
        }
    }
    names
}

/// Each Rust file under the folder, with its text.
fn sources(folder: &str) -> impl Iterator<Item = (PathBuf, String)> {
    let paths = walkdir::WalkDir::new(project(folder)).into_iter().map(|entry| entry.unwrap().into_path());
    let paths = paths.filter(|path| path.extension().is_some_and(|extension| extension == "rs"));
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
}

#[test]
fn nested_imports_are_seen() {
    let found = imports("use crate::{a::{x, y}, b};\nfn f() { crate::c::g(1, z) }", "crate");
    assert_eq!(Vec::from_iter(found), ["a", "b", "c"]);
}

#[test]
fn imports_point_down() {
    let page = fs::read_to_string(project("docs/architecture.md")).unwrap();
    let rows = Regex::new(r"(?m)^\| `(\w+)` \|").unwrap();
    let layers: Vec<_> = rows.captures_iter(&page).map(|row| row.extract::<1>().1[0]).collect();
    let folders = fs::read_dir(project("src")).unwrap().map(Result::unwrap).filter(|entry| entry.path().is_dir());
    for own in folders.map(|entry| entry.file_name().into_string().unwrap()) {
        let rank = layers.iter().position(|layer| *layer == own).unwrap_or_else(|| panic!("the table lacks `{own}`"));
        for (path, source) in sources(&format!("src/{own}")) {
            for import in imports(&source, "crate") {
                assert!(layers[rank..].contains(&&*import), "{} imports `{import}`", path.display());
            }
        }
    }
}

#[test]
fn the_files_of_batch_and_report_import_in_no_circle() {
    for folder in ["src/batch", "src/report"] {
        let name = |path: PathBuf| path.file_stem().unwrap().to_str().unwrap().to_owned();
        let mut left: BTreeMap<_, _> = sources(folder)
            .map(|(path, text)| (name(path), imports(&text.replace("use super::*", ""), "super")))
            .collect();
        let files: BTreeSet<_> = left.keys().cloned().collect();
        assert!(left.values().all(|imported| imported.is_subset(&files)), "a file imports from {folder}/mod.rs");
        while let Some(leaf) = left.iter().find(|(_, uses)| uses.iter().all(|used| !left.contains_key(used))) {
            left.remove(&leaf.0.clone());
        }
        assert!(left.is_empty(), "{left:?}");
    }
}
