#include "policy/observation.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

_Static_assert(OBSERVED_FRAMES == 2, "one earlier frame is kept");

Frames frames_create(Arena *arena, const NetworkConfig *network) {
    return (Frames){arena_alloc(arena, 1, frames_state_bytes(network)),
                    arena_alloc(arena, 1, frames_picture_bytes(network))};
}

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
    if (*found && ((*found)->rank < 0 || (*found)->rank > TOPS_MAX_RANK))
        return FAIL(error, TOPS_ERROR_OBSERVATION, "'%s' has %d axes", key, (*found)->rank);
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
    if (given->type != TOPS_FLOAT32 && given->type != TOPS_FLOAT64)
        return FAIL(error, TOPS_ERROR_OBSERVATION, "'%s' must be float32 or float64", wanted->key);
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

// Into its place, from `first`, in both frames of state.
static tops_status read_state(const tops_policy *policy, const tops_input *wanted,
                              const tops_input *given, int first, const Frames *previous,
                              const Frames *frames, tops_error *error) {
    int size = input_size(wanted), state_size = policy->network.state_size;
    float *past = frames->state, *present = past + state_size;
    int64_t count;
    TRY(count_frames(wanted, given, &count, error));
    // Frames too old to be used are checked as well: they come from the same sensor.
    for (int64_t frame = 0; frame < count - 1; frame++)
        TRY(read_frame(policy, given, frame, first, size, past, error));
    TRY(read_frame(policy, given, count - 1, first, size, present, error));
    if (count == 1)
        memcpy(past + first, (previous ? previous->state + state_size : present) + first,
               size * sizeof(float));
    return TOPS_OK;
}

static tops_status check_pictures(const Observer *observer, const tops_input *wanted,
                                  const tops_input *given, tops_error *error) {
    if (given->type != TOPS_UINT8)
        return FAIL(error, TOPS_ERROR_OBSERVATION, "'%s' must be uint8 RGB, from 0 to 255",
                    wanted->key);
    const int64_t *size = given->shape + (given->rank == 4);
    const char *problem = NULL;
    if (given->rank < 3 || given->rank > 4 || given->shape[0] < 1 || size[0] < 1 || size[1] < 1 ||
        size[2] != 3)
        problem = "height × width × 3, with or without a leading axis of frames";
    else if (size[0] > MAX_IMAGE_SIDE || size[1] > MAX_IMAGE_SIDE)
        problem = "at most 8,192 pixels a side";
    else if (!observer->takes_resized &&
             !same_aspect(size[0], size[1], wanted->shape[0], wanted->shape[1]))
        problem = "the same aspect ratio";
    if (!problem)
        return TOPS_OK;
    error_set(error, "'%s' has the shape ", wanted->key);
    append_shape(error, given);
    error_append(error, "; the policy learned from ");
    append_shape(error, wanted);
    error_append(error, " and needs %s", problem);
    return TOPS_ERROR_OBSERVATION;
}

static tops_status read_camera(const Observer *observer, int camera, const tops_input *given,
                               const Frames *previous, const Frames *frames, tops_error *error) {
    const NetworkConfig *network = &observer->policy->network;
    TRY(check_pictures(observer, &policy_cameras(observer->policy)[camera], given, error));
    const int64_t *size = given->shape + (given->rank == 4);
    int64_t count = given->rank == 4 ? given->shape[0] : 1, bytes = image_bytes(network);
    int64_t latest = ((camera + 1L) * network->image_frames - 1) * bytes;
    for (int64_t back = 0; back < network->image_frames; back++) {
        uint8_t *resized = frames->pictures + latest - back * bytes;
        if (back >= count) {
            memcpy(resized, (previous ? previous : frames)->pictures + latest, bytes);
            continue;
        }
        const uint8_t *pixels =
            (const uint8_t *)given->data + (count - 1 - back) * size[0] * size[1] * 3;
        image_resize_flipped(image_dense(pixels, (int)size[0], (int)size[1]), observer->flips,
                             network->image_side, resized, observer->workspace);
    }
    return TOPS_OK;
}

tops_status observation_read(const Observer *observer, const tops_input *inputs, int count,
                             const Frames *previous, const Frames *frames, tops_error *error) {
    const tops_policy *policy = observer->policy;
    const tops_input *cameras = policy_cameras(policy), *given;
    int first = 0;
    for (const tops_input *wanted = policy->inputs; wanted < policy->inputs + policy->input_count;
         wanted++) {
        TRY(find_input(policy, wanted->key, inputs, inputs ? count : 0, &given, error));
        if (wanted >= cameras) {
            TRY(read_camera(observer, (int)(wanted - cameras), given, previous, frames, error));
            continue;
        }
        TRY(read_state(policy, wanted, given, first, previous, frames, error));
        first += input_size(wanted);
    }
    return TOPS_OK;
}
