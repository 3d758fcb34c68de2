#!/bin/sh
# Usage: sh repro.sh [MODULE]
# Exits 1 while the failure is there, 0 once it is gone, and 2 if it cannot tell.
{% if runner == "ocloc" %}
# Set OCLOC to try another ocloc.
{% elif runner == "host" %}
# Set DEVICE to part of a device's name, CC to a C compiler, and LAUNCHER to words that go before the host program.
{% endif %}
{% if replayed or runner == "check" %}
# Set SPIRV_SHRINK if spirv-shrink is not on PATH.
{% endif %}
{% set has_threshold = pattern or spills_over is not none %}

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
{% if replayed or runner == "check" %}

spirv_shrink_sees_it() {
    "${SPIRV_SHRINK:-spirv-shrink}" check candidate.spv --oracle "$here/oracle.toml" --tries 1
    case $? in
    0) return 0 ;;
    1) return 1 ;;
    *) cannot_tell 'spirv-shrink is missing, or cannot run this' ;;
    esac
}
{% endif %}
{% if runner != "check" %}

# Sets status, and leaves all output in log. Unbuffered, a crashing program keeps its backtrace.
# The inner sh is there because env takes a program with = in its path for a variable.
run() {
    timeout -k 2 {{ timeout }} {{ "stdbuf -o0 " if unbuffered }}env {{ env|sh }} \
        /bin/sh -c 'exec "$@"' sh "$@" >"$work/log" 2>&1
    status=$?
    cat "$work/log"
}
{% endif %}
{% if runner == "ocloc" %}

ocloc={{ ocloc|sh }}
{% if ocloc != "ocloc" %}
command -v "$ocloc" >/dev/null || ocloc=ocloc
{% endif %}
{% if constants %}
printf '%s\n' {{ constants|sh }} >constants.txt
{% endif %}

attempt() {
    rm -rf out
    run "${OCLOC:-$ocloc}" {{ arguments|sh }}{{ " -exclude_ir" if kind == "missing-kernel" }}
    if grep -Eq 'Cannot get HW Info|Could not determine device|Failed to parse target|Loading of IGC|Invalid option \(arg' log; then
        cannot_tell 'this ocloc does not take the device or the flags'
    fi
{% if kind == "missing-kernel" or spills_over is not none %}
    cat out/*.bin 2>/dev/null | tr '\0' '\n' >strings
{% endif %}
}
{% elif runner == "host" %}

${CC:-cc} -o host "$here/host.c" {{ library }} -lm || built=no

attempt() {
    cd "$here" || exit 2
    if [ "${LAUNCHER+set}" ]; then set -- $LAUNCHER; else set -- {{ launcher|sh }}; fi
    if [ "${built-}" = no ]; then status=125; else run "$@" "$work/host" "$work/candidate.spv" ${DEVICE:+"$DEVICE"}; fi
    cd "$work" || exit 2
{% if spills_over is not none %}
    cp log strings 2>/dev/null
{% endif %}
}
{% elif runner == "script" %}

attempt() {
    cd {{ folder|sh if folder else '"$here"' }} || exit 2
{% if has_launch %}
    export SPIRV_SHRINK_LAUNCH="$here/launch.toml"
{% endif %}
    run {{ command }} "$work/candidate.spv"
}
{% elif runner == "command" %}

attempt() {
    run {{ command }}
}
{% endif %}
{% if runner != "check" %}

fails() {
{% if replayed %}
    if [ "$status" -eq 125 ]; then
        echo 'There is no Intel GPU to run on, so spirv-shrink replays the optimised code on the CPU.'
        spirv_shrink_sees_it
        return
    fi
{% endif %}
    case $status in
    125 | 126 | 127) cannot_tell 'a program, a library or the device is missing' ;;
    124 | 137) {{ "" if awaits_timeout else "cannot_tell 'it ran out of time' " }};;
{% if awaits_timeout and not has_threshold %}
    *) return 1 ;;
{% endif %}
    esac
{% if kind == "script" %}
    [ "$status" -eq 0 ]
{% elif kind == "crash" %}
    [ "$status" -ne 0 ] || return 1
    [ "$status" -gt 128 ] && [ "$status" -lt 160 ] || grep -Eq 'Internal Compiler Error|Sanitizer: ' log
{% elif kind == "missing-kernel" and runner == "ocloc" %}
    [ "$status" -eq 0 ] || cannot_tell 'the build fails'
    if grep -aqx '.ze_info' strings; then prefix=.text.; else prefix=; fi
    for kernel in {{ kernels|sh }}; do
        grep -aqxF -e "$prefix$kernel" strings && continue
        printf 'the binary lacks the kernel %s\n' "$kernel"
        return 0
    done
    return 1
{% elif has_threshold %}
{% if pattern %}
    grep -aPzq -e {{ pattern|sh }} log
    case $? in 0) ;; 1) return 1 ;; *) cannot_tell 'grep does not take the pattern' ;; esac
{% endif %}
{% if spills_over is not none %}
{% if not awaits_timeout %}
    [ "$status" -eq 0 ] || cannot_tell 'the build fails'
{% endif %}
    largest() { sed -n "s/.*$1 *\([0-9][0-9]*\).*/\1/p" "$2" | sort -n | tail -n 1; }
    bytes=$(LC_ALL=C largest spill_size: strings) registers=$(largest 'spilled around' log)
    [ "${bytes:-$((${registers:-0} * {{ register_bytes }}))}" -gt {{ spills_over }} ] || return 1
{% endif %}
{% if awaits_timeout %}
    [ "$status" -eq 124 ] || [ "$status" -eq 137 ]
{% endif %}
{% elif not awaits_timeout %}
    [ "$status" -ne 0 ]
{% endif %}
}
{% endif %}

{% if tries > 1 %}
# A failure can hide from a single run.
{% endif %}
tries={{ tries }}
while [ $((tries -= 1)) -ge 0 ]; do
{% if runner == "check" %}
    spirv_shrink_sees_it && it_is_there
{% else %}
    attempt
    fails && it_is_there
{% endif %}
done
echo 'The failure is gone.'
