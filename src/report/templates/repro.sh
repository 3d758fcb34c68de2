#!/bin/sh
# Usage: sh repro.sh [MODULE]
# Exits 1 while the failure is there, 0 once the module passes, and 2 if it cannot tell.
{% if runner == "ocloc" %}
# Set OCLOC to try another ocloc.
{% elif runner == "host" %}
# Set DEVICE to part of a device's name, CC to a C compiler, and LAUNCHER to words that go before the host program.
{% endif %}
{% if replayed or runner == "check" %}
# Set SPIRV_SHRINK if spirv-shrink is not on PATH.
{% endif %}
{% set is_stated = pattern or spills_over is not none or slower_than %}
{% macro says(phrases) %}grep -aqF{% for phrase in phrases %} -e {{ phrase|sh }}{% endfor %} "$work/log"{% endmacro %}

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

# Runs its arguments. It leaves their status unless it is stopped, and on its stderr the shell names any signal.
cat >supervise <<'END' || exit 2
work=${0%/*}
trap 'stopped=yes' TERM
{% if memory_kib %}
page=$(getconf PAGESIZE)
while sleep 0.05 && [ ! -s "$work/status" ] && [ -d "$work" ]; do
    cat /proc/[0-9]*/stat | awk -v group=$PPID -v page="$page" '{ sub(/.*\) /, "") } $3 == group { pages += $22 }
        END { exit pages * page / 1024 <= {{ memory_kib }} }' && : >"$work/memory" && kill -KILL 0
done 2>/dev/null &
{% endif %}
(exec "$@" >"$work/output" 2>&1)
status=$?
[ "${stopped-}" ] || echo $status >"$work/status"
{% if memory_kib %}
kill $! 2>/dev/null
{% endif %}
END

# Sets status and ending, and leaves all output in log. Unbuffered, a crashing program keeps its backtrace.
run() {
    rm -f "$work/status" "$work/memory" "$work/output"
    timeout -k 2 {{ timeout }} {{ "stdbuf -o0 " if unbuffered }}env {{ env|sh }} \
{% if unbuffered %}
        "ASAN_OPTIONS=verify_asan_link_order=0:${ASAN_OPTIONS-}" \
{% endif %}
        /bin/sh "$work/supervise" "$@" </dev/null 2>"$work/signal"
    case $? in
    124 | 137) ending=timeout ;;
    *) ending=killed ;;
    esac
    [ -e "$work/output" ] || cannot_tell 'timeout, stdbuf or env is missing'
    LC_ALL=C sed "s|$(printf %s "$work/" | sed 's/[][\.*^$|]/\\&/g')||g" "$work/output" >"$work/log"
    cat "$work/log" "$work/signal"
    [ ! -e "$work/memory" ] || ending=memory
    status=$(cat "$work/status" 2>/dev/null) || return
    case $status in
    0) ending=success ;;
    {{ "125 | " if runner == "host" }}126 | 127) ending=missing ;;
    130 | 137{{ " | 255" if runner == "host" }}) ending=killed ;;
    129 | 143) [ -s "$work/signal" ] && ending=killed || ending=rejection ;;
    141{% for code in fault_codes if runner != "script" %} | {{ code }}{% endfor %}) ending=crash ;;
    *) [ -s "$work/signal" ] && ending=crash || ending=rejection ;;
    esac
{% if runner != "script" %}
    [ $ending = rejection ] && {{ says(caught_faults) }} && ending=crash
{% endif %}
    [ $ending != success ] && {{ says(full_disk) }} && cannot_tell 'the disk is full'
}
{% endif %}
{% if runner == "ocloc" %}

ocloc={{ ocloc|sh }}
command -v "${OCLOC:-$ocloc}" >/dev/null || cannot_tell "there is no ${OCLOC:-$ocloc}; set OCLOC"
{% if constants %}
printf '%s\n' {{ constants|sh }} >constants.txt
{% endif %}

