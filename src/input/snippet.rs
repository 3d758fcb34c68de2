//! Finds OpenCL C and LLVM IR in text: a whole file, the fenced blocks of a report, a mail, or a program's strings.

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};

// Each is a definition with its body, which a declaration or a mention in prose is not.
pattern!(FUNCTION, r"(?m)^[ \t]*define [^\n]*@[^{]*\{(?s:.*?)\}");
pattern!(
    KERNEL,
    r#"(?m)^(?:[^\n`/"]|\*/)*?(?:\b(?:__)?kernel\s+(?:void|__attribute__)|\bvoid\s+kernel\s+\w|\b__kernel\b)"#,
    r"[^;{`]*\)[^;{`]*\{(?s:.*?)\}",
);
pattern!(ASSEMBLY, r"(?m)^[ \t]*Op(?:Capability|MemoryModel|EntryPoint) ");
pattern!(
    HOST_CODE,
    r"(?m)^[^/*\n]*(?:\bcl(?:CreateProgram|BuildProgram)|\bcl(?:::|\.)Program|\bint main\s*\(|pyopencl)"
);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    OpenClC,
    LlvmIr,
}

#[derive(Debug)]
pub struct Snippet {
    pub language: Language,
    /// The lines of the file that it is in, from 0.
    pub lines: Range<usize>,
    pub text: String,
}

/// `named` is the language that the file's name claims. Such a file is taken whole, unless it is a report.
pub fn find(text: &str, named: Option<Language>) -> Vec<Snippet> {
    let lines: Vec<_> = text.lines().collect();
    let blocks = blocks(&lines);
    if let Some(language) = named.filter(|_| blocks.len() == 1) {
        let other = [Language::OpenClC, Language::LlvmIr].into_iter().find(|other| other.is_defined_in(text));
        if language.is_defined_in(text) || other.is_none() && !ASSEMBLY.is_match(text) {
            return vec![Snippet { language, lines: 0..lines.len(), text: text.into() }];
        }
    }
    blocks.iter().flat_map(|(offset, lines)| in_block(*offset, lines)).collect()
}

/// Whether it has a kernel or a function, as a header does not.
pub fn has_definition(text: &str) -> bool {
    !find(text, None).is_empty()
}

/// What lies between fences, on either side, with the number of lines before it. People put a fence on a line of
/// code, where markdown sees none. The parts of a lit test for `split-file` are blocks too.
fn blocks<'a>(lines: &[&'a str]) -> Vec<(usize, Vec<&'a str>)> {
    pattern!(OPENS, r"^\s*(?:[-*] |[0-9]+\. |<\w+>)*(?:`{3,}|~{3,}|<pre>(?:<code>)?)(?:\s*[\w+#.-]*\s*$)?");
    pattern!(CLOSES, r"(?:`{3,}|(?:</code>)?</pre>)\s*$");
    pattern!(PART, r"^(?:;|//)--- \S+\s*$");
    let (mut blocks, mut in_comment) = (vec![(0, Vec::<&str>::new())], false);
    for (at, line) in lines.iter().enumerate() {
        if in_comment || line.trim_start().starts_with("/*") {
            in_comment = !line.contains("*/");
            blocks.last_mut().expect("there is one").1.push(line);
            continue;
        }
        let opening = OPENS.find(line).or_else(|| PART.find(line));
        blocks.extend(opening.map(|_| (at, Vec::new())));
        let rest = &line[opening.map_or(0, |fence| fence.end())..];
        let is_comment = rest.contains("//") || rest.trim_start().starts_with(['*', ';']) && !rest.contains('}');
        let closing = CLOSES.find(rest).filter(|_| !is_comment);
        blocks.last_mut().expect("there is one").1.push(&rest[..closing.map_or(rest.len(), |fence| fence.start())]);
        blocks.extend(closing.map(|_| (at + 1, Vec::new())));
    }
    blocks
}

fn in_block(offset: usize, lines: &[&str]) -> Vec<Snippet> {
    let text = lines.join("\n");
    let without_prose = |language: Language| {
        let first = lines.iter().position(|line| language.may_begin(line))?;
        let end = lines.iter().rposition(|line| language.may_end(line)).filter(|&last| last >= first)? + 1;
        Some(Snippet { language, lines: offset + first..offset + end, text: lines[first..end].join("\n") + "\n" })
    };
    if Language::LlvmIr.is_defined_in(&text) {
        return Vec::from_iter(without_prose(Language::LlvmIr));
    }
    if !text.contains("kernel") || ASSEMBLY.is_match(&text) {
        return Vec::new();
    }
    let strings = in_strings(offset, &text);
    if strings.is_empty() && !HOST_CODE.is_match(&text) && Language::OpenClC.is_defined_in(&text) {
        return Vec::from_iter(without_prose(Language::OpenClC));
    }
    strings
}

