#include "policies.h"

#include "base/file.h"
#include "train/run.h"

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
