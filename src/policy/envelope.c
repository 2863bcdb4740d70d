#include "policy/envelope.h"

#include <math.h>
#include <string.h>

typedef struct {
    const char *name;
    const float **values;
    int size;
} Stored;

enum { STORED_COUNT = 10 };

static void list_tensors(Envelope *e, Stored list[STORED_COUNT]) {
    int states = e->state.size, actions = e->action.size;
    const Stored all[STORED_COUNT] = {
        {"state.low", &e->state.low, states},
        {"state.high", &e->state.high, states},
        {"state.centre", &e->state.centre, states},
        {"state.scale", &e->state.scale, states},
        {"action.low", &e->action.low, actions},
        {"action.high", &e->action.high, actions},
        {"action.centre", &e->action.centre, actions},
        {"action.scale", &e->action.scale, actions},
        {"action.jump", &e->jump, actions},
        {"action.lead", &e->lead, actions},
    };
    memcpy(list, all, sizeof all);
}

void envelope_save(const Envelope *envelope, TensorFile *file) {
    Envelope copy = *envelope;
    Stored list[STORED_COUNT];
    list_tensors(&copy, list);
    for (int i = 0; i < STORED_COUNT; i++)
        tensors_add(file, list[i].name, TENSOR_F32, SHAPE(list[i].size), *list[i].values);
    tensors_add(file, "action.follows", TENSOR_I32, SHAPE(copy.action.size), copy.follows);
}

static bool extent_is_valid(const Extent *extent) {
    for (int i = 0; i < extent->size; i++)
        if (extent->low[i] > extent->high[i] || extent->scale[i] <= 0)
            return false;
    return true;
}

tops_status envelope_load(Arena *arena, const TensorFile *file, int state_size, int action_size,
                          Envelope *envelope, tops_error *error) {
    *envelope = (Envelope){.state.size = state_size, .action.size = action_size};
    Stored list[STORED_COUNT];
    list_tensors(envelope, list);
    for (int i = 0; i < STORED_COUNT; i++) {
        const float *stored;
        TRY(tensors_floats(file, list[i].name, SHAPE(list[i].size), &stored, error));
        *list[i].values = arena_copy(arena, stored, list[i].size, sizeof(float));
    }
    const void *follows;
    TRY(tensors_find(file, "action.follows", TENSOR_I32, &SHAPE(action_size), &follows, error));
    envelope->follows = arena_copy(arena, follows, action_size, sizeof(int32_t));
    TRY(arena_check(arena, error));

    bool valid = extent_is_valid(&envelope->state) && extent_is_valid(&envelope->action);
    for (int j = 0; j < action_size; j++)
        valid &=
            envelope->follows[j] < state_size && envelope->jump[j] >= 0 && envelope->lead[j] >= 0;
    return valid ? TOPS_OK : FAIL(error, TOPS_ERROR_DATA, "its ranges are invalid");
}

void extent_normalise(const Extent *extent, const float *values, float *normalised) {
    for (int i = 0; i < extent->size; i++) {
        // A number that never moved in training stays put: the network cannot know what it means.
        float slack = 0.1f * (extent->high[i] - extent->low[i]);
        float value = clamp(values[i], extent->low[i] - slack, extent->high[i] + slack);
        normalised[i] = (value - extent->centre[i]) / extent->scale[i];
    }
}

void extent_clamp(const Extent *extent, float *values) {
    for (int i = 0; i < extent->size; i++)
        values[i] = clamp(values[i], extent->low[i], extent->high[i]);
}

static float span(const Extent *extent, int i) {
    return fmaxf(extent->high[i] - extent->low[i], 2 * extent->scale[i]);
}

// Far is a whole span beyond the range. A number that moved little would be refused for a nudge, so
// it gets up to a quarter of the widest span beside it. Their units may differ, though, so only one
// that stood still gets more than ten times its own.
int extent_find_stranger(const Extent *extent, int first, int count, const float *values) {
    float widest = 0;
    for (int i = first; i < first + count; i++)
        widest = fmaxf(widest, span(extent, i));
    for (int i = first; i < first + count; i++) {
        bool stood_still = extent->high[i] - extent->low[i] < extent->scale[i];
        float borrowed = stood_still ? widest / 4 : fminf(widest / 4, 10 * span(extent, i));
        float margin = fmaxf(span(extent, i), borrowed);
        if (values[i] < extent->low[i] - margin || values[i] > extent->high[i] + margin)
            return i;
    }
    return -1;
}

void envelope_limit_jump(const Envelope *envelope, const float *last, float *action) {
    for (int j = 0; j < envelope->action.size; j++)
        action[j] = clamp(action[j], last[j] - envelope->jump[j], last[j] + envelope->jump[j]);
}

void envelope_limit_lead(const Envelope *envelope, const float *state, float *action) {
    for (int j = 0; j < envelope->action.size; j++) {
        int i = envelope->follows[j];
        if (i >= 0)
            action[j] =
                clamp(action[j], state[i] - envelope->lead[j], state[i] + envelope->lead[j]);
    }
}

int envelope_find_unreachable(const Envelope *envelope, const float *state) {
    for (int j = 0; j < envelope->action.size; j++) {
        int i = envelope->follows[j];
        if (i >= 0 && (state[i] + envelope->lead[j] < envelope->action.low[j] ||
                       state[i] - envelope->lead[j] > envelope->action.high[j]))
            return j;
    }
    return -1;
}

// Generous, because a real arm lags and is pushed about.
int envelope_find_strayed(const Envelope *envelope, const float *state, const float *last) {
    for (int j = 0; j < envelope->action.size; j++) {
        int i = envelope->follows[j];
        if (i >= 0 && fabsf(last[j] - state[i]) >
                          fmaxf(4 * envelope->lead[j], span(&envelope->action, j) / 10))
            return j;
    }
    return -1;
}