/// The OpenCL C that a host program holds: in a raw string of C++, Python or Julia, or in a row of C's literals.
fn in_strings(offset: usize, program: &str) -> Vec<Snippet> {
    pattern!(
        STRING,
        r#"(?s)R"\((.*?)(?:\)"|\z)|R"\w+\((.*?)(?:\)\w+"|\z)|"""(.*?)"""|'''(.*?)'''|((?:"(?:[^"\\\n]|\\.)*"(?:\s|\\\n)*)+)|//[^\n]*"#
    );
    pattern!(LITERAL, r#"(?s)"((?:[^"\\\n]|\\.)*)""#);
    pattern!(ESCAPE, r"(?s)\\(.)");
    let unescape = |escape: &Captures| match &escape[1] {
        "n" => "\n".to_owned(),
        "t" | "r" => " ".to_owned(),
        "\n" => String::new(),
        other => other.to_owned(),
    };
    let (mut snippets, mut counted_to, mut line) = (Vec::new(), 0, offset);
    for found in STRING.captures_iter(program) {
        let Some(string) = found.iter().skip(1).flatten().next() else { continue };
        let text: String = match found.get(5) {
            None => string.as_str().into(),
            Some(row) => LITERAL
                .captures_iter(row.as_str())
                .map(|it| ESCAPE.replace_all(&it[1], unescape).into_owned())
                .collect(),
        };
        if Language::OpenClC.is_defined_in(&text) {
            line += program[counted_to..string.start()].matches('\n').count();
            counted_to = string.start();
            let lines = line..line + string.as_str().trim_end().lines().count();
            snippets.push(Snippet { language: Language::OpenClC, lines, text });
        }
    }
    snippets
}

impl Language {
    pub fn name(self) -> &'static str {
        match self {
            Self::OpenClC => "OpenCL C",
            Self::LlvmIr => "LLVM IR",
        }
    }

    pub fn extension(self) -> &'static str {
        match self {
            Self::OpenClC => "cl",
            Self::LlvmIr => "ll",
        }
    }

    fn is_defined_in(self, text: &str) -> bool {
        match self {
            Self::OpenClC => text.contains("kernel") && KERNEL.is_match(text),
            // Julia may hold a function of IR in a string.
            Self::LlvmIr => text.contains("define ") && !text.contains("llvmcall(") && FUNCTION.is_match(text),
        }
    }

    /// Whether the line is code, rather than the prose or the shell's prompt before it.
    fn may_begin(self, line: &str) -> bool {
        pattern!(
            C,
            r"^\s*(?:#\s*(?:include|define|pragma|if|ifn?def|undef)\b|//|/\*|__\w|(?:typedef|struct|union|enum)\b",
            r"|(?:kernel|static|inline|void|u?(?:char|short|int|long)[0-9]*|(?:half|float|double)[0-9]*|bool)(?:\s+[\w*]+){0,2}\s*$",
            r"|[A-Z_][A-Z_0-9]*\(|(?:\w+[\s*]+){1,5}\w+\(|(?:\w+[\s*]+){1,6}\w+\s*(?:[=\[(].*[;{=]|;)\s*(?:/[/*].*)?$",
            r"|kernel\s+(?:void|__attribute__))",
        );
        pattern!(
            IR,
            r#"^\s*(?:;|source_filename |target \w+ =|(?:define|declare) .*@|attributes #|[%@$!](?:[\w.$-]+|".*") =)"#
        );
        if self == Self::OpenClC { C.is_match(line) } else { IR.is_match(line) }
    }

    fn may_end(self, line: &str) -> bool {
        pattern!(C, r"(?:\}|[\])\w];|\};|\*/)\s*(?://.*)?$|^\s*(?:#\s*endif\b|[A-Z_][A-Z_0-9]*\(.*\)\s*$)");
        match self {
            Self::OpenClC => C.is_match(line),
            Self::LlvmIr => {
                line.trim_end().ends_with('}') || line.trim_start().starts_with('}') || self.may_begin(line)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const C: &str = "typedef struct {\n  int a;\n} s;\n\n__kernel void\nk(global s *p) {\n  p->a = 1;\n}\n";
    const IR: &str = "%s = type { i32 }\ndefine spir_kernel void @k() {\n  ret void\n}\n!0 = !{}\n";

    fn texts(text: &str) -> Vec<String> {
        find(text, None).into_iter().map(|snippet| snippet.text.trim().to_owned() + "\n").collect()
    }

    #[test]
    fn code_is_cut_from_what_surrounds_it() {
        for code in [C, IR] {
            for text in [
                format!("Hi,\nthis kernel crashes (on dg2):\n\n{code}\nAny idea (or fix)?\nBob\n"),
                format!("# Bug\n```c\n{code}```\nIn `kernel void k() {{}}`:\n```\n$ ocloc -file k.cl\n```"),
                format!("<details>\n```\n$ cat k.txt\n{code}$ ocloc -file k.txt\n```"),
                format!("```{}```\nthanks", code.trim()),
                format!("<pre><code>{}</code></pre>", code.trim()),
            ] {
                assert_eq!(texts(&text), [code], "{text}");
            }
        }
        assert_eq!(texts(&format!("```\n{}```\nor\n```llvm\n{IR}```", C.trim())), [C, IR]);
    }

    #[test]
    fn a_host_program_gives_its_strings() {
        let literals: String = C.lines().map(|line| format!("  \"{line}\\n\"\n")).collect();
        for string in [format!("R\"CL({C})CL\""), format!("\"\"\"\n{C}\"\"\""), literals] {
            assert_eq!(texts(&format!("// it's \"odd\nauto s = {string};\nint main() {{ puts(\"kernel\"); }}")), [C]);
        }
        assert!(texts(&format!("auto s = TEXT(\n{C});\nint main() {{}}")).is_empty());
    }

    #[test]
    fn a_mention_is_no_source() {
        for text in [
            "kernel void k();\nint f() {}",
            "// kernel void k() {}",
            "we define it @bob {sic",
            "error: kernel void k() {",
            "__global__ void kernel(int *p) {}",
        ] {
            assert!(texts(text).is_empty(), "{text}");
        }
    }
}
