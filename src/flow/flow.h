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

// Points at rows that lie one after another.
tops_status flow_samples(Arena *arena, tops_samples dense, int size, FlowSamples *samples,
                         tops_error *error);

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

// The source and the schedule that one task uses, or several share.
typedef struct Entry Entry;

const Entry *flow_entry(const Flow *flow, int task);

// A copy whose entries lie wherever `share` puts data. The host can only ask it for flow_entry.
typedef const void *Sharer(Arena *arena, const void *data, size_t bytes);
tops_status flow_share(Arena *arena, const Flow *flow, Sharer *share, const Flow **shared,
                       tops_error *error);

void flow_sample_source(const Flow *flow, int task, Rng *rng, float *x0);

// The point x_t and the velocity target u_t. Outputs may not overlap inputs.
void flow_path(const Flow *flow, int task, const float *x0, const float *x1, float t, float *x_t,
               float *u_t);

typedef struct {
    tops_solver solver;
    int steps;
    bool backwards; // from t = 1 to 0
} Route;

static inline Route route_back(int steps) {
    return (Route){TOPS_SOLVER_MIDPOINT, steps, true};
}

// One evaluation of the velocity, at time `t`, and how far it carries x.
typedef struct {
    double t, from, to;
    bool follows_schedule; // corrected along each expansion direction
    bool is_trial; // the next move is evaluated where this one ends, but starts where it did
} Move;

Move route_move(Route route, int index); // there are solver_evaluations of them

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
