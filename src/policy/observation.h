// From the caller's arrays to checked frames.
#pragma once

#include "policy/policy.h"

// What the policy saw at its last OBSERVED_FRAMES ticks, oldest first.
typedef struct {
    float *state;      // (OBSERVED_FRAMES, state size), in the dataset's units
    uint8_t *pictures; // (cameras, image frames, side, side, 3), resized
} Frames;

static inline size_t frames_state_bytes(const NetworkConfig *network) {
    return sizeof(float) * OBSERVED_FRAMES * network->state_size;
}

static inline size_t frames_picture_bytes(const NetworkConfig *network) {
    return image_bytes(network) * network->camera_count * network->image_frames;
}

// The latest frame of state.
static inline const float *frames_present(const Frames *frames, const NetworkConfig *network) {
    return frames->state + (OBSERVED_FRAMES - 1L) * network->state_size;
}

Frames frames_create(Arena *arena, const NetworkConfig *network);

typedef struct {
    const tops_policy *policy;
    ResizeWorkspace *workspace;
    bool takes_resized; // pictures come from a cache, and so have lost their aspect ratio
    Flips flips;        // that turn the pictures given into the dataset's
} Observer;

// An input with one frame takes its past from `previous`, or repeats itself if that is NULL.
tops_status observation_read(const Observer *observer, const tops_input *inputs, int count,
                             const Frames *previous, const Frames *frames, tops_error *error);
