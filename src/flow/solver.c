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

Move route_move(Route route, int index) {
    int step = route.solver == TOPS_SOLVER_EULER ? index : index / 2;
    double from = (double)(route.backwards ? route.steps - step : step) / route.steps;
    double to = (route.backwards ? route.steps - step - 1.0 : step + 1.0) / route.steps;
    double middle = (from + to) / 2;
    if (route.solver == TOPS_SOLVER_EULER)
        return (Move){.t = from, from, to};
    if (route.solver == TOPS_SOLVER_MIDPOINT)
        return index % 2 ? (Move){.t = middle, from, to}
                         : (Move){.t = from, from, middle, .is_trial = true};
    return index % 2 ? (Move){.t = middle, middle, to, .follows_schedule = true}
                     : (Move){.t = from, from, middle, .follows_schedule = true};
}

void entry_advance(const Entry *entry, int size, Move move, const float *v, float *x) {
    add_scaled(size, x, move.to - move.from, v);
    for (int j = 0; move.follows_schedule && j < entry->schedule.expansions; j++) {
        const float *direction = entry->schedule.directions + j * size;
        double extra = schedule_extra_time(entry->schedule.rho[j], move.from, move.to);
        add_scaled(size, x, extra * dot(size, direction, v), direction);
    }
}

// Only a route that follows the schedule needs the flow and the tasks.
static tops_status travel(const Flow *flow, const int32_t *tasks, int size, Route route,
                          FlowBatch batch, tops_error *error) {
    float *v = batch.workspace, *trial = v + batch.count * size, *point = batch.x;
    for (int i = 0; i < solver_evaluations(route.solver, route.steps); i++) {
        Move move = route_move(route, i);
        TRY(batch.velocity(batch.context, point, move.t, v, error));
        point = move.is_trial ? memcpy(trial, batch.x, batch.count * size * sizeof *v) : batch.x;
        for (int64_t n = 0; n < batch.count; n++)
            entry_advance(flow ? flow_entry(flow, tasks[n]) : NULL, size, move, v + n * size,
                          point + n * size);
    }
    return TOPS_OK;
}

tops_status flow_integrate(const Flow *flow, const int32_t *tasks, tops_solver solver, int steps,
                           FlowBatch batch, tops_error *error) {
    return travel(flow, tasks, flow->size, (Route){solver, steps, false}, batch, error);
}

tops_status flow_reverse(int size, int steps, FlowBatch batch, tops_error *error) {
    return travel(NULL, NULL, size, route_back(steps), batch, error);
}
