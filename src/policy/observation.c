#include "policy/observation.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

_Static_assert(OBSERVED_FRAMES == 2, "one earlier frame is kept");

static void append_shape(tops_error *error, const tops_input *input) {
    error_append(error, "(");
    for (int axis = 0; axis < input->rank; axis++)
        error_append(error, "%s%" PRId64, axis ? ", " : "", input->shape[axis]);
    error_append(error, ")");
}

static tops_status find_input(const tops_policy *policy, const char *key, const tops_input *inputs,
                              int count, const tops_input **found, tops_error *error) {
    *found = NULL;
    for (int i = 0; i < count; i++) {
        if (!inputs[i].key || strcmp(inputs[i].key, key) != 0)
            continue;
        if (*found)
            return FAIL(error, TOPS_ERROR_OBSERVATION, "the observation has '%s' twice", key);
        *found = &inputs[i];
    }
    if (*found && (*found)->data)
        return TOPS_OK;
    error_set(error, "the observation has no '%s'; the policy needs", key);
    for (int i = 0; i < policy->input_count; i++) {
        error_append(error, "%s '%s' ", i ? "," : "", policy->inputs[i].key);
        append_shape(error, &policy->inputs[i]);
    }
    return TOPS_ERROR_OBSERVATION;
}

static tops_status count_frames(const tops_input *wanted, const tops_input *given, int64_t *frames,
                                tops_error *error) {
    if (given->rank < 0 || given->rank > TOPS_MAX_RANK ||
        (given->type != TOPS_FLOAT32 && given->type != TOPS_FLOAT64))
        return FAIL(error, TOPS_ERROR_OBSERVATION, "'%s' has an invalid rank or type", wanted->key);
    int history_axes = given->rank - wanted->rank;
    *frames = history_axes == 1 ? given->shape[0] : 1;
    if (given->rank == 0 && input_size(wanted) == 1)
        return TOPS_OK;
    if ((history_axes == 0 || history_axes == 1) && *frames >= 1 &&
        memcmp(given->shape + history_axes, wanted->shape, wanted->rank * sizeof(int64_t)) == 0)
        return TOPS_OK;
    error_set(error, "'%s' has the shape ", wanted->key);
    append_shape(error, given);
    error_append(error, ", and the policy needs ");
    append_shape(error, wanted);
    error_append(error, ", with or without a leading axis of frames");
    return TOPS_ERROR_OBSERVATION;
}

// Into its place, from `first`, in a frame of state.
static tops_status read_frame(const tops_policy *policy, const tops_input *given, int64_t frame,
                              int first, int size, float *state, tops_error *error) {
    for (int i = 0; i < size; i++) {
        double value = given->type == TOPS_FLOAT64 ? ((const double *)given->data)[frame * size + i]
                                                   : ((const float *)given->data)[frame * size + i];
        if (!isfinite(value))
            return FAIL(error, TOPS_ERROR_OBSERVATION, "number %d of '%s' is %g", i, given->key,
                        value);
        state[first + i] = (float)value;
    }
    const Extent *extent = &policy->envelope.state;
    int stranger = extent_find_stranger(extent, first, size, state);
    if (stranger >= 0)
        return FAIL(error, TOPS_ERROR_OBSERVATION,
                    "number %d of '%s' is %g, far outside the demonstrations (%g to %g): check its "
                    "units and order",
                    stranger - first, given->key, state[stranger], extent->low[stranger],
                    extent->high[stranger]);
    return TOPS_OK;
}

tops_status observation_read(const tops_policy *policy, const tops_input *inputs, int count,
                             const float *previous, float *frames, tops_error *error) {
    float *past = frames, *present = frames + policy->network.state_size;
    int first = 0;
    for (int i = 0; i < policy->input_count; i++) {
        const tops_input *wanted = &policy->inputs[i], *given;
        int size = input_size(wanted);
        int64_t given_frames;
        TRY(find_input(policy, wanted->key, inputs, inputs ? count : 0, &given, error));
        TRY(count_frames(wanted, given, &given_frames, error));
        // Frames too old to be used are checked as well: they come from the same sensor.
        for (int64_t frame = 0; frame < given_frames - 1; frame++)
            TRY(read_frame(policy, given, frame, first, size, past, error));
        TRY(read_frame(policy, given, given_frames - 1, first, size, present, error));
        if (given_frames == 1)
            memcpy(past + first, (previous ? previous : present) + first, size * sizeof(float));
        first += size;
    }
    return TOPS_OK;
}
