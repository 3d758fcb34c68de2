#!/bin/sh
# Runs a batch as a Slurm job array with one task for each case, and then a job that merges the results.
# Prints the ids of the two jobs.
#
# usage: slurm.sh CASES RESULTS [BATCH FLAGS] [ORACLE]
#
# Both folders, the working directory and spirv-shrink must be at the same paths on every node.
#   BASELINE        an earlier night's results
#   MAX_TASKS       below the cluster's MaxArraySize (1000); beyond it, tasks share the cases
#   CPUS_PER_TASK   (1)
#   SBATCH_*        read by sbatch itself, such as SBATCH_PARTITION and SBATCH_TIMELIMIT
set -eu

[ $# -ge 2 ] || { echo "usage: $0 CASES RESULTS [BATCH FLAGS] [ORACLE]" >&2; exit 2; }
cases=$1 results=$2
shift 2

tasks=$(spirv-shrink batch "$cases" --count)
[ "$tasks" -le "${MAX_TASKS:-1000}" ] || tasks=${MAX_TASKS:-1000}

# A merge of nothing finds a bad folder or baseline now, and makes the folder that Slurm's logs go in.
spirv-shrink batch "$cases" -o "$results" ${BASELINE:+--baseline "$BASELINE"} --merge >/dev/null
mkdir -p "$results/slurm"
logs=$(printf %s "$results/slurm" | sed 's/%/%%/g')

# Each job's script comes on stdin and its values as arguments, so no path or flag is read as shell code.
array=$(sbatch --parsable --job-name spirv-shrink --array "1-$tasks" --cpus-per-task "${CPUS_PER_TASK:-1}" \
    --output "$logs/%A_%a.log" /dev/stdin "$tasks" "$cases" -o "$results" ${BASELINE:+--baseline "$BASELINE"} "$@" <<'JOB'
#!/bin/sh
tasks=$1
shift
exec spirv-shrink batch --shard "$SLURM_ARRAY_TASK_ID/$tasks" -j "$SLURM_CPUS_PER_TASK" "$@"
JOB
)

# afterany: a task that is killed must not hold up the merge.
merge=$(sbatch --parsable --job-name spirv-shrink-merge --dependency "afterany:${array%%;*}" \
    --output "$logs/%j_merge.log" /dev/stdin "$cases" -o "$results" ${BASELINE:+--baseline "$BASELINE"} <<'JOB'
#!/bin/sh
exec spirv-shrink batch "$@" --merge
JOB
)
echo "${array%%;*} ${merge%%;*}"
