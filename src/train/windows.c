#include "train/windows.h"

#include <string.h>

tops_status windows_create(Arena *arena, const Demos *demos, const Envelope *envelope, int horizon,
                           Windows *windows, tops_error *error) {
    int state_size = demos->state.size, action_size = demos->action.size;
    float *states = NEW(arena, float, demos->frames *state_size);
    float *actions =
        NEW(arena, float, (demos->frames + demos->count * (horizon - 1)) * action_size);
    const float **chunks = NEW(arena, const float *, demos->frames);
    int32_t *tasks = NEW(arena, int32_t, demos->frames);
    bool *is_first = NEW(arena, bool, demos->frames);
    TRY(arena_check(arena, error));

    // Each episode's actions are followed by their padding, so a chunk is a run of rows.
    for (const Demo *demo = demos->demos; demo < demos->demos + demos->count; demo++) {
        for (int64_t i = 0; i < demo->frames + horizon - 1; i++, actions += action_size) {
            int64_t frame = demo->start + MIN(i, demo->frames - 1);
            extent_normalise(&envelope->action, demos->action.values + frame * action_size,
                             actions);
            if (i >= demo->frames)
                continue;
            extent_normalise(&envelope->state, demos->state.values + frame * state_size,
                             states + frame * state_size);
            chunks[frame] = actions;
            tasks[frame] = demo->task;
            is_first[frame] = i == 0;
        }
    }
    *windows = (Windows){{demos->frames, chunks, tasks}, state_size, states, is_first};
    return TOPS_OK;
}

void windows_observe(const Windows *windows, int64_t index, bool with_history, float *state) {
    int size = windows->state_size;
    int64_t past = with_history && !windows->is_first[index] ? index - 1 : index;
    memcpy(state, windows->states + past * size, size * sizeof(float));
    memcpy(state + size, windows->states + index * size, size * sizeof(float));
}
