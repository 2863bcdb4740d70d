// A network and a solver as one program: it encodes a batch of observations once, and carries a
// chunk for each along the route.
#pragma once

#include "nn/inbox.h"
#include "nn/network.h"

typedef struct {
    // Fill these, then run.
    Observations observations;
    uint8_t *images[MAX_CAMERAS]; // as in Network
    float *start;                 // (batch, D)
    const Entry **entries;        // (batch) of a shared flow, if the route follows the schedule

    float *end; // (batch, D), until the next run
    Inbox inbox;
    const Program *program;
} Sampler;

tops_status sampler_create(Arena *arena, Device device, const NetworkConfig *config, int64_t batch,
                           const Weights *weights, Route route, Sampler *sampler,
                           tops_error *error);

tops_status sampler_run(const Sampler *sampler, tops_error *error);
