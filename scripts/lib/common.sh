# shellcheck shell=bash
# Where the tools go, and what every part of scripts/install uses.

scripts=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
readonly scripts
readonly tools=${XDG_CACHE_HOME:-$HOME/.cache}/spirv-shrink/tools
readonly bin=$tools/bin

fail() {
    printf 'error: %s\n' "$*" >&2
    exit 2
}

has() {
    command -v "$1" >/dev/null
}

need_cargo() {
    has cargo || PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin
    has cargo || fail "cargo is not on PATH; install Rust $(sed -n 's/^rust-version = "\(.*\)"/\1/p' "$scripts/../Cargo.toml") or later with rustup"
}

# once NAME COMMAND...: runs COMMAND with a new folder as its first argument, unless it has filled one already.
once() {
    local -r folder=$tools/$1
    shift
    [[ -f $folder.done && -d $folder && $(<"$folder.done") == "$*" ]] && return
    printf 'Installing into %s\n' "$folder"
    rm -rf -- "$folder" "$folder.done"
    "$1" "$folder" "${@:2}"
    printf '%s\n' "$*" >"$folder.done"
}

# wrapper NAME WORD...: a command that runs the words and then its own arguments.
wrapper() {
    local -r file=$bin/$1
    shift
    # A new file takes the old one's place, because a reduction may be running that.
    printf '#!/bin/sh\nexec %s "$@"\n' "${*@Q}" >"$file.new"
    chmod +x "$file.new"
    if cmp -s "$file.new" "$file"; then rm "$file.new"; else mv -f "$file.new" "$file"; fi
}
