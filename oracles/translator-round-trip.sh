#!/bin/sh
# Fails as the first failing step does. It runs in a scratch folder, so there is nothing to clean up.
set -eu
translator=${LLVM_SPIRV:-llvm-spirv}
"$translator" -r "$1" -o module.bc
"$translator" module.bc -o again.spv
spirv-val again.spv
