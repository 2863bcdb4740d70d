#include "flow/entry.h"
#include "flow/vector.h"

#include <string.h>

static const char *const solver_names[] = {
    [TOPS_SOLVER_SCHEDULE] = "schedule",
    [TOPS_SOLVER_EULER] = "euler",
    [TOPS_SOLVER_MIDPOINT] = "midpoint",
};

const char *solver_name(tops_solver solver) {
    return solver_names[solver];
}

tops_status solver_named(const char *name, tops_solver *solver, tops_error *error) {
    for (int known = 0; known < LENGTH(solver_names); known++)
        if (strcmp(name, solver_names[known]) == 0) {
            *solver = known;
            return TOPS_OK;
        }
    return FAIL(error, TOPS_ERROR_ARGUMENT,
                "unknown solver '%s': choose from schedule, euler, midpoint", name);
}

int solver_evaluations(tops_solver solver, int steps) {
    return solver == TOPS_SOLVER_EULER ? steps : 2 * steps;
}

// Each step leaves its last velocity at the start of the workspace.
static tops_status evaluate(FlowBatch batch, const float *x, double t, tops_error *error) {
    return batch.velocity(batch.context, x, t, batch.workspace, error);
}

static void advance(int size, FlowBatch batch, float *x, double interval) {
    for (int64_t n = 0; n < batch.count; n++)
        add_scaled(size, x + n * size, interval, batch.workspace + n * size);
}

static tops_status euler_step(int size, FlowBatch batch, double from, double to,
                              tops_error *error) {
    TRY(evaluate(batch, batch.x, from, error));
    advance(size, batch, batch.x, to - from);
    return TOPS_OK;
}

static tops_status midpoint_step(int size, FlowBatch batch, double from, double to,
                                 tops_error *error) {
    float *middle = batch.workspace + batch.count * size;
    TRY(evaluate(batch, batch.x, from, error));
    memcpy(middle, batch.x, batch.count * size * sizeof *middle);
    advance(size, batch, middle, (to - from) / 2);
    TRY(evaluate(batch, middle, (from + to) / 2, error));
    advance(size, batch, batch.x, to - from);
    return TOPS_OK;
}

// An Euler step, corrected along each expansion direction for the speed that the schedule is known
// to gain during it.
static tops_status schedule_step(const Flow *flow, const int32_t *tasks, FlowBatch batch,
                                 double from, double to, tops_error *error) {
    int size = flow->size;
    TRY(euler_step(size, batch, from, to, error));
    for (int64_t n = 0; n < batch.count; n++) {
        const Schedule *schedule = &flow_entry(flow, tasks[n])->schedule;
        for (int j = 0; j < schedule->expansions; j++) {
            const float *direction = schedule->directions + j * size;
            double rho = schedule->rho[j];
            double interval =
                (schedule_weight(rho, from) - schedule_weight(rho, to)) / schedule_speed(rho, from);
            float velocity = dot(size, direction, batch.workspace + n * size);
            add_scaled(size, batch.x + n * size, (interval - (to - from)) * velocity, direction);
        }
    }
    return TOPS_OK;
}

tops_status flow_integrate(const Flow *flow, const int32_t *tasks, tops_solver solver, int steps,
                           FlowBatch batch, tops_error *error) {
    for (int step = 0; step < steps; step++) {
        double from = (double)step / steps, to = (step + 1.0) / steps;
        switch (solver) {
        case TOPS_SOLVER_SCHEDULE:
            TRY(schedule_step(flow, tasks, batch, from, (from + to) / 2, error));
            TRY(schedule_step(flow, tasks, batch, (from + to) / 2, to, error));
            break;
        case TOPS_SOLVER_EULER:
            TRY(euler_step(flow->size, batch, from, to, error));
            break;
        case TOPS_SOLVER_MIDPOINT:
            TRY(midpoint_step(flow->size, batch, from, to, error));
            break;
        }
    }
    return TOPS_OK;
}

tops_status flow_reverse(int size, int steps, FlowBatch batch, tops_error *error) {
    for (int step = steps; step > 0; step--)
        TRY(midpoint_step(size, batch, (double)step / steps, (step - 1.0) / steps, error));
    return TOPS_OK;
}
