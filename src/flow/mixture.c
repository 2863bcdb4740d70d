#include "flow/mixture.h"

#include "flow/constants.h"

#include <cblas.h>
#include <math.h>

// Shares under this are made 0. That changes no result, and the M step then skips those rows.
#define NEGLIGIBLE_SHARE 1e-12

static double *shares_of(const Mixture *mixture, int component) {
    return mixture->shares + component * mixture->rows.count;
}

// Gives each row to the nearest of the first `count` means. Returns the sum of squared distances.
static double assign_rows(Mixture *mixture, int count, double *distances) {
    Rows rows = mixture->rows;
    double total = 0;
    for (int64_t n = 0; n < rows.count; n++) {
        int nearest = 0;
        distances[n] = INFINITY;
        for (int m = 0; m < count; m++) {
            double distance = squared_distance(rows.size, rows.at[n], mixture->components[m].mean);
            if (distance < distances[n]) {
                distances[n] = distance;
                nearest = m;
            }
        }
        for (int m = 0; m < count; m++)
            shares_of(mixture, m)[n] = m == nearest;
        total += distances[n];
    }
    return total;
}

// k-means++ (Arthur and Vassilvitskii, 2007): a row becomes the next mean with a probability in
// proportion to its squared distance from the means so far.
static void seed_means(Mixture *mixture, Rng rng, double *distances) {
    Rows rows = mixture->rows;
    int64_t chosen = rng_below(&rng, rows.count);
    for (int m = 0; m < mixture->count; m++) {
        for (int i = 0; i < rows.size; i++)
            mixture->components[m].mean[i] = rows.at[chosen][i];
        double remaining = assign_rows(mixture, m + 1, distances) * rng_uniform(&rng);
        for (chosen = 0; chosen < rows.count - 1 && remaining >= distances[chosen]; chosen++)
            remaining -= distances[chosen];
    }
}

tops_status mixture_start(Arena *arena, Rows rows, int count, int rank, Rng rng, Mixture *mixture,
                          tops_error *error) {
    Component *components = NEW(arena, Component, count);
    for (int m = 0; components && m < count; m++)
        components[m] = (Component){.mean = NEW(arena, double, rows.size),
                                    .axes = NEW(arena, double, (rank * rows.size)),
                                    .variances = NEW(arena, double, rank)};
    double *shares = NEW(arena, double, (count * rows.count));
    double *distances = NEW(arena, double, rows.count);
    TRY(arena_check(arena, error));
    *mixture = (Mixture){rows, count, rank, components, shares, .noise_floor = 0};

    rows_mean(rows, NULL, components[0].mean);
    double variance = assign_rows(mixture, 1, distances) / (rows.count * rows.size);
    mixture->noise_floor = fmax(VARIANCE_FLOOR * variance, MIN_VARIANCE);

    seed_means(mixture, rng, distances);
    for (int round = 0; round < KMEANS_ROUNDS; round++) {
        for (int m = 0; m < count; m++)
            rows_mean(rows, shares_of(mixture, m), components[m].mean);
        assign_rows(mixture, count, distances);
    }
    return TOPS_OK;
}

// The likeliest component keeps its covariance's largest eigenvalues, and averages the others.
static tops_status fit_axes(const Mixture *mixture, const double *covariance, Component *component,
                            tops_error *error) {
    int size = mixture->rows.size, rank = mixture->rank;
    TRY(eigen_largest(size, covariance, rank, component->variances, component->axes, error));
    double others = matrix_trace(size, covariance);
    for (int j = 0; j < rank; j++)
        others -= component->variances[j];
    component->noise = fmax(others / (size - rank), mixture->noise_floor);
    for (int j = 0; j < rank; j++)
        component->variances[j] = fmax(component->variances[j], component->noise);
    return TOPS_OK;
}

