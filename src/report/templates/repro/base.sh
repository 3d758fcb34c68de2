#!/bin/sh
# Usage: sh repro.sh [MODULE]
# Exits 1 while the failure is there, 0 once the module passes, and 2 if it cannot tell.
{% block help %}{% endblock %}
{% if uses_check %}
# Set SPIRV_SHRINK if spirv-shrink is not on PATH.
{% endif %}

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

[ "$(od -An -N4 -tx1 candidate.spv | tr -d ' ' | sed 's/^07230203$/03022307/')" = 03022307 ] ||
    cannot_tell 'the module is no SPIR-V binary'
{% for name in withheld %}
printenv {{ name|sh }} >/dev/null || cannot_tell {{ ("set " ~ name ~ ", whose value the report leaves out")|sh }}
{% endfor %}
{% if uses_check %}

spirv_shrink_sees_it() {
    "${SPIRV_SHRINK:-spirv-shrink}" check candidate.spv --oracle "$here/oracle.toml" --tries 1
    case $? in
    0) return 0 ;;
    1) return 1 ;;
    *) cannot_tell 'spirv-shrink is missing, or cannot run this' ;;
    esac
}
{% endif %}
{% block functions %}{% endblock %}

{% if tries > 1 %}
# A failure can hide from a single run.
{% endif %}
tries={{ tries }}
while [ $((tries -= 1)) -ge 0 ]; do
{% block try %}{% endblock %}
done
{% block before_gone %}{% endblock %}
echo 'The failure is gone.'
