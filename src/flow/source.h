// Where the flow starts: a mixture of low-rank Gaussians, in the form that is sampled and stored.
#pragma once

#include "base/random.h"
#include "flow/linalg.h"

// A sample of a component is mean + deviation ε + Σ_j z_j factor_j, with standard normal ε and z.
typedef struct {
    int components, rank;
    const float *weights;    // (components)
    const float *deviations; // (components)
    const float *means;      // (components, size)
    const float *factors;    // (components, rank, size)
} Source;

Source source_gaussian(void); // N(0, σ0² I), of any size

// Fits the bank, which needs at least one row, and calibrates the result to σ0.
tops_status source_fit(Arena *arena, Rows bank, Rng rng, Source *source, tops_error *error);

// `mean` is (size) and `covariance` is (size, size).
void source_moments(const Source *source, int size, double *mean, double *covariance);

// rᵀ Cs r, for a direction r of unit length.
double source_variance_along(const Source *source, int size, const float *direction);

PORTABLE int source_component(const Source *source, Rng *rng) {
    int m = 0;
    double remaining = rng_uniform(rng);
    for (; m < source->components - 1 && remaining >= source->weights[m]; m++)
        remaining -= source->weights[m];
    return m;
}

// Draws the component, then ε, then z.
void source_sample(const Source *source, int size, Rng *rng, float *x0);
