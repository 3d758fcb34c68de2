{% extends "repro/run.sh" %}
{% set status_is_verdict = true %}
{% block attempt %}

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
{% endblock %}
{% block before_gone %}
# A script may hide that its compiler never ran. spirv-shrink traces it, where that is installed.
if command -v "${SPIRV_SHRINK:-spirv-shrink}" >/dev/null; then
    "${SPIRV_SHRINK:-spirv-shrink}" check "$work/candidate.spv" --oracle "$here/oracle.toml" --tries 1
    case $? in 0) it_is_there ;; 1) ;; *) cannot_tell 'spirv-shrink does not take that for a pass' ;; esac
fi
{% endblock %}
