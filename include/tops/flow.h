// The TOPS method alone, for any network. docs/flow.md has the reference.
//
//     // After a warm-up with standard flow matching, carry each chunk back to its source.
//     tops_reverse(size, count, chunks, velocity, network, 10, images, &error);
//     tops_flow *flow;
//     tops_flow_fit(size, task_count, (tops_samples){count, chunks, tasks},
//                   (tops_samples){count, images, tasks}, seed, 0, &flow, &error);
//
//     // Each later update regresses the network's v(x_t, t) onto u_t.
//     tops_flow_sample_source(flow, batch, batch_tasks, update, x0, &error);
//     tops_flow_path(flow, batch, batch_tasks, x0, x1, t, x_t, u_t, &error);
//
//     // To act, take one step from the source.
//     tops_flow_sample_source(flow, 1, &task, tick, x0, &error);
//     tops_flow_integrate(flow, 1, &task, x0, velocity, network, TOPS_SOLVER_SCHEDULE, 1, x1,
//                         &error);
//     tops_flow_free(flow);
//
// A chunk is `size` floats, normalised to about [-1, 1]. Time runs from the source at 0 to the
// chunk at 1. Arrays are dense and row-major, belong to the caller, and are not kept after a call.
// An output may overlap another array only where that is stated. Every argument is checked.
// A flow never changes, so any number of threads may use one at once.
#ifndef TOPS_FLOW_H
#define TOPS_FLOW_H

#include <stdbool.h>
#include <stdint.h>
#include <tops/error.h>

typedef struct tops_flow tops_flow;

typedef enum {
    TOPS_SOLVER_SCHEDULE, // schedule-aware: two evaluations a step
    TOPS_SOLVER_EULER,    // one evaluation a step
    TOPS_SOLVER_MIDPOINT, // two evaluations a step
} tops_solver;

// Writes v(x, t) for the whole batch; `x` and `v` are (count, size). Any status but TOPS_OK stops
// the solver, which returns it.
typedef tops_status tops_velocity(void *context, const float *x, float t, float *v,
                                  tops_error *error);

typedef struct {
    int64_t count;
    const float *values;  // (count, size)
    const int32_t *tasks; // (count), each in [0, task_count)
} tops_samples;

// Integrates `velocity` from t = 1 to 0 by explicit midpoint steps; the method uses 10.
// `x1` and `x0` are (count, size), and may be the same array.
TOPS_API tops_status tops_reverse(int size, int64_t count, const float *x1, tops_velocity *velocity,
                                  void *context, int steps, float *x0, tops_error *error);

// Fits each task's source to its reverse images, and its schedule to its chunks. With no reverse
// images (count 0) the source stays Gaussian. `threads` 0 means one for each core. The same
// arguments give the same bits. The caller frees the flow, which is NULL after a failure.
TOPS_API tops_status tops_flow_fit(int size, int task_count, tops_samples chunks,
                                   tops_samples reverse_images, uint64_t seed, int threads,
                                   tops_flow **flow, tops_error *error);
TOPS_API void tops_flow_free(tops_flow *flow); // accepts NULL

// `tasks` is (count) and `x0` is (count, size). A row depends only on the seed, its position and
// its task, so give each batch a new seed.
TOPS_API tops_status tops_flow_sample_source(const tops_flow *flow, int64_t count,
                                             const int32_t *tasks, uint64_t seed, float *x0,
                                             tops_error *error);

// The points between `x0` and `x1` at times `t` in [0, 1], and the velocities there.
// `tasks` and `t` are (count); the others are (count, size).
TOPS_API tops_status tops_flow_path(const tops_flow *flow, int64_t count, const int32_t *tasks,
                                    const float *x0, const float *x1, const float *t, float *x_t,
                                    float *u_t, tops_error *error);

// Integrates `velocity` from t = 0 to 1, calling it on this thread. A velocity or a result that is
// not finite is TOPS_ERROR_NUMERIC. `x0` and `x1` are (count, size), and may be the same array.
TOPS_API tops_status tops_flow_integrate(const tops_flow *flow, int64_t count, const int32_t *tasks,
                                         const float *x0, tops_velocity *velocity, void *context,
                                         tops_solver solver, int steps, float *x1,
                                         tops_error *error);

// What was fitted for one task. The arrays belong to the flow, and live as long as it does.
typedef struct {
    int components;          // of the source's mixture
    int rank;                // of each component
    int expansions;          // directions with s > 1
    bool pooled;             // the task had too few samples, and uses the fit over all tasks
    const float *spectrum;   // (size) s, largest first
    const float *directions; // (expansions, size), orthonormal, in the order of the spectrum
    const float *rho;        // (expansions)
} tops_flow_task;

TOPS_API tops_status tops_flow_describe(const tops_flow *flow, int task, tops_flow_task *described,
                                        tops_error *error);

// The exact mean (size) and covariance (size, size) of a task's source.
TOPS_API tops_status tops_flow_source_moments(const tops_flow *flow, int task, double *mean,
                                              double *covariance, tops_error *error);

enum { TOPS_FLOW_SPLITS = 20 };

// The risk bound's integral over time: on the straight path, on the fitted one, and at its least.
typedef struct {
    double linear, scheduled, optimal;
} tops_risk;

// docs/method.md defines these. An overlap is NaN if either side has no expansion direction.
typedef struct {
    double cost_share;                       // of the expansion directions
    double isotropic_overlap;                // with those that the Gaussian source would have
    double split_overlaps[TOPS_FLOW_SPLITS]; // between random halves; NaN without two episodes
    tops_risk risk, expansion_risk;          // over all directions, and over those that expand
} tops_flow_diagnostics;

// `chunks` are those that the flow was fitted to. `episodes` is (chunks.count), with any number
// for each episode, or NULL to leave out the splits, which are most of the work. `loadings` is
// (size). `threads` 0 means one for each core.
TOPS_API tops_status tops_flow_diagnose(const tops_flow *flow, int task, tops_samples chunks,
                                        const int32_t *episodes, uint64_t seed, int threads,
                                        tops_flow_diagnostics *diagnostics, double *loadings,
                                        tops_error *error);

#endif
