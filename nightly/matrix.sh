#!/usr/bin/env bash
# Runs every bundled real target, rewrites docs/conformance.md, and leaves the other reports in the result's folder.
# Usage: nightly/matrix.sh [FOLDER]. LOCKSTRIDE names the executable; by default it is built from this checkout.
set -euo pipefail
cd "$(dirname "$0")/.."
out=${1:-lockstride-out/matrix}

lockstride() {
    if [ -n "${LOCKSTRIDE:-}" ]; then "$LOCKSTRIDE" "$@"; else cargo run --release --locked --quiet -- "$@"; fi
}

# A run with a new failure is the one whose reports matter most.
status=0
# The registries of the targets left out here are beyond the reach of our machines.
mapfile -t by_hand < <(lockstride list targets --json | jq -r '.[] | select(.by_hand) | "--skip=" + .name')
lockstride run --all "${by_hand[@]}" --required --out "$out" || status=$?
lockstride report "$out" --format markdown --out docs/conformance.md
for format in html junit badge; do
    lockstride report "$out" --format $format --out "$out"
done
exit $status
