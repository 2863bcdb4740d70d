// One action from several chunks' actions for the same tick.
#pragma once

#include "policy/coding.h"

typedef struct Vote {
    const float *action; // (A), in the dataset's units
    double weight;       // only the ratios matter
} Vote;

// The votes are in the order of their chunks, oldest first. A single one is copied exactly.
void blend_actions(const Coding *coding, const Envelope *envelope, const Vote *votes, int count,
                   float *action);
