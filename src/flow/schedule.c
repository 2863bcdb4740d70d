#include "flow/schedule.h"

#include "flow/constants.h"

#include <cblas.h>
#include <lapacke.h>
#include <math.h>
#include <stdlib.h>

tops_status schedule_linear(Arena *arena, int size, Schedule *schedule, tops_error *error) {
    float *ones = NEW(arena, float, size),
          *none = NEW(arena, float, 0);
    TRY(arena_check(arena, error));
    for (int j = 0; j < size; j++)
        ones[j] = 1;
    *schedule = (Schedule){.spectrum = ones, .directions = none, .rho = none};
    return TOPS_OK;
}

static tops_status shrunk_covariance(Rows chunks, double *mean, double *covariance,
                                     tops_error *error) {
    int size = chunks.size;
    rows_mean(chunks, NULL, mean);
    TRY(rows_covariance(chunks, NULL, mean, MAX(chunks.count - 1, 1), covariance, error));
    double mean_variance = matrix_trace(size, covariance) / size;
    cblas_dscal(size * size, 1 - CHUNK_SHRINKAGE, covariance, 1);
    add_to_diagonal(size, covariance, CHUNK_SHRINKAGE * mean_variance);
    return TOPS_OK;
}

// Replaces Cs with the upper triangle of the symmetric T for which T Cs T = Cd, and destroys Cd.
// T is unique, so any root of Cs gives it, and Cholesky's Cs = UᵀU is the cheapest:
//
//     T = U⁻¹ (U Cd Uᵀ)^(1/2) U⁻ᵀ = BᵀB      where U Cd Uᵀ = Vᵀ Λ V and B = Λ^(1/4) V U⁻ᵀ
static tops_status transport_map(int size, double *cs, double *cd, double *values,
                                 tops_error *error) {
    if (LAPACKE_dpotrf_work(LAPACK_COL_MAJOR, 'L', size, cs, size) != 0)
        return FAIL(error, TOPS_ERROR_NUMERIC, "the source's covariance is singular");
    const double *u = cs;
    cblas_dtrmm(CblasRowMajor, CblasLeft, CblasUpper, CblasNoTrans, CblasNonUnit, size, size, 1, u,
                size, cd, size);
    cblas_dtrmm(CblasRowMajor, CblasRight, CblasUpper, CblasTrans, CblasNonUnit, size, size, 1, u,
                size, cd, size);
    TRY(eigen_all(size, cd, values, error));

    double *b = cd;
    for (int j = 0; j < size; j++)
        cblas_dscal(size, pow(fmax(values[j], 0), 0.25), b + j * size, 1);
    cblas_dtrsm(CblasRowMajor, CblasRight, CblasUpper, CblasTrans, CblasNonUnit, size, size, 1, u,
                size, b, size);
    cblas_dsyrk(CblasRowMajor, CblasUpper, CblasTrans, size, size, 1, b, size, 0, cs, size);
    return TOPS_OK;
}

static const float *narrow(Arena *arena, const double *values, int count) {
    float *narrowed = NEW(arena, float, count);
    for (int i = 0; narrowed && i < count; i++)
        narrowed[i] = values[i];
    return narrowed;
}

static tops_status fit(Arena *arena, const Source *source, Rows chunks, bool whole,
                       Schedule *schedule, tops_error *error) {
    int size = chunks.size;
    SCOPED_ARENA(scratch);
    double *cs = NEW(&scratch, double, (size * size)),
           *cd = NEW(&scratch, double, (size * size));
    double *mean = NEW(&scratch, double, size),
           *values = NEW(&scratch, double, size);
    TRY(arena_check(&scratch, error));

    source_moments(source, size, mean, cs);
    TRY(shrunk_covariance(chunks, mean, cd, error));
    add_to_diagonal(size, cs, COVARIANCE_RIDGE);
    add_to_diagonal(size, cd, COVARIANCE_RIDGE);
    TRY(transport_map(size, cs, cd, values, error));
    TRY(eigen_all(size, cs, values, error));

    int expansions = 0;
    while (expansions < size && (float)values[expansions] > 1) // as it will be stored
        expansions++;
    *schedule = (Schedule){.expansions = expansions,
                           .spectrum = narrow(arena, values, size),
                           .directions = narrow(arena, cs, (whole ? size : expansions) * size)};
    return arena_check(arena, error);
}

tops_status schedule_fit(Arena *arena, const Source *source, Rows chunks, Schedule *schedule,
                         tops_error *error) {
    return fit(arena, source, chunks, false, schedule, error);
}

tops_status schedule_fit_whole(Arena *arena, const Source *source, Rows chunks, Schedule *schedule,
                               tops_error *error) {
    return fit(arena, source, chunks, true, schedule, error);
}

static int compare_doubles(const void *a, const void *b) {
    double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

tops_status schedule_gamma(const Schedule *const *schedules, int count, double *gamma,
                           tops_error *error) {
    int64_t total = 0;
    for (int k = 0; k < count; k++)
        total += schedules[k]->expansions;
    SCOPED_ARENA(scratch);
    double *logs = NEW(&scratch, double, total), *next = logs;
    TRY(arena_check(&scratch, error));
    for (int k = 0; k < count; k++)
        for (int j = 0; j < schedules[k]->expansions; j++)
            *next++ = log((double)schedules[k]->spectrum[j]);
    qsort(logs, total, sizeof *logs, compare_doubles);
    double median = total > 0 ? (logs[(total - 1) / 2] + logs[total / 2]) / 2 : 0;
    *gamma = 1 / fmax(median, MIN_LOG_EXPANSION);
    return TOPS_OK;
}

tops_status schedule_set_rho(Arena *arena, Schedule *schedule, double gamma, tops_error *error) {
    float *rho = NEW(arena, float, schedule->expansions);
    TRY(arena_check(arena, error));
    for (int j = 0; j < schedule->expansions; j++)
        rho[j] = MAX_RHO * tanh(gamma * log((double)schedule->spectrum[j]));
    schedule->rho = rho;
    return TOPS_OK;
}