attempt() {
    rm -rf out
    run "${OCLOC:-$ocloc}" {{ arguments|sh }} "$@"
{% if plain_arguments %}
    if {{ says(no_bindful) }}; then
        run "${OCLOC:-$ocloc}" {{ plain_arguments|sh }} "$@"
    fi
{% endif %}
    if [ $ending = rejection ] && {{ says(broken_ocloc) }}; then
        cannot_tell 'this ocloc does not take the device or the flags, or cannot load IGC'
    fi
    cat out/*.bin 2>/dev/null | tr '\0' '\n' >strings
}

lacks_a_kernel() {
    [ -s strings ] || return 1
    # The older format shows a kernel only by its name, which the module inside it has too.
    if grep -aqx '.ze_info' strings; then prefix=.text.; else prefix= && attempt -exclude_ir >/dev/null; fi
    for kernel in {{ kernels|sh }}; do
        tr '\0' '\n' <candidate.spv | grep -aqxF -e "$kernel" || continue
        grep -aqxF -e "$prefix$kernel" strings && continue
        printf 'the binary lacks the kernel %s\n' "$kernel"
        return 0
    done
    return 1
}
{% elif runner == "host" %}

${CC:-cc} -o host "$here/host.c" {{ library }} -lm || built=no

attempt() {
    cd "$here" || exit 2
    eval "set -- ${LAUNCHER-}"
    if [ "${built-}" = no ]; then ending=missing; else run "$@" "$work/host" "$work/candidate.spv" ${DEVICE:+"$DEVICE"}; fi
    cd "$work" || exit 2
{% if spills_over is not none %}
    cp log strings 2>/dev/null
{% endif %}
}
{% elif runner == "script" %}

{% if folder %}
cd {{ folder|sh }} || exit 2
{% elif has_files %}
cp -R "$here/files" files && cd files || exit 2
{% endif %}
{% if has_launch %}
export SPIRV_SHRINK_LAUNCH="$here/launch.toml"
{% endif %}

attempt() {
    run {{ command }} "$work/candidate.spv"
}
{% elif runner == "command" %}

attempt() {
    run {{ command }}
}
{% endif %}
{% if runner != "check" %}

shows_it() {
{% if is_stated %}
{% if pattern %}
    LC_ALL=C.UTF-8 grep -aPzq -e {{ pattern|sh }} log
    case $? in 0) ;; 1) return 1 ;; *) cannot_tell 'grep does not take the pattern' ;; esac
{% endif %}
{% if spills_over is not none %}
    [ $ending = success ] || return 1
    [ -s strings ] || cannot_tell 'there is no binary to read the spills from'
    largest() { sed -n "s/.*$1 *\([0-9][0-9]*\).*/\1/p" "$2" | sort -n | tail -n 1; }
    bytes=$(LC_ALL=C largest spill_size: strings) registers=$(largest 'spilled around' log)
    [ "${bytes:-$((${registers:-0} * {{ register_bytes }}))}" -gt {{ spills_over }} ] || return 1
{% endif %}
{% if slower_than %}
    [ $ending = timeout ]
{% endif %}
{% elif kind == "missing-kernel" and runner == "ocloc" %}
    [ $ending = success ] && lacks_a_kernel
{% else %}
    case $ending in {{ ending }}) ;; *) return 1 ;; esac
{% endif %}
}

# Returns only if the module shows the failure, or passes.
fails() {
{% if replayed %}
    if [ $ending = missing ]; then
        echo 'There is no Intel GPU to run on, so spirv-shrink replays the optimised code on the CPU.'
        spirv_shrink_sees_it
        return
    fi
{% endif %}
    [ $ending != missing ] || cannot_tell 'a program, a library or the device is missing'
    [ $ending != killed ] || cannot_tell 'something else ended the run'
    if shows_it; then
{% if has_empty %}
        cp "$here/empty.spv" "$work/candidate.spv" && attempt >/dev/null
        shows_it && cannot_tell 'even an empty module goes over the limit here'
{% endif %}
        return 0
    fi
    [ $ending = {{ "rejection" if runner == "script" else "success" }} ] || cannot_tell "it fails in another way: $ending"
{% if runner == "ocloc" %}
    [ -s strings ] || {{ says(success) }} || cannot_tell 'ocloc exits 0, but has built nothing'
{% endif %}
{% if runner == "ocloc" and kind != "missing-kernel" %}
    lacks_a_kernel && cannot_tell 'it fails in another way'
{% elif runner in ["script", "command"] %}
    grep -aPq -e {{ missing_program|sh }} "$work/log" && cannot_tell 'a program that it calls is missing'
{% for program in programs %}
    command -v {{ program|sh }} >/dev/null || cannot_tell {{ (program ~ " is missing")|sh }}
{% endfor %}
{% endif %}
    return 1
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
{% if runner == "script" %}
# A script may hide that its compiler never ran. spirv-shrink traces it, where that is installed.
if command -v "${SPIRV_SHRINK:-spirv-shrink}" >/dev/null; then
    "${SPIRV_SHRINK:-spirv-shrink}" check "$work/candidate.spv" --oracle "$here/oracle.toml" --tries 1
    case $? in 0) it_is_there ;; 1) ;; *) cannot_tell 'spirv-shrink does not take that for a pass' ;; esac
fi
{% endif %}
echo 'The failure is gone.'
