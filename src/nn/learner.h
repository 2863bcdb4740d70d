// A network being trained: one program for the forward pass, the loss, the backward pass, AdamW
// and the moving average of the weights.
#pragma once

#include "nn/network.h"
#include "nn/passes.h"

typedef struct {
    float rate; // at its peak
    float beta1, beta2, weight_decay;
    float most_average_decay;
} OptimiserConfig;

// On the host.
typedef struct {
    Observations observations;
    float *x, *t;       // as in Network
    float dropout_seed; // a whole number
    float *target;      // the velocity to learn
} Batch;

// What learning changes: the rows of AdamState, then the weights.
enum { LEARNER_WEIGHTS = ADAM_STATE_ROWS, LEARNER_ROWS };

typedef struct {
    const Backend *backend;
    OptimiserConfig optimiser;
    Network *network;
    Batch batch;      // fill this before each update
    Matrix state;     // (LEARNER_ROWS, graph size)
    float *gradients; // (graph size), of the last update
    Matrix target, losses, settings;
    float *host_losses;
    const Program *update;
} Learner;

tops_status learner_create(Arena *arena, Device device, const NetworkConfig *config,
                           OptimiserConfig optimiser, NetworkUse use, Learner *learner,
                           tops_error *error);

// Begins a stage from these host weights, with the optimiser at rest.
tops_status learner_start(Learner *learner, const float *weights, tops_error *error);

// The share of the peak rate: a short ramp, then a cosine. `updates` is how many the stage has
// made, and `progress` how far through its budget it is, from 0 to 1.
double cosine_rate(int64_t updates, double progress);

// Learns from the batch, and gives the mean squared error from before the update.
tops_status learner_update(Learner *learner, int64_t updates, double progress, double *loss,
                           tops_error *error);
