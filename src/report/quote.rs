//! Users' text as text, in each language that a report is written in.

use std::sync::LazyLock;

use regex::Regex;

/// Longer inline text is cut, so that no one value can push an issue over its limit.
const LONGEST_INLINE: usize = 400;
const LONGEST_PLAIN_FENCE: usize = 16;

/// A C string literal. `?` is escaped because it could start a trigraph.
pub fn c(text: &str) -> String {
    let escape = |byte: u8| match byte {
        b' '..=b'~' if !br#""\?"#.contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", text.bytes().map(escape).collect::<String>())
}

/// One word of a lit `RUN:` line. `None` if no line can hold it.
pub fn lit(word: &str) -> Option<String> {
    // lit replaces the names of tools even inside quotes, so an empty string splits them.
    static TOOLS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\b(ocloc|not|count|FileCheck|llvm|spirv-as|split-file)\b").expect("it is fixed"));
    let split = |found: &regex::Captures| format!("{}''{}", &found[0][..1], &found[0][1..]);
    let quoted = word.replace('\'', r#"'"'"'"#).replace('%', "%%''");
    (!word.contains(char::is_control)).then(|| format!("'{}'", TOOLS.replace_all(&quoted, split)))
}

/// A markdown code span on one line.
pub fn code(text: &str) -> String {
    let printable = text.chars().map(|character| if character.is_control() { ' ' } else { character });
    let mut line: String = printable.take(LONGEST_INLINE).collect();
    line.extend(text.chars().nth(LONGEST_INLINE).map(|_| '…'));
    let ticks = "`".repeat(longest_backtick_run(&line) + 1);
    let pad = if ticks.len() > 1 || line.is_empty() { " " } else { "" };
    format!("{ticks}{pad}{line}{pad}{ticks}")
}

/// A markdown code block of at most about `room` bytes. If the text is longer, a sentence points at `file`.
pub fn fenced(text: &str, language: &str, room: usize, file: &str) -> String {
    let text = text.trim_end();
    let fence_for = |text| "`".repeat(longest_backtick_run(text).max(2) + 1);
    let start =
        |length: usize| &text[..(0..=length.min(text.len())).rfind(|&at| text.is_char_boundary(at)).unwrap_or(0)];
    let mut shown = start(room);
    // The two fences must fit too, and each is as long as the longest run of backticks.
    if fence_for(shown).len() > LONGEST_PLAIN_FENCE {
        shown = start(room / 3);
    }
    let mut note = String::new();
    if shown.len() < text.len() {
        shown = shown.rsplit_once('\n').map_or(shown, |(whole_lines, _)| whole_lines);
        note = format!("\n\nThat is only the start; `{file}` has all of it.");
    }
    let fence = fence_for(shown);
    format!("{fence}{language}\n{shown}\n{fence}{note}")
}

fn longest_backtick_run(text: &str) -> usize {
    text.split(|character| character != '`').map(str::len).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use pulldown_cmark::{Event, Parser};

    use super::*;

    #[test]
    fn markup_stays_text() {
        for text in ["<b>x</b>", "`a`` [l](u) @name", "```", "a\n````\n# b"] {
            let inline = code(text);
            assert_eq!(Parser::new(&inline).nth(1), Some(Event::Code(text.replace('\n', " ").into())));
            let block = fenced(text, "", 100, "file");
            let events: Vec<_> = Parser::new(&block).collect();
            assert_eq!(events[1..events.len() - 1], [Event::Text(format!("{text}\n").into())]);
        }
    }

    #[test]
    fn a_block_keeps_to_its_room() {
        for text in ["é".repeat(900), "`".repeat(900), "line\n".repeat(900)] {
            let block = fenced(&text, "", 301, "file");
            assert!(block.len() < 400 && block.ends_with("has all of it."), "{block}");
        }
    }
}
