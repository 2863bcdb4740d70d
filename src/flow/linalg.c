#include "flow/linalg.h"

#include "base/memory.h"

#include <cblas.h>
#include <lapacke.h>
#include <math.h>
#include <string.h>

// OpenBLAS exports these and declares them in no header. It keeps a freed buffer for the next call.
void *blas_memory_alloc(int position);
void blas_memory_free(void *buffer);

// OpenBLAS ends the process if it cannot get a buffer, so they are taken while there is room.
int linalg_reserve(int wanted) {
    if (memory_limit() == NO_MEMORY_LIMIT)
        return wanted;
    enum { MOST_BUFFERS = 16 }; // well within its fixed table of them
    static _Atomic int kept;    // from earlier fits
    void *buffers[MOST_BUFFERS];
    int count = 0;
    // Any but the first only saves time, and must leave as much again for the rest of the work.
    while (count < MIN(wanted, MOST_BUFFERS) &&
           (count < kept || memory_room() >= (count ? 2 : 1) * BLAS_BUFFER_BYTES))
        buffers[count++] = blas_memory_alloc(0);
    for (int i = 0; i < count; i++)
        blas_memory_free(buffers[i]);
    kept = MAX(kept, count);
    return count;
}

double rows_mean(Rows rows, const double *weights, double *mean) {
    double total = 0;
    memset(mean, 0, rows.size * sizeof *mean);
    for (int64_t n = 0; n < rows.count; n++) {
        double weight = weights ? weights[n] : 1;
        if (weight == 0)
            continue;
        total += weight;
#pragma omp simd
        for (int i = 0; i < rows.size; i++)
            mean[i] += weight * rows.at[n][i];
    }
    for (int i = 0; total > 0 && i < rows.size; i++)
        mean[i] /= total;
    return total;
}

void centre_row(int size, const float *row, const double *mean, double scale, double *centred) {
#pragma omp simd
    for (int i = 0; i < size; i++)
        centred[i] = scale * (row[i] - mean[i]);
}

double squared_distance(int size, const float *row, const double *point) {
    double sum = 0;
#pragma omp simd reduction(+ : sum) simdlen(8)
    for (int i = 0; i < size; i++)
        sum += (row[i] - point[i]) * (row[i] - point[i]);
    return sum;
}

tops_status rows_covariance(Rows rows, const double *weights, const double *mean, double divisor,
                            double *covariance, tops_error *error) {
    int size = rows.size;
    SCOPED_ARENA(scratch);
    double *block = NEW(&scratch, double, BLOCK_ROWS * size);
    TRY(arena_check(&scratch, error));

    memset(covariance, 0, sizeof *covariance * size * size);
    for (int64_t n = 0; n < rows.count;) {
        int filled = 0;
        for (; n < rows.count && filled < BLOCK_ROWS; n++) {
            double weight = weights ? weights[n] : 1;
            if (weight > 0)
                centre_row(size, rows.at[n], mean, sqrt(weight / divisor), block + filled++ * size);
        }
        cblas_dsyrk(CblasRowMajor, CblasUpper, CblasTrans, size, filled, 1, block, size, 1,
                    covariance, size);
    }
    for (int i = 0; i < size; i++)
        for (int j = 0; j < i; j++)
            covariance[i * size + j] = covariance[j * size + i];
    return TOPS_OK;
}

double matrix_trace(int size, const double *matrix) {
    double trace = 0;
    for (int i = 0; i < size; i++)
        trace += matrix[i * size + i];
    return trace;
}

void add_to_diagonal(int size, double *matrix, double value) {
    for (int i = 0; i < size; i++)
        matrix[i * size + i] += value;
}

// LAPACK is column-major: our upper triangle is its lower one, and its columns are our rows. Its
// routines are given their workspace, because LAPACKE prints when it cannot allocate one.

static void put_largest_first(int size, int count, double *values, double *vectors) {
    for (int low = 0, high = count - 1; low < high; low++, high--) {
        cblas_dswap(1, values + low, 1, values + high, 1);
        cblas_dswap(size, vectors + low * size, 1, vectors + high * size, 1);
    }
}

tops_status eigen_all(int size, double *matrix, double *values, tops_error *error) {
    double real_count = 0;
    lapack_int integer_count = 0;
    LAPACKE_dsyevd_work(LAPACK_COL_MAJOR, 'V', 'L', size, matrix, size, values, &real_count, -1,
                        &integer_count, -1);
    SCOPED_ARENA(scratch);
    double *reals = NEW(&scratch, double, real_count);
    lapack_int *integers = NEW(&scratch, lapack_int, integer_count);
    TRY(arena_check(&scratch, error));
    if (LAPACKE_dsyevd_work(LAPACK_COL_MAJOR, 'V', 'L', size, matrix, size, values, reals,
                            real_count, integers, integer_count) != 0)
        return FAIL(error, TOPS_ERROR_NUMERIC, "an eigenproblem did not converge");
    put_largest_first(size, size, values, matrix);
    return TOPS_OK;
}

tops_status eigen_largest(int size, const double *matrix, int count, double *values,
                          double *vectors, tops_error *error) {
    if (count == 0)
        return TOPS_OK;
    // The routine asks for 26 and 10 a row; more reals let it work in blocks.
    lapack_int real_count = 96 * size, integer_count = 10 * size, found = 0;
    SCOPED_ARENA(scratch);
    double *copy = NEW(&scratch, double, (size * size)),
           *all_values = NEW(&scratch, double, size);
    double *reals = NEW(&scratch, double, real_count);
    lapack_int *integers = NEW(&scratch, lapack_int, integer_count);
    lapack_int *support = NEW(&scratch, lapack_int, 2 * size);
    TRY(arena_check(&scratch, error));

    memcpy(copy, matrix, sizeof *copy * size * size);
    lapack_int failure = LAPACKE_dsyevr_work(
        LAPACK_COL_MAJOR, 'V', 'I', 'L', size, copy, size, 0, 0, size - count + 1, size, 0, &found,
        all_values, vectors, size, support, reals, real_count, integers, integer_count);
    if (!failure && found == count) {
        put_largest_first(size, count, all_values, vectors);
    } else { // bisection can lose count among equal eigenvalues
        memcpy(copy, matrix, sizeof *copy * size * size);
        TRY(eigen_all(size, copy, all_values, error));
        memcpy(vectors, copy, sizeof *vectors * count * size);
    }
    memcpy(values, all_values, count * sizeof *values);
    return TOPS_OK;
}
