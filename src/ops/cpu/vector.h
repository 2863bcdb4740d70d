// Vectors of the instruction set being compiled for, and functions that compilers can vectorise.
#pragma once

#include <math.h>
#include <stdint.h>

#if defined(__AVX512F__)
enum { LANES = 16, REGISTERS = 32 };
#elif defined(__AVX2__)
enum { LANES = 8, REGISTERS = 16 };
#elif defined(__aarch64__)
enum { LANES = 4, REGISTERS = 32 };
#else
enum { LANES = 4, REGISTERS = 16 };
#endif

typedef float Vector __attribute__((vector_size(LANES * sizeof(float)), aligned(4), may_alias));

#define INLINE static inline __attribute__((always_inline))

// A loop whose iterations are independent.
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define FOR_LANES(j, count) _Pragma("omp simd") for (int64_t j = 0; j < (count); j++)

INLINE float sum_lanes(Vector v) {
    typedef float Quad __attribute__((vector_size(16)));
    union {
        Vector whole;
        Quad quads[LANES / 4];
    } parts = {v};
    Quad sum = parts.quads[0];
    for (int i = 1; i < LANES / 4; i++)
        sum += parts.quads[i];
    return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

INLINE float dot(const float *a, const float *b, int64_t count) {
    Vector sums = {0};
    int64_t j = 0;
    for (; j + LANES <= count; j += LANES)
        sums += *(const Vector *)(a + j) * *(const Vector *)(b + j);
    float sum = sum_lanes(sums);
    for (; j < count; j++)
        sum += a[j] * b[j];
    return sum;
}

INLINE float sum_of(const float *a, int64_t count) {
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t j = 0; j < count; j++)
        sum += a[j];
    return sum;
}

// Exact for |x| < 2^22: adding this much leaves no room for a fraction.
INLINE float nearest_whole(float x) {
    return (x + 0x1.8p23f) - 0x1.8p23f;
}

// e^x = 2^n e^r with |r| <= ln(2) / 2, to about one part in 10^7. It saturates at |x| = 60, which
// keeps later products clear of the subnormal numbers that slow some processors.
INLINE float exponential(float x) {
    x = x < -60 ? -60 : x;
    x = x > 60 ? 60 : x;
    float n = nearest_whole(x * (float)M_LOG2E);
    float r = (x - n * 0.693359375f) + n * 2.12194440e-4f; // ln 2 in two parts
    float series =
        1 + r * (1 + r * (1 / 2.f +
                          r * (1 / 6.f + r * (1 / 24.f + r * (1 / 120.f + r * (1 / 720.f))))));
    union {
        uint32_t bits;
        float value;
    } power = {(uint32_t)((int32_t)n + 127) << 23};
    return series * power.value;
}

// sin(2π turns), by Taylor's series on a quarter turn.
INLINE float sine_of_turns(float turns) {
    turns -= nearest_whole(turns);
    float x = (float)(2 * M_PI) * copysignf(0.25f - fabsf(0.25f - fabsf(turns)), turns), s = x * x;
    return x * (1 + s * (-1 / 6.f +
                         s * (1 / 120.f +
                              s * (-1 / 5040.f + s * (1 / 362880.f + s * (-1 / 39916800.f))))));
}
