#!/bin/sh
# A template for a failure that takes more than one command to see. Exit 0 means interesting.
#
#   spirv-shrink shader.spv -- oracles/interesting.sh
#
# As it stands, it keeps shaders that spirv-cross turns into GLSL with an undeclared name. Replace the three steps.
# spirv-shrink supplies the timeout, and removes $TMPDIR after each run.
set -eu
candidate=$1
work=$(mktemp -d)

# Steps that must keep working. If a tool is missing, its status of 127 stops the reduction.
spirv-cross --vulkan-semantics "$candidate" --output "$work/shader.comp"

# The step that fails.
if glslangValidator -V --target-env vulkan1.1 "$work/shader.comp" -o "$work/shader.spv" >"$work/log"; then
    exit 1
fi

# Insist on the very failure: a looser test lets the reduction drift to another one.
grep 'undeclared identifier' "$work/log"
