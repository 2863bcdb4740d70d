// Flow reversal: where the warm-up network says each demonstrated chunk came from.
#pragma once

#include "nn/sampler.h"
#include "train/trainer.h"

typedef struct {
    FlowSamples images; // the rows are those of `values`
    float *values;      // (count, D)
    const Sample *samples;
    int64_t done;

    const Trainer *trainer;
    Sampler sampler;
} Bank;

// Chooses samples evenly through each task: as many as a run whose warm-up made this many updates
// can afford. The network is the trainer's moving average.
tops_status bank_plan(Arena *arena, const Trainer *trainer, int64_t warm_up_updates, Bank *bank,
                      tops_error *error);

// Reverses the next batch. Call it until `done` reaches the count, or lower the count to `done`.
// In a team, each member reverses its portion, and gets the whole batch.
tops_status bank_advance(Bank *bank, tops_error *error);

// Kept for diagnostics: nothing else can recover the warm-up's view once training has gone on.
tops_status bank_save(const Bank *bank, const char *path, tops_error *error);

// Fits the trainer's flow to the reverse images and the demonstrations' chunks. Those are saved
// too, so that the diagnostics need no dataset.
tops_status bank_fit(const Bank *bank, Trainer *trainer, const char *chunks_path,
                     tops_error *error);
