#!/usr/bin/env bash
# Runs shards under GNU parallel, and merges them:
#
#   nightly/parallel.sh 4 nights/java fuzz rocketmq-java --for 8h --jobs 1
#
# Options for parallel go in PARALLEL. With --sshlogin, all machines must see OUT and the executable at the same paths.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# The script travels in a variable, where parallel cannot take a brace in it for one of its own replacement strings.
export one_shard
# shellcheck disable=SC2016
seq "$shards" | parallel --env one_shard 'bash -c "$one_shard" shard {}' || true
merge_and_exit
