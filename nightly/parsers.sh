#!/usr/bin/env bash
# Fuzzes each of our parsers with cargo-fuzz, from valid samples and from what earlier runs left in .fuzz/corpus.
# Usage: nightly/parsers.sh [SECONDS [TARGET...]]. By default each target gets ten minutes.
set -euo pipefail
cd "$(dirname "$0")/.."
seconds=${1:-600}
targets=("${@:2}")
[ ${#targets[@]} -gt 0 ] || mapfile -t targets < <(cargo fuzz list --fuzz-dir .fuzz)

CORPORA=$PWD/.fuzz/corpus cargo test --locked --test parsers write_corpora -- --ignored
# The versions of dependencies are then those that the rest is tested with.
cp Cargo.lock .fuzz/

status=0
for target in "${targets[@]}"; do
    cargo fuzz run --fuzz-dir .fuzz --dev --sanitizer none "$target" -- \
        -max_total_time="$seconds" -timeout=20 -rss_limit_mb=1000 || status=$?
done
exit $status
