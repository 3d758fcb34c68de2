//! `index.html` and `junit.xml`. The templates escape every value.

use std::fmt::Write;

use anyhow::Result;
use minijinja::{Environment, Value, context};
use serde_json::Value as Json;

use super::record::{Reduction, Status};
use super::summary::Summary;

const TEMPLATES: [(&str, &str); 2] =
    [("index.html", include_str!("index.html.jinja")), ("junit.xml", include_str!("junit.xml.jinja"))];
const PLOT_WIDTH: f64 = 400.0;
const PLOT_HEIGHT: f64 = 120.0;

/// Each page's file name and text.
pub fn render(summary: &Summary) -> Result<Vec<(&'static str, String)>> {
    let mut environment = Environment::new();
    environment.add_filter("url", url);
    let mut data = serde_json::to_value(summary)?;
    let mut titles = serde_json::Map::new();
    for (index, group) in summary.groups.iter().enumerate() {
        let view = &mut data["groups"][index];
        view["title"] = group.failure.title().into();
        view["merged"] =
            group.failures.iter().filter(|&other| *other != group.failure).map(|other| other.title()).collect();
        view["plot"] = group.reduction.as_ref().and_then(plot).into();
        titles.insert(group.id.clone(), format!("{} {}", group.status.name(), group.failure.title()).into());
    }
    let [failures, errors, skipped] =
        [Status::Fails, Status::Error, Status::NotRun].map(|status| summary.count(status));
    let (night, titles) = (value(data), value(titles.into()));
    let values = context! { night, titles, failures, errors, skipped, headline => summary.headline() };
    let page = |(name, template)| Ok((name, environment.render_named_str(name, template, values.clone())?));
    TEMPLATES.into_iter().map(page).collect()
}

/// XML has no way to write most control characters, and compilers' logs do hold them.
fn value(json: Json) -> Value {
    let forbidden = |c: char| c.is_control() && !matches!(c, '\n' | '\t') || matches!(c, '\u{fffe}' | '\u{ffff}');
    match json {
        Json::Null => ().into(),
        Json::Bool(truth) => truth.into(),
        Json::Number(number) => number.as_u64().map_or_else(|| number.as_f64().into(), Value::from),
        Json::String(text) => text.replace(forbidden, "\u{fffd}").into(),
        Json::Array(items) => items.into_iter().map(value).collect::<Vec<_>>().into(),
        Json::Object(fields) => fields
            .into_iter()
            .map(|(name, field)| (name, value(field)))
            .collect::<std::collections::BTreeMap<_, _>>()
            .into(),
    }
}

fn url(path: &str) -> String {
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/-._".contains(&byte);
    path.bytes().map(|byte| if plain(byte) { char::from(byte).into() } else { format!("%{byte:02X}") }).collect()
}

/// Size over calls as a step line. Sizes are on a log scale, since most of the calls go into the last few instructions.
fn plot(reduction: &Reduction) -> Option<Json> {
    let top = reduction.history.iter().map(|point| point.instructions).max()?;
    let bottom = Some(reduction.instructions).filter(|&bottom| bottom < top)?;
    let height = |size: usize| (size.max(1) as f64 / bottom.max(1) as f64).ln();
    let y = |size| PLOT_HEIGHT * (1.0 - height(size) / height(top).max(f64::EPSILON));
    let mut path = format!("M0 {:.1}", y(top));
    for point in &reduction.history {
        let x = PLOT_WIDTH * point.oracle_calls as f64 / reduction.oracle_calls.max(1) as f64;
        write!(path, "H{x:.1}V{:.1}", y(point.instructions)).ok()?;
    }
    Some(serde_json::json!({ "path": format!("{path}H{PLOT_WIDTH}"), "top": top, "bottom": bottom }))
}
