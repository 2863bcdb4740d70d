// A whole run: demonstrations in, a policy file out. The same options again resume it.
#pragma once

#include "train/checkpoint.h"
#include "train/lesson.h"

typedef struct {
    Stage stage;
    double done; // the share of the stage
    int64_t updates;
    double loss; // recent; 0 before there is one
    double updates_per_second;
    double seconds, seconds_left; // of the whole run
} TrainProgress;

typedef struct {
    LessonOptions lesson;
    const char *vision_model; // as trainer_start takes it
    const char *out;
    double checkpoint_seconds; // between checkpoints; 0 to choose
    double started;            // the clock when the command began, from which --minutes counts

    // Once, when the work is known.
    void (*announce)(void *context, const Trainer *trainer, const Position *position);
    // Often, and in a team only on its leader.
    void (*report)(void *context, const TrainProgress *progress);
    // Often. If it is true on any member, the run saves a checkpoint and ends as interrupted.
    bool (*should_stop)(void *context);
    void *context;
} TrainOptions;

typedef struct {
    const char *policy; // its path, in the arena
    Position position;
} TrainResult;

tops_status train(Arena *arena, const TrainOptions *options, TrainResult *result,
                  tops_error *error);
