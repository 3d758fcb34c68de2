//! The completion scripts, in the real shells.

use std::fs;
use std::process::Command;

use crate::support::{expect, shrink, tool};

/// What is typed after our name, and the one word that it becomes.
const LINES: [(&str, &str); 8] = [
    ("che", "check"),
    ("devi", "devices"),
    ("--anon", "--anonymize"),
    ("crash.spv --anon", "--anonymize"),
    ("batch --no-rep", "--no-reports"),
    ("crash.spv --oracle lev", "level-zero"),
    ("check crash.spv --oracle lev", "level-zero"),
    ("crash.spv --oracle my", "my.toml"),
];

/// `complete` prints the candidates for the line in `$LINE`, with the script in the file `_spirv-shrink`.
fn assert_completes(shell: &str, complete: &str, more_lines: &[(&str, &str)]) {
    let folder = tempfile::tempdir().unwrap();
    let script = expect(0, shrink(folder.path()).args(["completions", shell])).stdout;
    for (name, text) in [("_spirv-shrink", script.as_str()), ("crash.spv", ""), ("my.toml", "")] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    for (line, word) in LINES.iter().chain(more_lines) {
        let mut command = Command::new(tool(shell));
        command.args(["-c", complete]).env("LINE", format!("spirv-shrink {line}")).env("HOME", folder.path());
        assert_eq!(expect(0, command.current_dir(&folder)).stdout.trim(), *word, "{line}");
    }
}

#[test]
fn bash_completes() {
    let complete = r#". ./_spirv-shrink; COMP_WORDS=($LINE); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _spirv__shrink spirv-shrink "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}""#;
    assert_completes("bash", complete, &[]);
}

#[needs::executable("fish")]
#[test]
fn fish_completes() {
    assert_completes("fish", "source ./_spirv-shrink; complete -C $LINE | cut -f1", &[("cra", "crash.spv")]);
}

#[needs::executable("zsh")]
#[test]
fn zsh_completes() {
    // It completes only at a terminal. The first prompt gets the line and a tab, and then says the last word.
    let complete = r#"zmodload zsh/zpty
        print -r 'fpath=($PWD $fpath); autoload -U compinit; compinit -u -D
            say() { print -r -- ${${(z)BUFFER}[-1]} >word; exit }; zle -N say; bindkey "^G" say
            zle-line-init() { zle -U "$LINE$(printf "\t\a")" }; zle -N zle-line-init' >.zshrc
        zpty -b shell zsh -di
        while zpty -t shell && ((SECONDS < 120)); do zpty -r shell screen || sleep 0.02; done
        cat word && rm word"#;
    assert_completes("zsh", complete, &[("cra", "crash.spv"), ("check cra", "crash.spv")]);
}
