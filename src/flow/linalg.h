// Means, covariances and eigenvectors in float64, of rows held in float32. Matrices are row-major.
#pragma once

#include "base/arena.h"

typedef struct {
    int size;
    int64_t count;
    const float *const *at; // (count) of (size)
} Rows;

enum { BLOCK_ROWS = 128 }; // widened to float64 at a time: enough for BLAS, and they stay in cache

// How many threads, up to `wanted`, have the memory to use OpenBLAS side by side. It may be 0.
int linalg_reserve(int wanted);

// `weights` is (count), or NULL for all 1. Returns their sum; if that is 0, so is the mean.
double rows_mean(Rows rows, const double *weights, double *mean);

// Σ weight (row - mean)(row - mean)ᵀ / divisor, as a full (size, size) matrix.
tops_status rows_covariance(Rows rows, const double *weights, const double *mean, double divisor,
                            double *covariance, tops_error *error);

// centred = scale (row - mean)
void centre_row(int size, const float *row, const double *mean, double scale, double *centred);
double squared_distance(int size, const float *row, const double *point);

double matrix_trace(int size, const double *matrix);
void add_to_diagonal(int size, double *matrix, double value);

// Replaces a symmetric matrix, of which only the upper triangle is read, with its eigenvectors as
// rows. `values` is (size), largest first.
tops_status eigen_all(int size, double *matrix, double *values, tops_error *error);

// Only the `count` largest: `values` is (count) and `vectors` is (count, size).
tops_status eigen_largest(int size, const double *matrix, int count, double *values,
                          double *vectors, tops_error *error);
