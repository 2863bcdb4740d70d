#!/usr/bin/env bash
# From nothing to a working policy: records Meta-World's scripted experts, learns their ten tasks,
# and tries the result on positions that it has not seen. Start it as `./run demo [FOLDER]`.
set -euo pipefail

out=${1:-runs/demo}
python "$(dirname "$0")/record_metaworld.py" "$out/data"
tops train "$out/data" --minutes 1 --out "$out/run"
python -m tops.eval metaworld "$out/run/policy.safetensors" --episodes 10
