// What libtops-sim.so exports: recording and evaluation on the tabletop. See docs/tabletop.md.
#pragma once

#include "base/file.h"

// Called from any thread, but from one at a time.
typedef void SimProgress(int64_t done, int64_t count);

typedef struct {
    const char *folder;
    int64_t episodes; // a task
    bool cameras;
    int64_t seed;
    int threads;
    SimProgress *report;
} RecordOptions;

// Completes a recording with the same options, and refuses a folder that holds anything else.
typedef tops_status SimRecord(const RecordOptions *options, tops_error *error);
TOPS_API SimRecord tops_sim_record;

typedef struct {
    const char *policy, *device;
    const char *solver; // or NULL for the policy's own
    int64_t steps;      // of the solver, or 0 for the policy's own
    bool takes_nearest;

    const char *task;        // or NULL for all that the policy knows, or the instruction's
    const char *instruction; // or NULL for the unseen wordings in turn
    bool swaps;              // each task is given the instructions of another
    int64_t episodes;        // a task
    int64_t seed;

    int64_t videos; // of each task's first episodes
    int threads;
    SimProgress *report;
} EvalOptions;

typedef struct {
    const char *task, *instruction;
    bool success;
    Bytes webm;
} Film;

typedef struct {
    json_t *results;      // the settings and the figures
    const char *checksum; // of the policy
    const char *title;
    const Film *films;
    int64_t film_count;
} Evaluation;

// The result lives as long as the arena.
typedef tops_status SimEvaluate(Arena *arena, const EvalOptions *options, Evaluation *evaluation,
                                tops_error *error);
TOPS_API SimEvaluate tops_sim_evaluate;
