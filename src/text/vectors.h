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

static inline void vector_scale(float *vector, float factor, int64_t size) {
    for (int64_t i = 0; i < size; i++)
        vector[i] *= factor;
}

static inline void vector_add_scaled(float *sum, float factor, const float *vector, int size) {
    for (int i = 0; i < size; i++)
        sum[i] += factor * vector[i];
}

static inline void vector_add_rows(float *sum, const float *rows, int64_t count, int size) {
    for (int64_t row = 0; row < count; row++)
        vector_add_scaled(sum, 1, rows + row * size, size);
}

static inline void vector_normalise(float *vector, int size) {
    vector_scale(vector, 1 / fmaxf(sqrtf(vector_dot(vector, vector, size)), 1e-12f), size);
}
