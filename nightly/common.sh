# shellcheck shell=bash
# What slurm.sh and parallel.sh share. Both take: SHARDS OUT run|fuzz [ARGUMENT...]
#
# Shard I works in OUT/shard-I and prints to OUT/shard-I.log. The merged result is OUT/result.json.
# LOCKSTRIDE names the executable, unless it is on the PATH.

if [[ $# -lt 3 || ! $1 =~ ^[1-9][0-9]{0,3}$ || -z $2 || ! $3 =~ ^(run|fuzz)$ ]]; then
    echo "usage: $0 SHARDS OUT run|fuzz [ARGUMENT...]" >&2
    exit 2
fi
shards=$1
mkdir -p -- "$2"
out=$(realpath -- "$2")
shift 2
command=("${LOCKSTRIDE:-lockstride}" "$@")

folders=()
for ((shard = 1; shard <= shards; shard++)); do
    folders+=("$out/shard-$shard")
done

# A shard that never starts must show as missing, and not as its result of the night before.
rm -f -- "$out/result.json" "$out"/shard-*.exit "${folders[@]/%//result.json}"

# The script of one shard, which takes its number. Every word is quoted, so arguments stay as they were given.
# shellcheck disable=SC2016,SC2034
one_shard=$(printf 'at=%q/shard-$1; %s--shard "$1/%d" --out "$at" >"$at.log" 2>&1; echo $? >"$at.exit"' \
    "$out" "$(printf '%q ' "${command[@]}")" "$shards")

# Exits as one unsharded run would: a broken rule comes first, then any other trouble.
merge_and_exit() {
    local status=0 code folder
    for folder in "${folders[@]}"; do
        code=3
        [[ -s $folder.exit ]] && code=$(<"$folder.exit")
        echo "${folder##*/}: exit code $code, output in $folder.log"
        if ((code == 1 || status == 0)); then status=$code; fi
    done
    "${command[0]}" report "${folders[@]}" --format json --out "$out/result.json" || ((status != 0)) || status=3
    exit "$status"
}
