// The two float32 loops that sampling, the path and the solvers are made of.
#pragma once

// The order of summation is fixed, so the bits do not depend on where the arrays lie.
static inline float dot(int size, const float *a, const float *b) {
    enum { LANES = 16 };
    float lanes[LANES] = {0}, sum = 0;
    int i = 0;
    for (; i + LANES <= size; i += LANES)
#pragma omp simd
        for (int lane = 0; lane < LANES; lane++)
            lanes[lane] += a[i + lane] * b[i + lane];
    for (; i < size; i++)
        sum += a[i] * b[i];
    for (int lane = 0; lane < LANES; lane++)
        sum += lanes[lane];
    return sum;
}

// sum += scale * x
static inline void add_scaled(int size, float *sum, float scale, const float *x) {
#pragma omp simd
    for (int i = 0; i < size; i++)
        sum[i] += scale * x[i];
}
