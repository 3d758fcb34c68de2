//! `passes` and `man`: what the program says about itself.

use anyhow::{Context, Result};
use clap::Command;

use crate::passes::catalogue;

pub fn passes() -> String {
    let width = catalogue().map(|(name, _)| name.len()).max().unwrap_or(0);
    catalogue().map(|(name, purpose)| format!("{name:width$}  {purpose}\n")).collect()
}

pub fn man_page(mut program: Command, command: Option<&str>) -> Result<String> {
    program.build();
    let page = command.map_or(Some(&program), |name| program.find_subcommand(name));
    let mut text = Vec::new();
    clap_mangen::Man::new(page.context("there is no such command; --help lists them")?.clone()).render(&mut text)?;
    Ok(String::from_utf8(text)?.replace(".SH EXTRA\n", ".SH NOTES\n"))
}
