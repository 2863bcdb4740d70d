// The training samples: a window at every frame, with the state up to it and the chunk from it.
#pragma once

#include "data/demos.h"
#include "flow/flow.h"
#include "policy/envelope.h"

typedef struct {
    FlowSamples chunks; // normalised; past its episode's end, a chunk repeats the last action
    int state_size;
    const float *states;  // (count, state size), normalised
    const bool *is_first; // (count) of its episode
} Windows;

tops_status windows_create(Arena *arena, const Demos *demos, const Envelope *envelope, int horizon,
                           Windows *windows, tops_error *error);

// Writes (OBSERVED_FRAMES, state size). Without history, the present frame stands for the past.
void windows_observe(const Windows *windows, int64_t index, bool with_history, float *state);
