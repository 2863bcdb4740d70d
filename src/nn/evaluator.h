// A network ready to be evaluated many times under one batch of observations.
#pragma once

#include "nn/network.h"
#include "nn/passes.h"

typedef struct {
    const Backend *backend;
    Network *network;
    const Program *encode, *evaluate;
    Observations observations; // fill these, then observe
    float *times;              // (batch) on the host
} Evaluator;

tops_status evaluator_create(Arena *arena, Device device, const NetworkConfig *config,
                             int64_t batch, const Weights *weights, Evaluator *evaluator,
                             tops_error *error);

tops_status evaluator_observe(const Evaluator *evaluator, tops_error *error);

// A tops_velocity, whose context is the evaluator.
tops_status evaluator_velocity(void *evaluator, const float *x, float t, float *v,
                               tops_error *error);
