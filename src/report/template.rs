//! The report's templates. Nothing is escaped for them: each use of a user's text names its filter.

use anyhow::Result;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, Value};
use serde::Serialize;

use super::quote;
use crate::oracle::values;

macro_rules! templates {
    ($($name:literal),* $(,)?) => { [$(($name, include_str!(concat!("templates/", $name)))),*] };
}

const TEMPLATES: [(&str, &str); 11] = templates![
    "issue.md",
    "host/main.c",
    "host/opencl.c",
    "host/level-zero.c",
    "repro/base.sh",
    "repro/run.sh",
    "repro/check.sh",
    "repro/command.sh",
    "repro/host.sh",
    "repro/ocloc.sh",
    "repro/script.sh",
];

pub fn render(name: &str, data: &impl Serialize) -> Result<String> {
    let mut templates = Environment::new();
    templates.set_syntax(SyntaxConfig::builder().trim_blocks(true).keep_trailing_newline(true).build()?);
    templates.add_filter("sh", sh);
    templates.add_filter("in_log", in_log);
    templates.add_filter("c", quote::c);
    templates.add_filter("code", quote::code);
    templates.add_filter("fenced", quote::fenced);
    TEMPLATES.iter().try_for_each(|(name, source)| templates.add_template(name, source))?;
    Ok(templates.get_template(name)?.render(Serde(data))?)
}

/// A word, or a list of words.
fn sh(words: &Value) -> Result<String, minijinja::Error> {
    match words.as_str() {
        Some(word) => Ok(values::join(&[word])),
        None => Ok(values::join(&words.try_iter()?.map(|word| word.to_string()).collect::<Vec<_>>())),
    }
}

/// A command of `repro.sh` that succeeds if the last run printed one of the phrases.
fn in_log(phrases: Vec<String>) -> String {
    let patterns: Vec<_> = phrases.iter().flat_map(|phrase| ["-e", phrase]).collect();
    format!("grep -aqF {} \"$work/log\"", values::join(&patterns))
}
