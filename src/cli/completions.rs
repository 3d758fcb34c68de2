//! `spirv-shrink completions SHELL`. clap_complete writes the script. It does not expect a first word that is either a
//! command or a file, nor a value that is either a name or a file, so those parts are mended. Its dynamic
//! completion needs no mending, but its interface is unstable, so a script that a user has saved could break at any upgrade.

use anyhow::Result;
use clap::builder::Resettable;
use clap::{Arg, Command};
use clap_complete::Shell;
use regex::Regex;

use crate::targets;

const NAME: &str = env!("CARGO_PKG_NAME");

pub fn script(program: &Command, shell: Shell) -> Result<String> {
    let visible: Vec<_> = program.get_subcommands().filter(|command| !command.is_hide_set()).collect();
    let commands: Vec<_> = visible.iter().map(|command| command.get_name()).chain(["help"]).collect();
    // zsh would expect the command after the input.
    let arguments = program
        .get_arguments()
        .filter(|argument| !(argument.is_hide_set() || shell == Shell::Zsh && argument.is_positional()));
    let mut offered = Command::new(NAME)
        .version(env!("CARGO_PKG_VERSION"))
        .args(arguments.map(without_conflicts))
        .subcommands(visible.into_iter().cloned());
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut offered, NAME, &mut script);
    let (script, targets) = (String::from_utf8(script)?, targets::names().join(" "));
    Ok(match shell {
        Shell::Bash => for_bash(&script, &targets),
        Shell::Zsh => for_zsh(&script, &commands, &targets),
        Shell::Fish => for_fish(&script, &commands, &targets),
        _ => script,
    })
}

/// A conflict may name a positional argument, which may be left out.
fn without_conflicts(argument: &Arg) -> Arg {
    argument.clone().conflicts_with(Resettable::Reset)
}

fn for_bash(script: &str, targets: &str) -> String {
    let oracle = Regex::new(r"--oracle\)\s+COMPREPLY=\(\$\(compgen").expect("it is fixed");
    // It spells the hyphen in our name in two ways, and then matches no command.
    oracle.replace_all(script, format!("$0 -W '{targets}'")).replace("spirv__subcmd__shrink", "spirv__shrink")
}

fn for_zsh(script: &str, commands: &[&str], targets: &str) -> String {
    // Only after a command is the rest of the line another parser's.
    let command = format!("${{(M)words[2]:#({})}}", commands.join("|"));
    script
        .replace(":: :_spirv-shrink_commands", ": :{_spirv-shrink_commands; _files}")
        .replace("\"*::: :->spirv-shrink\"", &format!("\"${{${{{command}:+*::: :->spirv-shrink}}:-*: :_files}}\""))
        .replace(":NAME|FILE:_default", &format!(":NAME|FILE:{{compadd {targets}; _files}}"))
}

fn for_fish(script: &str, commands: &[&str], targets: &str) -> String {
    let flag = Regex::new(r#""__fish_spirv_shrink_needs_command"( -[sl] )"#).expect("it is fixed");
    let in_reduction = format!("\"not __fish_spirv_shrink_using_subcommand {}\"$1", commands.join(" "));
    flag.replace_all(script, in_reduction).replace(" -l oracle ", &format!(" -l oracle -a '{targets}' "))
}
