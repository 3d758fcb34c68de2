{% extends "repro/run.sh" %}
{% set uses_check = repro.is_replayed %}
{# The host program exits 125 if it cannot tell, and ssh 255 if it loses its connection. #}
{% set more_if_missing, more_if_killed = "125 | ", " | 255" %}
{% block help %}
# Set DEVICE to part of a device's name, CC to a C compiler, and LAUNCHER to words that go before the host program.
{% endblock %}
{% block attempt %}

${CC:-cc} -o host "$here/host.c" {{ repro.linker_flag }} -lm || built=no

attempt() {
    cd "$here" || exit 2
    eval "set -- ${LAUNCHER-}"
    if [ "${built-}" = no ]; then ending=missing; else run "$@" "$work/host" "$work/candidate.spv" ${DEVICE:+"$DEVICE"}; fi
    cd "$work" || exit 2
{% if spills_over is not none %}
    cp log strings 2>/dev/null
{% endif %}
}
{% endblock %}
{% block before_judging %}
{% if repro.is_replayed %}
    if [ $ending = missing ]; then
        echo 'There is no Intel GPU to run on, so spirv-shrink runs the compiled code on the CPU.'
        spirv_shrink_sees_it
        return
    fi
{% endif %}
{% endblock %}
