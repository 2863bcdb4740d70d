#include "flow/entry.h"
#include "flow/vector.h"

// The linear path, then a correction along each expansion direction.
void entry_path(const Entry *entry, int size, const float *x0, const float *x1, float t, float *x_t,
                float *u_t) {
#pragma omp simd
    for (int i = 0; i < size; i++) {
        x_t[i] = (1 - t) * x0[i] + t * x1[i];
        u_t[i] = x1[i] - x0[i];
    }
    const Schedule *schedule = &entry->schedule;
    for (int j = 0; j < schedule->expansions; j++) {
        const float *direction = schedule->directions + j * size;
        // Earlier corrections were orthogonal to this direction, so along it u_t is still x1 - x0.
        float delta = dot(size, direction, u_t), rho = schedule->rho[j];
        add_scaled(size, x_t, (1.0 - t - schedule_weight(rho, t)) * delta, direction);
        add_scaled(size, u_t, (schedule_speed(rho, t) - 1) * delta, direction);
    }
}

void flow_path(const Flow *flow, int task, const float *x0, const float *x1, float t, float *x_t,
               float *u_t) {
    entry_path(flow_entry(flow, task), flow->size, x0, x1, t, x_t, u_t);
}