// The M step.
static tops_status update_components(Mixture *mixture, tops_error *error) {
    Rows rows = mixture->rows;
    SCOPED_ARENA(scratch);
    double *covariance = NEW(&scratch, double, (rows.size * rows.size));
    TRY(arena_check(&scratch, error));
    int kept = 0;
    for (int m = 0; m < mixture->count; m++) {
        Component *component = &mixture->components[kept];
        const double *shares = shares_of(mixture, m);
        double mass = rows_mean(rows, shares, component->mean);
        if (mass == 0)
            continue;
        component->weight = mass / rows.count;
        TRY(rows_covariance(rows, shares, component->mean, mass, covariance, error));
        TRY(fit_axes(mixture, covariance, component, error));
        kept++;
    }
    mixture->count = kept;
    return TOPS_OK;
}

// log(weight × density) at each row.
static tops_status log_densities(const Mixture *mixture, const Component *component, double *logs,
                                 tops_error *error) {
    Rows rows = mixture->rows;
    int size = rows.size, rank = mixture->rank;
    SCOPED_ARENA(scratch);
    double *block = NEW(&scratch, double, BLOCK_ROWS * size);
    double *along_axes = NEW(&scratch, double, rank * BLOCK_ROWS);
    TRY(arena_check(&scratch, error));

    double log_volume = size * log(2 * M_PI) + (size - rank) * log(component->noise);
    for (int j = 0; j < rank; j++)
        log_volume += log(component->variances[j]);
    double log_peak = log(component->weight) - log_volume / 2;

    for (int64_t first = 0; first < rows.count; first += BLOCK_ROWS) {
        int count = MIN(BLOCK_ROWS, rows.count - first);
        for (int n = 0; n < count; n++) {
            double *centred = block + n * size;
            centre_row(size, rows.at[first + n], component->mean, 1, centred);
            double square = cblas_ddot(size, centred, 1, centred, 1);
            logs[first + n] = log_peak - square / (2 * component->noise);
        }
        // That took the variance to be `noise` everywhere. Along the axes it is larger.
        cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, rank, count, size, 1, component->axes,
                    size, block, size, 0, along_axes, count);
        for (int j = 0; j < rank; j++) {
            double relief = (1 / component->noise - 1 / component->variances[j]) / 2;
            for (int n = 0; n < count; n++)
                logs[first + n] += relief * along_axes[j * count + n] * along_axes[j * count + n];
        }
    }
    return TOPS_OK;
}

// Turns one row's log densities into its shares. Returns the log of the densities' sum.
static double normalise_shares(Mixture *mixture, int64_t row) {
    double largest = -INFINITY, sum = 0;
    for (int m = 0; m < mixture->count; m++)
        largest = fmax(largest, shares_of(mixture, m)[row]);
    for (int m = 0; m < mixture->count; m++) {
        double *share = &shares_of(mixture, m)[row];
        *share = *share - largest < log(NEGLIGIBLE_SHARE) ? 0 : exp(*share - largest);
        sum += *share;
    }
    for (int m = 0; m < mixture->count; m++)
        shares_of(mixture, m)[row] /= sum;
    return largest + log(sum);
}

tops_status mixture_improve(Mixture *mixture, double *log_likelihood, tops_error *error) {
    TRY(update_components(mixture, error));
    for (int m = 0; m < mixture->count; m++)
        TRY(log_densities(mixture, &mixture->components[m], shares_of(mixture, m), error));
    *log_likelihood = 0;
    for (int64_t n = 0; n < mixture->rows.count; n++)
        *log_likelihood += normalise_shares(mixture, n) / mixture->rows.count;
    return TOPS_OK;
}

tops_status mixture_converge(Mixture *mixture, tops_error *error) {
    double before = -INFINITY, after;
    for (int round = 0; round < MAX_EM_ROUNDS; round++) {
        TRY(mixture_improve(mixture, &after, error));
        if (after - before < EM_TOLERANCE * mixture->rows.size)
            break;
        before = after;
    }
    return TOPS_OK;
}
