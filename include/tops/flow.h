// The TOPS method alone, for any network.
#ifndef TOPS_FLOW_H
#define TOPS_FLOW_H

#include <stdint.h>
#include <tops/error.h>

typedef enum {
    TOPS_SOLVER_SCHEDULE, // schedule-aware: two evaluations a step
    TOPS_SOLVER_EULER,    // one evaluation a step
    TOPS_SOLVER_MIDPOINT, // two evaluations a step
} tops_solver;

// Writes v(x, t) for the whole batch; `x` and `v` are (count, size). Any status but TOPS_OK stops
// the solver, which returns it.
typedef tops_status tops_velocity(void *context, const float *x, float t, float *v,
                                  tops_error *error);

#endif
