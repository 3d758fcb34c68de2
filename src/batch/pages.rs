//! `index.html` and `junit.xml`. The templates escape every value.

use std::collections::BTreeMap;

use anyhow::Result;
use minijinja::value::Serde;
use minijinja::{Environment, Value, context};

use super::group::Group;
use super::layout;
use super::record::{Failure, Reduction, Status};
use super::results::Results;
use super::summary::Summary;

const TEMPLATES: [(&str, &str); 2] =
    [(layout::INDEX, include_str!("index.html.jinja")), (layout::JUNIT, include_str!("junit.xml.jinja"))];
const PLOT_WIDTH: f64 = 400.0;
const PLOT_HEIGHT: f64 = 120.0;

/// With `summary.json`.
pub fn write(summary: &Summary, results: &Results) -> Result<()> {
    results.write(layout::SUMMARY, &summary.to_json()?)?;
    let mut environment = Environment::new();
    environment.add_filter("url", url);
    let title = |group: &Group| (group.id.clone(), format!("{} {}", group.status.name(), group.title()));
    let values = context! {
        headline => summary.headline(),
        groups => summary.groups.iter().map(view).collect::<Vec<_>>(),
        titles => summary.groups.iter().map(title).collect::<BTreeMap<_, _>>(),
        cases => Serde(&summary.cases),
        failures => summary.count(Status::Fails),
        errors => summary.count(Status::Error),
        skipped => summary.count(Status::NotRun),
    };
    let page = |(name, template)| {
        let text = environment.render_named_str(name, template, values.clone())?;
        results.write(name, &text.replace(is_forbidden, "\u{fffd}"))
    };
    TEMPLATES.into_iter().try_for_each(page)
}

/// XML has no way to write most control characters, and compilers' logs do hold them.
fn is_forbidden(character: char) -> bool {
    character.is_control() && !matches!(character, '\n' | '\t') || matches!(character, '\u{fffe}' | '\u{ffff}')
}

/// The group's own fields, and what is worked out from them.
fn view(group: &Group) -> Value {
    let merged = group.failures.iter().filter(|&other| *other != group.failure);
    context! {
        title => group.title(),
        merged => merged.map(Failure::title).collect::<Vec<_>>(),
        plot => group.reduction.as_ref().and_then(plot),
        ..Value::from(Serde(group))
    }
}

fn url(path: &str) -> String {
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/-._".contains(&byte);
    path.bytes().map(|byte| if plain(byte) { char::from(byte).into() } else { format!("%{byte:02X}") }).collect()
}

/// Size over calls as a step line. Sizes are on a log scale, since most of the calls go into the last few instructions.
fn plot(reduction: &Reduction) -> Option<Value> {
    let top = reduction.history.iter().map(|point| point.instructions).max()?;
    let bottom = reduction.instructions;
    if bottom >= top {
        return None;
    }
    let height = |size: usize| (size.max(1) as f64 / bottom.max(1) as f64).ln();
    let x = |calls: u64| PLOT_WIDTH * calls as f64 / reduction.oracle_calls.max(1) as f64;
    let y = |size| PLOT_HEIGHT * (1.0 - height(size) / height(top).max(f64::EPSILON));
    let steps = reduction.history.iter().map(|to| format!("H{:.1}V{:.1}", x(to.oracle_calls), y(to.instructions)));
    let path = format!("M0 {:.1}{}H{PLOT_WIDTH}", y(top), steps.collect::<String>());
    Some(context! { path, top, bottom })
}
