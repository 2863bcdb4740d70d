// How fast the flow moves along each direction: slow, then fast, where the source has to widen.
#pragma once

#include "flow/source.h"

typedef struct {
    int expansions;
    const float *spectrum;   // (size) s, largest first
    const float *directions; // (expansions, size), orthonormal: those with s > 1
    const float *rho;        // (expansions); every other direction has ρ = 0
} Schedule;

tops_status schedule_linear(Arena *arena, int size, Schedule *schedule, tops_error *error);

// Finds the spectrum and the directions. ρ has to wait for γ, which depends on every task.
tops_status schedule_fit(Arena *arena, const Source *source, Rows chunks, Schedule *schedule,
                         tops_error *error);

// The same, but `directions` is (size, size): those that do not expand follow those that do.
tops_status schedule_fit_whole(Arena *arena, const Source *source, Rows chunks, Schedule *schedule,
                               tops_error *error);

tops_status schedule_gamma(const Schedule *const *schedules, int count, double *gamma,
                           tops_error *error);
tops_status schedule_set_rho(Arena *arena, Schedule *schedule, double gamma, tops_error *error);

// Along one direction: a(t), the weight of the source, and the speed g(t) = -a'(t).
PORTABLE double schedule_weight(double rho, double t) {
    return (1 - t) * exp(rho * t);
}

PORTABLE double schedule_speed(double rho, double t) {
    return exp(rho * t) * (1 - (1 - t) * rho);
}

// The schedule is known to gain speed during a step. This is how much longer than the step the
// velocity at its start must be followed, to go as far.
PORTABLE double schedule_extra_time(double rho, double from, double to) {
    double distance = schedule_weight(rho, from) - schedule_weight(rho, to);
    return distance / schedule_speed(rho, from) - (to - from);
}
