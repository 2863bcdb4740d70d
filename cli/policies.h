// What the commands that run a policy share. Policies and runners are closed with the arena.
#pragma once

#include "data/demos.h"
#include "policy/policy.h"

// A policy file, or the policy in a run's folder.
tops_status open_policy(Arena *arena, const char *path, const char *device, tops_policy **policy,
                        tops_error *error);
tops_status keep_policy(Arena *arena, tops_policy *policy, tops_error *error);
tops_status open_runner(Arena *arena, const tops_policy *policy, int threads, uint64_t seed,
                        tops_runner **runner, tops_error *error);

// One input for each part of the state: a recorded frame, with the frame before it as history.
tops_status recorded_inputs(Arena *arena, const Demos *demos, const Demo *demo, int64_t frame,
                            tops_input **inputs, tops_error *error);
