// TOPS without a network: each task's source and schedule, the path between a source sample and a
// chunk, and the solvers that follow a velocity along it. See docs/method.md.
//
// A chunk is `size` (D) floats. Time runs from the source at 0 to the chunk at 1. A Flow is
// immutable, so threads may share it, and only making one allocates.
#pragma once

#include "base/random.h"
#include "base/safetensors.h"

#include <tops/flow.h>

typedef struct Flow Flow;

// Rows by pointer, so that the overlapping windows of an episode need no copies.
typedef struct {
    int64_t count;
    const float *const *rows; // (count) of (size)
    const int32_t *tasks;     // (count), each in [0, task_count)
} FlowSamples;

// Standard flow matching: the Gaussian source and the linear path, for every task.
tops_status flow_standard(Arena *arena, int size, int task_count, const Flow **flow,
                          tops_error *error);

// Fits each task's source to its reverse images, and its schedule to its chunks. Without reverse
// images (count 0) the source stays Gaussian. The same inputs, seed and threads give the same bits.
tops_status flow_fit(Arena *arena, int size, int task_count, FlowSamples chunks,
                     FlowSamples reverse_images, uint64_t seed, int threads, const Flow **flow,
                     tops_error *error);

// As tensors named "flow.*". A loaded flow is checked, and holds no pointer into the file.
void flow_save(const Flow *flow, TensorFile *file);
tops_status flow_load(Arena *arena, const TensorFile *file, int size, int task_count,
                      const Flow **flow, tops_error *error);

// The Gaussian source has one component of rank 0. A standard flow's spectrum is all 1.
typedef tops_flow_task FlowTask;

FlowTask flow_task(const Flow *flow, int task);

void flow_sample_source(const Flow *flow, int task, Rng *rng, float *x0);

// The point x_t and the velocity target u_t. Outputs may not overlap inputs.
void flow_path(const Flow *flow, int task, const float *x0, const float *x1, float t, float *x_t,
               float *u_t);

// A batch on its way along a velocity field.
typedef struct {
    int64_t count;
    float *x;         // (count, size), moved in place
    float *workspace; // (2, count, size)
    tops_velocity *velocity;
    void *context;
} FlowBatch;

// From t = 0 to 1. Fails only if the velocity does, with its status.
tops_status flow_integrate(const Flow *flow, const int32_t *tasks, tops_solver solver, int steps,
                           FlowBatch batch, tops_error *error);

// From t = 1 to 0, by explicit midpoint steps.
enum { FLOW_REVERSAL_STEPS = 10 };
tops_status flow_reverse(int size, int steps, FlowBatch batch, tops_error *error);

// "schedule", "euler" and "midpoint"
const char *solver_name(tops_solver solver);
tops_status solver_named(const char *name, tops_solver *solver, tops_error *error);
int solver_evaluations(tops_solver solver, int steps);
