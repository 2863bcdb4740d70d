// Random numbers addressed by what they are for.
//
// A generator is named by a seed and a path, such as (seed, update, row), so results depend neither
// on the order of work nor on threads, and a checkpoint needs no generator state.
#pragma once

#include "base/common.h"

#include <math.h>

typedef struct {
    uint64_t state;
} Rng;

Rng rng_new(uint64_t seed);
Rng rng_child(Rng parent, uint64_t index); // independent of the parent and of its other children

// SplitMix64 (Steele, Lea and Flood, 2014). It only counts, so a GPU's threads can each skip to
// their own part of one sequence.
PORTABLE Rng rng_after(Rng rng, int64_t draws) {
    return (Rng){rng.state + (uint64_t)draws * 0x9e3779b97f4a7c15};
}

PORTABLE uint64_t rng_bits(Rng *rng) {
    *rng = rng_after(*rng, 1);
    uint64_t bits = rng->state;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
}

// In [0, 1).
PORTABLE double rng_uniform(Rng *rng) {
    return (double)(rng_bits(rng) >> 11) * 0x1p-53;
}

int64_t rng_below(Rng *rng, int64_t count); // in [0, count)

// Box-Muller: one draw gives two values.
PORTABLE void rng_normals(Rng *rng, float *values, int64_t count) {
    for (int64_t i = 0; i < count; i += 2) {
        uint64_t bits = rng_bits(rng);
        float radius = sqrtf(-2 * logf((float)((bits >> 32) + 1) * 0x1p-32f));
        float angle = (float)(uint32_t)bits * (float)(2 * M_PI * 0x1p-32);
        float sine, cosine;
        sincosf(angle, &sine, &cosine);
        values[i] = radius * cosine;
        if (i + 1 < count)
            values[i + 1] = radius * sine;
    }
}
