// From the caller's arrays to checked frames of state.
#pragma once

#include "policy/policy.h"

// Writes (OBSERVED_FRAMES, state size) in the dataset's units, oldest first. An input with one
// frame takes its past from `previous`, one frame of state, or repeats itself if that is NULL.
tops_status observation_read(const tops_policy *policy, const tops_input *inputs, int count,
                             const float *previous, float *frames, tops_error *error);
