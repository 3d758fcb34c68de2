{% extends "repro/run.sh" %}
{% set unbuffered = true %}
{% block attempt %}

attempt() {
    run {{ command }}
}
{% endblock %}
