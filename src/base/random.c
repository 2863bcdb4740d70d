#include "base/random.h"

#include <math.h>

// SplitMix64 (Steele, Lea and Flood, 2014).
uint64_t rng_bits(Rng *rng) {
    uint64_t bits = rng->state += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
}

Rng rng_new(uint64_t seed) {
    return (Rng){rng_bits(&(Rng){seed})};
}

Rng rng_child(Rng parent, uint64_t index) {
    return rng_new(parent.state ^ rng_new(~index).state);
}

double rng_uniform(Rng *rng) {
    return (double)(rng_bits(rng) >> 11) * 0x1p-53;
}

int64_t rng_below(Rng *rng, int64_t count) {
    return (int64_t)(((unsigned __int128)rng_bits(rng) * (uint64_t)count) >> 64);
}

// Box-Muller: 64 bits give two values.
void rng_normals(Rng *rng, float *values, int64_t count) {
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
