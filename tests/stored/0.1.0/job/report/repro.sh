#!/bin/sh
# Usage: sh repro.sh [MODULE]
# Exits 1 while the failure is there, 0 once it is gone, and 2 if it cannot tell.
# Set SPIRV_SHRINK if spirv-shrink is not on PATH.

here=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd) && work=$(mktemp -d) || exit 2
trap 'rm -rf "$work"' EXIT
trap 'exit 2' HUP INT TERM
cp -- "${1:-$here/module.spv}" "$work/candidate.spv" && cd "$work" || exit 2
ulimit -c 0

cannot_tell() {
    printf 'cannot tell: %s\n' "$1" >&2
    exit 2
}

it_is_there() {
    echo 'The failure is there.'
    exit 1
}

spirv_shrink_sees_it() {
    "${SPIRV_SHRINK:-spirv-shrink}" check candidate.spv --oracle "$here/oracle.toml" --tries 1
    case $? in
    0) return 0 ;;
    1) return 1 ;;
    *) cannot_tell 'spirv-shrink is missing, or cannot run this' ;;
    esac
}

# A failure can hide from a single run.
tries=2
while [ $((tries -= 1)) -ge 0 ]; do
    spirv_shrink_sees_it && it_is_there
done
echo 'The failure is gone.'
