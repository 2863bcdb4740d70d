// A mixture of probabilistic PCA components (Tipping and Bishop, 1999), fitted by EM in float64.
#pragma once

#include "base/random.h"
#include "flow/linalg.h"

// A Gaussian with `variances` along its axes, and `noise` along every other direction.
typedef struct {
    double weight;
    double noise;      // σ², no more than any of the variances
    double *mean;      // (size)
    double *axes;      // (rank, size), orthonormal
    double *variances; // (rank)
} Component;

typedef struct {
    Rows rows;
    int count, rank; // a component that loses all its rows is dropped, so `count` can fall
    Component *components;
    double *shares;     // (count, rows.count): how much of each row belongs to each component
    double noise_floor; // stops a component from collapsing onto a few rows
} Mixture;

// Divides the rows by k-means. Needs at least one row, and rank < size.
tops_status mixture_start(Arena *arena, Rows rows, int count, int rank, Rng rng, Mixture *mixture,
                          tops_error *error);

// One round of EM. Gives the mean log-likelihood of a row under the new components.
tops_status mixture_improve(Mixture *mixture, double *log_likelihood, tops_error *error);

// Improves until the likelihood levels off.
tops_status mixture_converge(Mixture *mixture, tops_error *error);
