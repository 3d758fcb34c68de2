//! A module as text for people to read.

use std::sync::LazyLock;

use anyhow::Result;
use regex::{Captures, Regex};
use rustc_hash::FxHashSet;

use crate::spirv::tools::{self, Style};
use crate::spirv::{Module, Op};

/// A string, which is left alone, or an id, with its indentation if it is being defined.
static TOKEN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?ms)"(?:[^"\\]|\\.)*"|(?<indent>^ *)?%(?<id>\w+)"#).expect("it is fixed"));
/// Where spirv-dis ends a result id.
const RESULT_WIDTH: usize = 12;

/// In the readable style, an id with no name is called after its instruction and its number, as in `%select_18`.
pub fn listing(module: &Module, style: Style) -> Result<String> {
    let text = tools::disassemble(module, style)?;
    if style == Style::RawIds {
        return Ok(text);
    }
    let taken: FxHashSet<_> = TOKEN.captures_iter(&text).filter_map(|token| Some(token.name("id")?.as_str())).collect();
    let rename = |token: &Captures| {
        let definition = module.def(token.name("id")?.as_str().parse().ok()?)?;
        let stem = match definition.op {
            Op::FunctionParameter => "arg".into(),
            Op::Constant => "constant".into(),
            Op::Label => "block".into(),
            Op::TypeFunction => "signature".into(),
            op => format!("{op:?}").trim_start_matches("Constant").to_lowercase(),
        };
        let name = Some(format!("{stem}_{}", definition.result)).filter(|name| !taken.contains(name.as_str()))?;
        let width = if token.name("indent").is_some() { RESULT_WIDTH } else { 0 };
        Some(format!("{:>width$}", format!("%{name}")))
    };
    Ok(TOKEN.replace_all(&text, |token: &Captures| rename(token).unwrap_or_else(|| token[0].into())).into())
}
