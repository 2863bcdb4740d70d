// When chunks are planned, and what those in hand say to do at each tick.
//
// Ticks count from the last fresh start, where chunk 0 is planned and used at once. Chunk k is
// planned at tick k × executed, which its first row is for, and arrives `delay` ticks later.
#pragma once

#include "policy/policy.h"

typedef struct {
    const tops_policy *policy;
    tops_execution execution; // with `executed` filled in
    int capacity;             // the most chunks that have a row for one tick
    float *chunks;            // (capacity, H, A), a ring
    struct Vote *votes;       // (capacity) scratch
} Timeline;

tops_status timeline_create(Arena *arena, const tops_policy *policy, tops_execution execution,
                            Timeline *timeline, tops_error *error);

// Whether a chunk after the first is planned at this tick, and whether one arrives at it.
bool timeline_plans_at(const Timeline *timeline, int64_t tick);
bool timeline_receives_at(const Timeline *timeline, int64_t tick);

// Copies the chunk that arrives at this tick, or the first chunk at tick 0.
void timeline_receive(const Timeline *timeline, int64_t tick, const float *chunk);

void timeline_action(const Timeline *timeline, int64_t tick, float *action);
