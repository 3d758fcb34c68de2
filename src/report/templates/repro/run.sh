{# For a target that is run as a program. One that extends this defines `attempt`. #}
{% extends "repro/base.sh" %}
{% block functions %}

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
    {{ more_if_missing }}126 | 127) ending=missing ;;
    130 | 137{{ more_if_killed }}) ending=killed ;;
    129 | 143) [ -s "$work/signal" ] && ending=killed || ending=rejection ;;
    141{% for code in fault_codes if not status_is_verdict %} | {{ code }}{% endfor %}) ending=crash ;;
    *) [ -s "$work/signal" ] && ending=crash || ending=rejection ;;
    esac
{% if not status_is_verdict %}
    [ $ending = rejection ] && {{ caught_faults|in_log }} && ending=crash
{% endif %}
    [ $ending != success ] && {{ full_disk|in_log }} && cannot_tell 'the disk is full'
}
{% block attempt %}{% endblock %}

shows_it() {
{% if patterns or spills_over is not none or slower_than %}
{% for pattern in patterns %}
    LC_ALL=C.UTF-8 grep -aPzq -e {{ pattern|sh }} log
    case $? in 0) ;; 1) return 1 ;; *) cannot_tell 'grep does not take the pattern' ;; esac
{% endfor %}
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
{% else %}
{% block shows_its_kind %}
    case $ending in {{ ending }}) ;; *) return 1 ;; esac
{% endblock %}
{% endif %}
}

# Returns only if the module shows the failure, or passes.
fails() {
{% block before_judging %}{% endblock %}
    [ $ending != missing ] || cannot_tell 'a program, a library or the device is missing'
    [ $ending != killed ] || cannot_tell 'something else ended the run'
    if shows_it; then
{% if has_empty %}
        cp "$here/empty.spv" "$work/candidate.spv" && attempt >/dev/null
        shows_it && cannot_tell 'even an empty module goes over the limit here'
{% endif %}
        return 0
    fi
    [ $ending = {{ "rejection" if status_is_verdict else "success" }} ] || cannot_tell "it fails in another way: $ending"
{% block before_passing %}{% endblock %}
{% if repro.missing_program %}
    grep -aPq -e {{ repro.missing_program|sh }} "$work/log" && cannot_tell 'a program that it calls is missing'
{% for program in programs %}
    command -v {{ program|sh }} >/dev/null || cannot_tell {{ (program ~ " is missing")|sh }}
{% endfor %}
{% endif %}
    return 1
}
{% endblock %}
{% block try %}
    attempt
    fails && it_is_there
{% endblock %}
