#!/usr/bin/env bash
# Runs cargo-mutants on the models, and fails if a mutant survives that is not known to change nothing.
# Usage: nightly/mutants.sh [ARGUMENT...], such as `--shard 0/28` or `--file locks.rs`.
set -euo pipefail
cd "$(dirname "$0")/.."

status=0
cargo mutants --package lockstride-models "$@" || status=$?
# 2 means that some survived, and 3 that some made a test hang, which catches them.
[[ $status == [023] ]] || exit "$status"

# `exclude_re` has no effect on a mutant that deletes a field. Without line numbers, their list outlasts most edits.
new=$(sed -E 's/:[0-9]+:/:/' mutants.out/missed.txt | sort | comm -23 - <(sort nightly/mutants-equivalent.txt))
[ -z "$new" ] || { printf 'No test notices these:\n%s\n' "$new"; exit 1; }
