// Random numbers addressed by what they are for.
//
// A generator is named by a seed and a path, such as (seed, update, row), so results depend neither
// on the order of work nor on threads, and a checkpoint needs no generator state.
#pragma once

#include <stdint.h>

typedef struct {
    uint64_t state;
} Rng;

Rng rng_new(uint64_t seed);
Rng rng_child(Rng parent, uint64_t index); // independent of the parent and of its other children

uint64_t rng_bits(Rng *rng);
double rng_uniform(Rng *rng);               // in [0, 1)
int64_t rng_below(Rng *rng, int64_t count); // in [0, count)
void rng_normals(Rng *rng, float *values, int64_t count);
