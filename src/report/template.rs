//! The report's templates. Nothing is escaped for them: each use of a user's text names its filter.

use anyhow::Result;
use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, Value};

use super::quote;

const TEMPLATES: [(&str, &str); 5] = [
    ("issue.md", include_str!("templates/issue.md")),
    ("repro.sh", include_str!("templates/repro.sh")),
    ("host.c", include_str!("templates/host.c")),
    ("opencl.c", include_str!("templates/opencl.c")),
    ("level_zero.c", include_str!("templates/level_zero.c")),
];

pub fn render(name: &str, context: Value) -> Result<String> {
    let mut templates = Environment::new();
    templates.set_syntax(SyntaxConfig::builder().trim_blocks(true).keep_trailing_newline(true).build()?);
    templates.add_filter("sh", sh);
    templates.add_filter("c", |text: &str| quote::c(text));
    templates.add_filter("code", |text: &str| quote::code(text));
    templates.add_filter("fenced", |text: &str, language: &str, room: usize, file: &str| {
        quote::fenced(text, language, room, file)
    });
    TEMPLATES.iter().try_for_each(|(name, source)| templates.add_template(name, source))?;
    Ok(templates.get_template(name)?.render(context)?)
}

/// A word, or a list of words.
fn sh(words: &Value) -> Result<String, minijinja::Error> {
    match words.as_str() {
        Some(word) => Ok(quote::sh(word)),
        None => Ok(words.try_iter()?.map(|word| quote::sh(&word.to_string())).collect::<Vec<_>>().join(" ")),
    }
}
