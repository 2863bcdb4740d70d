#include "base/random.h"

Rng rng_new(uint64_t seed) {
    return (Rng){rng_bits(&(Rng){seed})};
}

Rng rng_child(Rng parent, uint64_t index) {
    return rng_new(parent.state ^ rng_new(~index).state);
}

int64_t rng_below(Rng *rng, int64_t count) {
    return (int64_t)(((unsigned __int128)rng_bits(rng) * (uint64_t)count) >> 64);
}
