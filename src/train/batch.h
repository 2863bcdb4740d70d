// From samples to what the network is given.
#pragma once

#include "nn/sampler.h"
#include "train/trainer.h"

tops_status batch_prepare(Trainer *trainer, tops_error *error);

// Fills the learner's batch for that update.
void batch_draw(Trainer *trainer, int64_t number);

// Writes one row of the sampler's observations as a policy call would have it, with no
// augmentation. `row` is less than the learner's number of observations.
void batch_observe(const Trainer *trainer, Sample sample, const Sampler *sampler, int64_t row);

// The samples' chunks, in one block (count, D) of the arena that `rows` point into.
tops_status batch_chunks(const Trainer *trainer, Arena *arena, const Sample *samples, int64_t count,
                         float **values, FlowSamples *chunks, tops_error *error);
