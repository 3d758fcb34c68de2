{% extends "repro/base.sh" %}
{% set uses_check = true %}
{% block try %}
    spirv_shrink_sees_it && it_is_there
{% endblock %}
