#!/usr/bin/env bash
# Runs shards as a Slurm array, waits for them, and merges them:
#
#   SBATCH_TIMELIMIT=9:00:00 nightly/slurm.sh 40 nights/java fuzz rocketmq-java --for 8h
#
# Options for sbatch go in its SBATCH_* variables. All nodes must see OUT and the executable at the same paths.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

sbatch --wait --job-name=lockstride --array="1-$shards" --output=/dev/null <<EOF || true
#!/usr/bin/env bash
set -- "\$SLURM_ARRAY_TASK_ID"
$one_shard
EOF
merge_and_exit
