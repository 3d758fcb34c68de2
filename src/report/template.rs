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
    templates.add_filter("c", quote::c);
    templates.add_filter("code", quote::code);
    templates.add_filter("fenced", quote::fenced);
    TEMPLATES.iter().try_for_each(|(name, source)| templates.add_template(name, source))?;
    Ok(templates.get_template(name)?.render(context)?)
}

/// A word, or a list of words.
fn sh(words: &Value) -> Result<String, minijinja::Error> {
    match words.as_str() {
        Some(word) => Ok(quote::sh(word)),
        None => Ok(quote::sh_words(words.try_iter()?.map(|word| word.to_string()))),
    }
}
