#include "flow/source.h"

#include "flow/constants.h"
#include "flow/mixture.h"
#include "flow/vector.h"

#include <math.h>
#include <string.h>

Source source_gaussian(void) {
    static const float weight = 1, deviation = SOURCE_DEVIATION;
    static float zeros[MAX_CHUNK_SIZE]; // not const, so that it takes no room in the library
    return (Source){.components = 1,
                    .weights = &weight,
                    .deviations = &deviation,
                    .means = zeros,
                    .factors = zeros};
}

// The trace of the mixture's covariance.
static double total_variance(const Mixture *mixture, const double *centre) {
    int size = mixture->rows.size;
    double total = 0;
    for (int m = 0; m < mixture->count; m++) {
        const Component *component = &mixture->components[m];
        double variance = (size - mixture->rank) * component->noise;
        for (int j = 0; j < mixture->rank; j++)
            variance += component->variances[j];
        for (int i = 0; i < size; i++)
            variance += pow(component->mean[i] - centre[i], 2);
        total += component->weight * variance;
    }
    return total;
}

// Scales the mixture about its mean, `centre`, until its root mean variance is σ0.
static tops_status calibrate(Arena *arena, const Mixture *mixture, const double *centre,
                             Source *source, tops_error *error) {
    int size = mixture->rows.size, count = mixture->count, rank = mixture->rank;
    float *weights = NEW(arena, float, count),
          *deviations = NEW(arena, float, count);
    float *means = NEW(arena, float, (count * size));
    float *factors = NEW(arena, float, count * rank * size);
    TRY(arena_check(arena, error));
    *source = (Source){count, rank, weights, deviations, means, factors};

    double scale = SOURCE_DEVIATION / sqrt(total_variance(mixture, centre) / size);
    for (int m = 0; m < count; m++) {
        const Component *component = &mixture->components[m];
        weights[m] = component->weight;
        deviations[m] = scale * sqrt(component->noise);
        for (int i = 0; i < size; i++)
            *means++ = centre[i] + scale * (component->mean[i] - centre[i]);
        for (int j = 0; j < rank; j++) {
            double length = scale * sqrt(component->variances[j] - component->noise);
            for (int i = 0; i < size; i++)
                *factors++ = length * component->axes[j * size + i];
        }
    }
    return TOPS_OK;
}

tops_status source_fit(Arena *arena, Rows bank, Rng rng, Source *source, tops_error *error) {
    int count = MAX(1, MIN(SOURCE_COMPONENTS, bank.count / ROWS_PER_COMPONENT));
    int rank = MIN(MIN(SOURCE_RANK, bank.size - 1), bank.count / count / ROWS_PER_RANK);
    SCOPED_ARENA(scratch);
    double *centre = NEW(&scratch, double, bank.size);
    TRY(arena_check(&scratch, error));

    Mixture mixture;
    TRY(mixture_start(&scratch, bank, count, rank, rng, &mixture, error));
    TRY(mixture_converge(&mixture, error));
    rows_mean(bank, NULL, centre); // EM leaves the mixture with the mean of its rows
    return calibrate(arena, &mixture, centre, source, error);
}

void source_moments(const Source *source, int size, double *mean, double *covariance) {
    memset(mean, 0, size * sizeof *mean);
    memset(covariance, 0, sizeof *covariance * size * size);
    for (int m = 0; m < source->components; m++)
        for (int i = 0; i < size; i++)
            mean[i] += (double)source->weights[m] * source->means[m * size + i];

    for (int m = 0; m < source->components; m++) {
        double weight = source->weights[m];
        const float *own_mean = source->means + m * size;
        for (int i = 0; i < size; i++) {
            double *row = covariance + i * size;
            row[i] += weight * pow(source->deviations[m], 2);
            for (int k = 0; k < size; k++)
                row[k] += weight * (own_mean[i] - mean[i]) * (own_mean[k] - mean[k]);
            for (int j = 0; j < source->rank; j++) {
                const float *factor = source->factors + (m * source->rank + j) * size;
                for (int k = 0; k < size; k++)
                    row[k] += weight * factor[i] * factor[k];
            }
        }
    }
}

double source_variance_along(const Source *source, int size, const float *direction) {
    double places[SOURCE_COMPONENTS], mean = 0, variance = 0;
    for (int m = 0; m < source->components; m++) {
        places[m] = dot(size, source->means + m * size, direction);
        mean += source->weights[m] * places[m];
    }
    for (int m = 0; m < source->components; m++) {
        double own = pow(source->deviations[m], 2) + pow(places[m] - mean, 2);
        for (int j = 0; j < source->rank; j++)
            own += pow(dot(size, source->factors + (m * source->rank + j) * size, direction), 2);
        variance += source->weights[m] * own;
    }
    return variance;
}

void source_sample(const Source *source, int size, Rng *rng, float *x0) {
    int m = source_component(source, rng);
    const float *mean = source->means + m * size;
    float deviation = source->deviations[m], latent[SOURCE_RANK];
    rng_normals(rng, x0, size);
    rng_normals(rng, latent, source->rank);
#pragma omp simd
    for (int i = 0; i < size; i++)
        x0[i] = mean[i] + deviation * x0[i];
    for (int j = 0; j < source->rank; j++)
        add_scaled(size, x0, latent[j], source->factors + (m * source->rank + j) * size);
}
