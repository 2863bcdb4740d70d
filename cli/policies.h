// What the commands that run a policy share. Policies are closed with the arena.
#pragma once

#include "policy/policy.h"
#include "policy/runner.h"

// `path` is a policy file, or a run's folder.
const char *policy_path(Arena *arena, const char *path);
tops_status open_policy(Arena *arena, const char *path, const char *device, tops_policy **policy,
                        tops_error *error);
