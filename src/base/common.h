// Small helpers, and the limits past which tops refuses.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h> // MIN, MAX

// A function that GPU kernels call too.
#ifdef __CUDACC__
#define PORTABLE static inline __host__ __device__
#else
#define PORTABLE static inline
#endif

#define LENGTH(array) ((int)(sizeof(array) / sizeof((array)[0])))

enum {
    MAX_CHUNK_SIZE = 4096,  // D = horizon × action size
    MAX_STATE_SIZE = 16384, // numbers in one frame of state
    MAX_TASKS = 100000,
    MAX_INSTRUCTION_BYTES = 8192,
    MAX_THREADS = 1024,
};

PORTABLE int64_t divide_up(int64_t count, int64_t size) {
    return (count + size - 1) / size;
}

PORTABLE int64_t round_up(int64_t count, int64_t size) {
    return divide_up(count, size) * size;
}

static inline float clamp(float value, float low, float high) {
    return value < low ? low : value > high ? high : value;
}

static inline bool all_finite(const float *values, int64_t count) {
    int finite = 1; // no early return, so that the loop vectorises
    for (int64_t i = 0; i < count; i++)
        finite &= __builtin_isfinite(values[i]);
    return finite;
}
