// From checked frames to a chunk of actions, at once or in the background.
#pragma once

#include "policy/observation.h"

// All that a chunk depends on, besides the solver.
typedef struct {
    Frames frames;
    Choice choice;
    uint64_t seed;
    int64_t number;      // of the chunk in its episode
    const float *before; // (A) the last action sent, or NULL
    const float *source; // (D) to start from, or NULL to draw it
} Request;

// It makes one chunk at a time: each call first lets a plan in the background finish.
typedef struct Planner Planner;

tops_status planner_create(Arena *arena, const tops_policy *policy, Device device,
                           Planner **planner, tops_error *error);

tops_status planner_set_solver(Planner *planner, tops_solver solver, int steps, tops_error *error);
int planner_evaluations(const Planner *planner);

// `chunk` is (H, A), in the dataset's units, and lasts until the next such call.
tops_status planner_plan(Planner *planner, const Request *request, const float **chunk,
                         tops_error *error);

// Starts the thread that planner_begin needs, if it is not there yet.
tops_status planner_allow_background(Planner *planner, tops_error *error);

// Copies the request, which has a `before` and no `source`, and returns at once.
void planner_begin(Planner *planner, const Request *request);

// The result of the last planner_begin, which lasts until the next.
tops_status planner_collect(Planner *planner, const float **chunk, tops_error *error);

int64_t planner_late_plans(const Planner *planner); // that planner_collect had to wait for
