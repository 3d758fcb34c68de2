//! Takes off what a pager, a web page or a mail program puts before each line.
//!
//! Code may begin a line with a digit or `>` too, as LLVM's labels and a table's rows do. So a stretch of lines loses
//! its margin only if the margin also stands before something that no such line holds: a [`LANDMARK`].

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

/// The start of a module, of a function or of a command, after any margin.
static LANDMARK: LazyLock<Regex> = LazyLock::new(|| {
    let spirv = r"Op(?:Capability|MemoryModel|EntryPoint) +[A-Z]|OpFunctionEnd";
    let opencl_c = r#"[^/;"*]*?(?:__kernel\b|kernel\s+(?:void|__attribute__)|void\s+kernel\s+\w|kernel\s*$)"#;
    Regex::new(&format!(r"^[\s>|│:.)0-9]*(?:{spirv}|define .*@|(?:;|//)\s*RUN:|{opencl_c})")).expect("it is fixed")
});
/// So many lines with no number may lie between two that have one, as when a long line was wrapped.
const LONGEST_GAP: usize = 2;
const SHORTEST_COLUMN: usize = 3;

/// Every line stays in its place.
pub fn without_margins(text: &str) -> String {
    let mut lines: Vec<&str> = text.split('\n').collect();
    unquote(&mut lines);
    blank_columns(&mut lines);
    unnumber(&mut lines);
    unquote(&mut lines);
    lines.join("\n")
}

/// The line after each of its quote marks in turn.
fn after_quotes(line: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(line), |line| line.trim_start().strip_prefix('>')).skip(1)
}

fn unquote(lines: &mut [&str]) {
    let is_quoted = |line: &&str| line.trim_start().starts_with('>') || line.trim().is_empty();
    for stretch in lines.split_mut(|line| !is_quoted(line)) {
        // A further mark than the landmark has belongs to the code.
        let landmarks = stretch.iter().filter(|line| LANDMARK.is_match(line));
        let depth = landmarks.map(|line| after_quotes(line).count()).max().unwrap_or(0);
        for line in stretch {
            if let Some(rest) = after_quotes(line).take(depth).last() {
                *line = rest.strip_prefix(' ').unwrap_or(rest);
            }
        }
    }
}

/// A web page's numbers, each on a line of its own, and the bars of the table that they were in.
fn blank_columns(lines: &mut [&str]) {
    let alone: Vec<(usize, u32)> =
        lines.iter().enumerate().filter_map(|(at, line)| Some((at, line.trim().parse().ok()?))).collect();
    let follows = |a: &(usize, u32), b: &(usize, u32)| b.1.checked_sub(a.1) == Some(1) && b.0 - a.0 <= LONGEST_GAP + 1;
    for column in alone.chunk_by(follows).filter(|column| column.len() >= SHORTEST_COLUMN) {
        // Beside other numbered lines, these are the blank lines of a listing, which need their numbers.
        let (first, last) = (column[0], column[column.len() - 1]);
        let next = lines.get(last.0 + 1).and_then(|line| after_number(line, u64::from(last.1) + 1));
        let previous = first.0.checked_sub(1).zip(first.1.checked_sub(1));
        if next.or(previous.and_then(|(at, number)| after_number(lines[at], number.into()))).is_some() {
            continue;
        }
        column.iter().for_each(|&(at, _)| lines[at] = "");
        if let Some(bar) = lines.get_mut(last.0 + 1).filter(|line| line.trim() == "|") {
            *bar = "";
            let closing = lines[last.0 + 1..].iter_mut().find(|line| line.trim() == "|");
            closing.into_iter().for_each(|bar| *bar = "");
        }
    }
}

fn before_number(line: &str) -> &str {
    line.trim_start_matches(|c: char| c.is_whitespace() || c == '|')
}

/// Digits may follow, since line 25 of LLVM IR can read `2510:`.
fn after_number(line: &str, number: u64) -> Option<&str> {
    before_number(line).trim_start_matches('0').strip_prefix(&number.to_string())
}

fn unnumber(lines: &mut [&str]) {
    let mut start = 0;
    while start < lines.len() {
        let (span, rests) = numbered_from(lines, start);
        if rests.iter().any(|&(at, _)| LANDMARK.is_match(lines[at])) {
            let all_begin = |mark: &char| {
                rests.iter().all(|(_, rest)| rest.trim().is_empty() || rest.trim_start().starts_with(*mark))
            };
            let mark = [':', '|', '│', '.', ')'].into_iter().find(all_begin);
            for &(at, rest) in &rests {
                let rest = mark.and_then(|mark| rest.trim_start().strip_prefix(mark)).unwrap_or(rest);
                lines[at] = rest.strip_prefix([' ', '\t']).unwrap_or(rest);
            }
        }
        start = span.end;
    }
}

/// The lines whose numbers count up from that of `start`, each with what follows its number. The span is not empty.
fn numbered_from<'a>(lines: &[&'a str], start: usize) -> (Range<usize>, Vec<(usize, &'a str)>) {
    let digits = before_number(lines[start]).split(|c: char| !c.is_ascii_digit()).next().unwrap_or_default();
    let (mut rests, mut end, mut gap) = (Vec::new(), start + 1, 0);
    let Ok(first @ 1..) = digits.parse::<u32>() else { return (start..end, rests) };
    for (at, line) in lines.iter().enumerate().skip(start) {
        if let Some(rest) = after_number(line, u64::from(first) + rests.len() as u64) {
            rests.push((at, rest));
            (end, gap) = (at + 1, 0);
        } else if !line.trim().is_empty() {
            gap += 1;
            if gap > LONGEST_GAP {
                break;
            }
        }
    }
    (start..end, rests)
}

#[cfg(test)]
mod tests {
    use super::without_margins;

    const IR: &str =
        "; RUN: llvm-as %s\ndefine void @k() {\nbr label %1\n1: br label %2\n2: br label %3\n\n\n\n3:\nret void\n}";
    const C: &str = "/* 1. one\n2. two\n3. three */\nconstant int t[] = {\n1,\n2,\n3\n};\n\
                     kernel void k(global int *p) {\n*p = *p\n>> 2\n> 1\n|\n4;\n}";

    #[test]
    fn code_that_looks_like_a_margin_stays() {
        for text in [IR, C, "1: ; define void @f\n2: // kernel void k\n> 3 OpCapability lines"] {
            assert_eq!(without_margins(text), text);
        }
    }

    #[test]
    fn every_margin_comes_off() {
        let margins: [fn(usize) -> String; 11] = [
            |n| format!("{n:6}\t"),
            |n| format!("{n}"),
            |n| format!("{}:", n + 95),
            |n| format!("{n:3} | "),
            |n| format!("{n:03}| "),
            |n| format!("{n}. "),
            |n| format!("{n:4}   │ "),
            |_| "> ".into(),
            |_| " > >> ".into(),
            |n| format!("> > {n:6}\t"),
            |n| format!("{n} > "),
        ];
        for (text, margin) in [IR, C].into_iter().flat_map(|text| margins.map(|margin| (text, margin))) {
            let pasted: Vec<_> = text.lines().zip(1..).map(|(line, number)| margin(number) + line).collect();
            assert_eq!(without_margins(&pasted.join("\n")), text, "{}", margin(1));
        }
    }

    #[test]
    fn a_column_of_numbers_is_blanked() {
        assert_eq!(without_margins(&format!("1\n2\n3\n|\n{IR}\n|")), format!("\n\n\n\n{IR}\n"));
        assert_eq!(without_margins("1\nkernel void k()\n2\n{\n3\n}"), "\nkernel void k()\n\n{\n\n}");
    }
}
