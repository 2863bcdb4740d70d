// Arithmetic on embeddings, on the host.
#pragma once

#include <math.h>
#include <stdint.h>

static inline float vector_dot(const float *a, const float *b, int size) {
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int i = 0; i < size; i++)
        sum += a[i] * b[i];
    return sum;
}

static inline void vector_add_rows(float *sum, const float *rows, int64_t count, int size) {
    for (int64_t row = 0; row < count; row++)
        for (int i = 0; i < size; i++)
            sum[i] += rows[row * size + i];
}

static inline void vector_normalise(float *vector, int size) {
    float length = fmaxf(sqrtf(vector_dot(vector, vector, size)), 1e-12f);
    for (int i = 0; i < size; i++)
        vector[i] /= length;
}
