// The numbers that define the method. docs/method.md explains each.
#pragma once

// From the paper.
enum {
    SOURCE_COMPONENTS = 2, // M
    SOURCE_RANK = 20,      // r
};
#define SOURCE_DEVIATION 0.3   // σ0
#define CHUNK_SHRINKAGE 0.05   // of Cd, toward a multiple of the identity
#define MAX_RHO 0.5            // κ; under 1, or the path would stand still at some time
#define MIN_LOG_EXPANSION 1e-6 // keeps γ finite

// Our own.
enum {
    MIN_TASK_ROWS = 32,      // with fewer chunks or reverse images, a task is pooled
    ROWS_PER_COMPONENT = 64, // reverse images that each component needs
    ROWS_PER_RANK = 3,       // and that each of its axes needs
    KMEANS_ROUNDS = 10,
    MAX_EM_ROUNDS = 50,
};
#define EM_TOLERANCE 1e-4        // gain in log-likelihood, per number, at which EM stops
#define VARIANCE_FLOOR 1e-6      // of σ_m², as a share of the bank's variance
#define MIN_VARIANCE 1e-12       // the same for a bank that has none
#define COVARIANCE_RIDGE 1e-6    // added to Cs and Cd
#define MAX_SAMPLE_MAGNITUDE 1e6 // far past any normalised action, and safe from overflow
