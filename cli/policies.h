// What the commands that run a policy share. Policies and runners are closed with the arena.
#pragma once

#include "policy/policy.h"

// `path` is a policy file, or a run's folder.
const char *policy_path(Arena *arena, const char *path);
tops_status open_policy(Arena *arena, const char *path, const char *device, tops_policy **policy,
                        tops_error *error);
tops_status open_runner(Arena *arena, const tops_policy *policy, int threads, uint64_t seed,
                        tops_runner **runner, tops_error *error);
