// What the demonstrations covered. It scales the state for the network, and
// keeps the arm within what people showed it.
#pragma once

#include "base/safetensors.h"

// Of each number of the state or the action, in the dataset's units.
typedef struct {
    int size;
    const float *low, *high;     // the extremes demonstrated
    const float *centre, *scale; // which take that range to about [-1, 1]
} Extent;

typedef struct {
    Extent state, action;
    const float *jump;      // (A) the largest change from one tick to the next
    const int32_t *follows; // (A) for a position target, the number of the state it drives; or -1
    const float *lead;      // (A) how far such a target may be from that number
} Envelope;

void envelope_save(const Envelope *envelope, TensorFile *file);
tops_status envelope_load(Arena *arena, const TensorFile *file, int state_size, int action_size,
                          Envelope *envelope, tops_error *error);

// One frame. Values a little outside the range pass; further ones are drawn in.
void extent_normalise(const Extent *extent, const float *values, float *normalised);

void extent_clamp(const Extent *extent, float *values);

// The first of the `count` numbers from `first` that is far outside its range, or -1.
int extent_find_stranger(const Extent *extent, int first, int count, const float *values);

// Keeps an action from jumping further from the last one than the demonstrations did.
void envelope_limit_jump(const Envelope *envelope, const float *last, float *action);

// Keeps each position target from leading the arm by more than it did in the demonstrations.
void envelope_limit_lead(const Envelope *envelope, const float *state, float *action);

// A position target whose whole range is beyond that lead, or -1.
int envelope_find_unreachable(const Envelope *envelope, const float *state);

// A position target that the arm is nowhere near having followed, or -1.
int envelope_find_strayed(const Envelope *envelope, const float *state, const float *last);
