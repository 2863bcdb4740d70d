// Success rates, with the keys that `python -m tops.eval` gives them.
#pragma once

#include "sim/rollout.h"

// Each task has `episodes` of the rollouts, in a row. NULL if memory is short.
json_t *figures_of(const Rollout *rollouts, int64_t count, int64_t episodes);
