//! IGC's dumps, for people to read.

use std::sync::LazyLock;

use diffy::{DiffOptions, Line};
use regex::{Captures, Regex};
use rustc_hash::FxHashMap;

/// A value or a block that has no name, where it is used or, for a block, where it starts.
static NUMBER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)%(?<used>\d+)\b|^(?<block>\d+):").expect("it is fixed"));

#[derive(Clone, Debug)]
pub struct Code {
    /// `ll` for LLVM's IR, or `g4` for vISA's.
    pub extension: &'static str,
    pub text: String,
}

impl Code {
    /// Without the banner, which names the file and its folder.
    pub fn new(name: &str, dump: &str) -> Self {
        let is_banner = |line: &&str| ["; --", "; *** ", "; OCL_"].iter().any(|start| line.starts_with(start));
        let text = dump.split_inclusive('\n').skip_while(is_banner).collect();
        Self { extension: if name.ends_with(".g4") { "g4" } else { "ll" }, text }
    }

    /// Only the functions, or vISA's instructions. The metadata and the declarations are far longer.
    pub fn excerpt(&self) -> String {
        let instructions = || self.text.split_inclusive('\n').filter(|line| !line.starts_with("//")).collect();
        Some(self.functions().concat()).filter(|text| !text.is_empty()).unwrap_or_else(instructions)
    }

    /// What became of the functions or, if those are unchanged, of the rest.
    pub fn diff(&self, after: &Self) -> Option<String> {
        let mut options = DiffOptions::new();
        options.set_original_filename("before.ll").set_modified_filename("after.ll");
        let diff =
            |before: &str, after: &str| (before != after).then(|| options.create_patch(before, after).to_string());
        let name = |function: &str| function.split(['@', '(']).nth(1).map(String::from);
        let before = self.functions();
        let renumbered = after.functions().into_iter().map(|function| {
            let earlier = before.iter().find(|earlier| name(earlier) == name(&function));
            earlier.map_or(function.clone(), |earlier| numbered_like(earlier, &function))
        });
        diff(&before.concat(), &renumbered.collect::<String>()).or_else(|| diff(&self.text, &after.text))
    }

    /// Without their references to metadata, and the lists of blocks' predecessors.
    fn functions(&self) -> Vec<String> {
        static FUNCTION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?ms)^define .*?^}\n").expect("it is fixed"));
        static CLUTTER: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r",? ![\w.]+ !\d+| +; preds = .*").expect("it is fixed"));
        FUNCTION.find_iter(&self.text).map(|function| CLUTTER.replace_all(function.as_str(), "").into()).collect()
    }
}

/// One new instruction moves all the numbers after it. This gives each line of `after` the number that it has in
/// `before`, and calls the others `%new1` and so on.
fn numbered_like(before: &str, after: &str) -> String {
    let defined = |line: &str| {
        let number = line.trim_start().split([' ', ':']).next()?.trim_start_matches('%');
        number.parse::<u32>().ok().map(|_| number.to_owned())
    };
    let masked = [before, after].map(|text| NUMBER.replace_all(text, "%"));
    let mut options = DiffOptions::new();
    let patch = options.set_context_len(before.len()).create_patch(&masked[0], &masked[1]);
    let (mut old, mut new, mut numbers, mut added) = (before.lines(), after.lines(), FxHashMap::default(), 0);
    for line in patch.hunks().iter().flat_map(|hunk| hunk.lines()) {
        let earlier = (!matches!(line, Line::Insert(_))).then(|| old.next().and_then(defined)).flatten();
        let Some(own) = (!matches!(line, Line::Delete(_))).then(|| new.next().and_then(defined)).flatten() else {
            continue;
        };
        added += u32::from(earlier.is_none());
        numbers.insert(own, earlier.unwrap_or_else(|| format!("new{added}")));
    }
    let renumber = |found: &Captures| {
        let (whole, [number]) = found.extract();
        numbers.get(number).map_or(whole.into(), |earlier| whole.replace(number, earlier))
    };
    NUMBER.replace_all(after, renumber).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diff_shows_what_a_pass_did_and_not_the_numbers_that_moved() {
        let code = |body: &str| {
            Code::new("a.ll", &format!("; ----\n; OCL_asm1.ll\ndefine void @k(i32 %0) {{\n{body}}}\n!7 = !{{}}\n"))
        };
        let before = code(
            "  %2 = add i32 %0, 1\n  br label %3\n3:    ; preds = %1\n  %4 = mul i32 %2, %2, !a !7\n  ret i32 %4\n",
        );
        let after = code(
            "  %2 = load i32\n  %3 = add i32 %0, 1\n  br label %4\n4:\n  %5 = mul i32 %3, %2, !a !8\n  ret i32 %5\n",
        );
        let diff = before.diff(&after).unwrap();
        let changed: Vec<_> = diff.lines().skip(2).filter(|line| line.starts_with(['+', '-'])).collect();
        assert_eq!(changed, ["+  %new1 = load i32", "-  %4 = mul i32 %2, %2", "+  %4 = mul i32 %2, %new1"]);
        assert!(before.text.starts_with("define") && before.diff(&before).is_none());
    }
}
