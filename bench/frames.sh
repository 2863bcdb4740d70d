#!/usr/bin/env bash
# Times one thread reading every frame of a camera. Needs dump_dataset on PATH, from a build with
# TOPS_TESTS=ON and no sanitizers.
#
#     bench/frames.sh pusht.zarr img 206
set -euo pipefail

dataset=$1 camera=$2 episodes=$3
requests=()
for ((episode = 0; episode < episodes; episode++)); do
    requests+=("$camera" "$episode")
done
time dump_dataset "$dataset" /dev/null "${requests[@]}" >/dev/null
