{% extends "repro/run.sh" %}
{% set unbuffered = true %}
{% block help %}
# Set OCLOC to try another ocloc.
{% endblock %}
{% block attempt %}

ocloc={{ repro.program|sh }}
command -v "${OCLOC:-$ocloc}" >/dev/null || cannot_tell "there is no ${OCLOC:-$ocloc}; set OCLOC"
{% if repro.constants %}
printf '%s\n' {{ repro.constants|sh }} >constants.txt
{% endif %}

attempt() {
    rm -rf out
    run "${OCLOC:-$ocloc}" {{ repro.arguments|sh }} "$@"
{% if repro.fewer_arguments %}
    if {{ repro.refusals_of_a_flag|in_log }}; then
        run "${OCLOC:-$ocloc}" {{ repro.fewer_arguments|sh }} "$@"
    fi
{% endif %}
    if [ $ending = rejection ] && {{ repro.broken_setup|in_log }}; then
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
{% endblock %}
{% block shows_its_kind %}
{% if kind == "missing-kernel" %}
    [ $ending = success ] && lacks_a_kernel
{% else %}
{{ super() }}{% endif %}
{% endblock %}
{% block before_passing %}
    [ -s strings ] || {{ [repro.success]|in_log }} || cannot_tell 'ocloc exits 0, but has built nothing'
{% if kind != "missing-kernel" %}
    lacks_a_kernel && cannot_tell 'it fails in another way'
{% endif %}
{% endblock %}
