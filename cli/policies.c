#include "policies.h"

#include "base/file.h"
#include "train/run.h"

static void close_runner(void *runner) {
    tops_runner_destroy(runner);
}

const char *policy_path(Arena *arena, const char *path) {
    Run run;
    return run_name(arena, path, &run, NULL) == TOPS_OK && file_exists(run.policy) ? run.policy
                                                                                   : path;
}

tops_status open_policy(Arena *arena, const char *path, const char *device, tops_policy **policy,
                        tops_error *error) {
    TRY(tops_policy_open(policy_path(arena, path), device, policy, error));
    return policy_keep(arena, *policy, error);
}

tops_status open_runner(Arena *arena, const tops_policy *policy, int threads, uint64_t seed,
                        tops_runner **runner, tops_error *error) {
    TRY(tops_runner_create(policy, threads, seed, runner, error));
    arena_defer(arena, close_runner, *runner);
    return arena_check(arena, error);
}
