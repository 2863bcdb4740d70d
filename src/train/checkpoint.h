// Everything that a run needs to go on as if it had never stopped.
#pragma once

#include "train/run.h"
#include "train/trainer.h"

typedef enum { STAGE_WARM_UP, STAGE_REVERSAL, STAGE_FIT, STAGE_CONTINUATION, STAGE_DONE } Stage;

const char *stage_name(Stage stage);

typedef struct {
    Stage stage;
    int64_t updates, stage_updates;
    double seconds, stage_began; // on the run's own clock, which stands still while it is stopped
    double loss;                 // the mean in the last line of metrics
    double loss_sum;             // of the updates since
    int64_t loss_count;
    int64_t metrics_bytes;
} Position;

// Refuses weights that are not finite, so that the last good checkpoint stays.
tops_status checkpoint_save(const Run *run, const Trainer *trainer, const Position *position,
                            tops_error *error);

// Gives the trainer the flow that the tensors hold.
tops_status checkpoint_restore_flow(const TensorFile *file, Trainer *trainer, tops_error *error);

// The file stays open as long as the arena.
tops_status checkpoint_open(Arena *arena, const Run *run, TensorFile *file, Position *position,
                            tops_error *error);

// With no trainer, it reads only the position.
tops_status checkpoint_load(const Run *run, Trainer *trainer, Position *position,
                            tops_error *error);
