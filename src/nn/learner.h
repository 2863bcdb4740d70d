// A network being trained: one program makes the crops and the points on the paths, and does the
// forward pass, the loss, the backward pass, AdamW and the moving average of the weights.
#pragma once

#include "nn/network.h"

typedef struct {
    float rate; // at its peak
    float beta1, beta2, weight_decay;
    float most_average_decay;
} OptimiserConfig;

// What a batch is made from, on the host. Its addresses are of data shared with the back end.
typedef struct {
    Observations observations;
    Crop *crops[MAX_CAMERAS]; // (observations × image frames)
    float *x1;                // (observations, D), the chunks to learn
    Draw *draws;              // (chunks)
    float *t;                 // (chunks)
    float *dropout_seed;      // a whole number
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
    AdamSettings *settings;
    Matrix losses;
    Inbox inbox;
    const Program *update;
} Learner;

// `use` describes the whole batch. In a team, this member takes its share of the observations.
tops_status learner_create(Arena *arena, Device device, const NetworkConfig *config,
                           OptimiserConfig optimiser, NetworkUse use, Learner *learner,
                           tops_error *error);

// Begins a stage from these host weights, with the optimiser at rest.
tops_status learner_start(Learner *learner, const float *weights, tops_error *error);

// The share of the peak rate: a short ramp, then a cosine. `updates` is how many the stage has
// made, and `progress` how far through its budget it is, from 0 to 1.
double cosine_rate(int64_t updates, double progress);

// Begins to learn from the batch, which may then be filled again at once.
tops_status learner_begin_update(Learner *learner, int64_t updates, double progress,
                                 tops_error *error);

// Gives the mean squared error from before the update: in a team, this member's part of it.
tops_status learner_finish_update(const Learner *learner, double *loss, tops_error *error);
