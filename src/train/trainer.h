// A network learning from demonstrations, one update at a time. It knows nothing of stages,
// budgets or folders.
#pragma once

#include "train/recipe.h"
#include "train/windows.h"

// Each use of randomness has its own branch of the seed.
typedef enum { RANDOM_WEIGHTS, RANDOM_BATCHES, RANDOM_FIT } RandomUse;

typedef struct {
    Arena *arena;
    const Demos *demos;
    Recipe recipe;
    Device device;
    NetworkConfig network;
    Envelope envelope;
    Windows windows;
    Learner learner;
    const Flow *flow; // standard at first
    float *sources;   // (batch, D)
} Trainer;

// With fresh weights. It borrows the demonstrations.
tops_status trainer_create(Arena *arena, const Demos *demos, const Recipe *recipe, Device device,
                           Trainer *trainer, tops_error *error);

Rng trainer_rng(const Trainer *trainer, RandomUse use);

// `number` counts through the whole run, and alone decides the batch. The rest is learner_update's.
tops_status trainer_update(Trainer *trainer, int64_t number, int64_t stage_updates, double progress,
                           double *loss, tops_error *error);

// The moving average of the weights, on the host.
tops_status trainer_average(const Trainer *trainer, Arena *arena, const float **weights,
                            tops_error *error);
