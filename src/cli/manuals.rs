//! `passes`, `completions` and `man`: what the program says about itself.

use anyhow::{Context, Result};
use clap::Command;
use clap_complete::Shell;

use crate::passes::catalogue;

pub fn passes() -> String {
    let width = catalogue().map(|(name, _)| name.len()).max().unwrap_or(0);
    catalogue().map(|(name, purpose)| format!("{name:width$}  {purpose}\n")).collect()
}

pub fn completions(mut program: Command, shell: Shell) -> Result<String> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut program, env!("CARGO_PKG_NAME"), &mut script);
    // For bash, clap_complete spells the hyphen in our name in two ways, and then matches no command.
    Ok(String::from_utf8(script)?.replace("spirv__subcmd__shrink", "spirv__shrink"))
}

pub fn man_page(mut program: Command, command: Option<&str>) -> Result<String> {
    program.build();
    let page = command.map_or(Some(&program), |name| program.find_subcommand(name));
    let mut text = Vec::new();
    clap_mangen::Man::new(page.context("there is no such command; --help lists them")?.clone()).render(&mut text)?;
    Ok(String::from_utf8(text)?.replace(".SH EXTRA\n", ".SH NOTES\n"))
}
