#!/usr/bin/env bash
# What `batch` costs beyond its oracle, from 100 to 1,000 cases.
#
# usage: benches/batch.sh [SPIRV_SHRINK [COUNT...]]
#
# The oracle is one grep, so nearly all the time is spirv-shrink's own. One case in two fails, and there is a group
# for every 50 cases, so triage, reduction and the summary all grow with the count. Needs spirv-as and GNU time.
set -euo pipefail

shrink=$(realpath "$(command -v "${1:-spirv-shrink}")")
counts=("${@:2}")
((${#counts[@]})) || counts=(100 300 1000)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

write_module() {
    spirv-as --target-env spv1.0 -o "$2" - <<MODULE
OpCapability Addresses
OpCapability Kernel
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %kernel "$1"
%void = OpTypeVoid
%uint = OpTypeInt 32 0
%one = OpConstant %uint 1
%type = OpTypeFunction %void
%kernel = OpFunction %void None %type
%entry = OpLabel
%two = OpIAdd %uint %one %one
OpReturn
OpFunctionEnd
MODULE
}

letters() { tr 0-9 a-j <<<"$1"; }

measure() {
    local step=$1 count=$2 wall user system kibibytes
    shift 2
    command time -o time.txt -f '%e %U %S %M' "$shrink" batch "cases-$count" -o "results-$count" "$@" >out.txt 2>log.txt
    read -r wall user system kibibytes <time.txt
    awk -v step="$step" -v count="$count" -v wall="$wall" -v user="$user" -v kernel="$system" -v memory="$kibibytes" \
        'BEGIN { cpu = user + kernel; printf "%s\t%d\t%.2f\t%.2f\t%.2f\t%.0f\n", step, count, wall, cpu, 1000 * cpu / count, memory / 1024 }'
}

cat >compiler <<'SCRIPT'
#!/bin/sh
name=$(grep -aom1 'bad_[a-j]*' "$1") || exit 0
echo "error: cannot compile ${name#bad_}"
exit 1
SCRIPT
chmod +x compiler

printf 'step\tcases\tseconds\tCPU seconds\tCPU ms a case\tpeak MiB\n'
for count in "${counts[@]}"; do
    mkdir "cases-$count"
    for ((index = 0; index < count; index++)); do
        name=good
        ((index % 2)) || name=bad_$(letters $((index / 50)))
        write_module "$name" "cases-$count/$index.spv"
    done
    flags=(--run './compiler {}' --no-reports --per-group 2 -j1)
    measure run "$count" "${flags[@]}"
    grep -q "^Groups: $(((count + 49) / 50)) new.* 0 with an error, 0 not run" out.txt || { cat out.txt >&2; exit 1; }
    measure resume "$count" "${flags[@]}"
    measure merge "$count" --merge
done
