// What a task's fit says about its demonstrations. docs/method.md defines each figure.
#pragma once

#include "flow/flow.h"

enum { RISK_STEPS = 100 }; // equal steps of time

typedef struct {
    tops_flow_diagnostics figures;
    int cost_count;   // every direction, or without the chunks only those that expand
    double *costs;    // (cost_count), in the order of the spectrum
    double *loadings; // (size); all 0 if no direction expands
    // The expansion directions' risk bound, as its mean in each step.
    double linear_risk[RISK_STEPS], scheduled_risk[RISK_STEPS];
} Diagnosis;

// What the flow was fitted to. A figure that needs something missing here is NaN.
typedef struct {
    FlowSamples chunks;      // of all the tasks, or none
    const int32_t *episodes; // (chunks.count) any number that names each one's episode, or NULL
} Evidence;

// Fails if the task's chunks do not give its spectrum. The chunks cost two fits of a schedule, and
// the episodes 2 × TOPS_FLOW_SPLITS more, which the threads share.
tops_status flow_diagnose(Arena *arena, const Flow *flow, int task, Evidence evidence,
                          uint64_t seed, int threads, Diagnosis *diagnosis, tops_error *error);
