// From a run's folder to the page's data. Each `describe_` function gives a value that belongs to
// its arena.
#pragma once

#include "flow/diagnostics.h"
#include "nn/network.h"
#include "train/run.h"

// A run that is being described.
typedef struct {
    Arena *arena;
    Run run;
    NetworkConfig network;
    const TensorFile *policy; // NULL until it is finished
    json_t *notes;            // sentences on what is left out, which the page and the command show
} Subject;

void subject_note(Subject *subject, const char *format, ...) PRINTF_LIKE(2);

tops_status describe_runs(Arena *arena, const char *const *folders, int count, int threads,
                          json_t **runs, tops_error *error);

tops_status describe_training(Subject *subject, json_t **training, tops_error *error);
tops_status describe_evaluations(Subject *subject, json_t **evaluations, tops_error *error);

// `holder` is the policy or the checkpoint, whose flow has been fitted.
tops_status describe_flow(Subject *subject, const TensorFile *holder, int threads, json_t **flow,
                          tops_error *error);

// Points to draw. Each is null if the task has too few rows among the samples.
json_t *describe_clouds(const Flow *flow, int size, int task, FlowSamples bank);
json_t *describe_stretch(const Flow *flow, int size, int task, FlowSamples chunks);
