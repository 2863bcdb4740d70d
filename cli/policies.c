#include "policies.h"

#include "base/file.h"
#include "train/run.h"

#include <string.h>

static void close_policy(void *policy) {
    tops_policy_close(policy);
}

static void close_runner(void *runner) {
    tops_runner_destroy(runner);
}

tops_status keep_policy(Arena *arena, tops_policy *policy, tops_error *error) {
    arena_defer(arena, close_policy, policy);
    return arena_check(arena, error);
}

tops_status open_policy(Arena *arena, const char *path, const char *device, tops_policy **policy,
                        tops_error *error) {
    Run run;
    TRY(run_name(arena, path, &run, error));
    TRY(tops_policy_open(file_exists(run.policy) ? run.policy : path, device, policy, error));
    return keep_policy(arena, *policy, error);
}

tops_status open_runner(Arena *arena, const tops_policy *policy, int threads, uint64_t seed,
                        tops_runner **runner, tops_error *error) {
    TRY(tops_runner_create(policy, threads, seed, runner, error));
    arena_defer(arena, close_runner, *runner);
    return arena_check(arena, error);
}

tops_status recorded_inputs(Arena *arena, const Demos *demos, const Demo *demo, int64_t frame,
                            tops_input **inputs, tops_error *error) {
    const Signal *state = &demos->state;
    float *values = NEW(arena, float, OBSERVED_FRAMES * state->size);
    *inputs = NEW(arena, tops_input, state->part_count);
    TRY(arena_check(arena, error));
    const float *column = state->values + demo->start * state->size;
    for (int i = 0; i < state->part_count; i++) {
        const Part *part = &state->parts[i];
        int64_t size = shape_count(part->shape);
        tops_input *input = &(*inputs)[i];
        *input =
            (tops_input){part->key, values, TOPS_FLOAT32, part->shape.rank + 1, {OBSERVED_FRAMES}};
        memcpy(input->shape + 1, part->shape.sizes, part->shape.rank * sizeof(int64_t));
        for (int64_t back = OBSERVED_FRAMES - 1; back >= 0; back--, values += size)
            memcpy(values, column + MAX(frame - back, 0) * state->size, size * sizeof(float));
        column += size;
    }
    return TOPS_OK;
}
