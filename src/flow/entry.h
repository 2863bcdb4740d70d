// The inside of a Flow, for the files of this folder and for back ends.
#pragma once

#include "flow/flow.h"
#include "flow/schedule.h"

struct Entry {
    Source source;
    Schedule schedule;
    bool pooled;
};

struct Flow {
    int size, task_count, entry_count;
    int32_t *entry_of_task; // (task_count)
    Entry *entries;
};

tops_status flow_check_limits(int size, int task_count, tops_error *error);

// Empty entries, with every task on the first.
tops_status flow_new(Arena *arena, int size, int task_count, int entry_count, Flow **flow,
                     tops_error *error);

// As flow_path.
void entry_path(const Entry *entry, int size, const float *x0, const float *x1, float t, float *x_t,
                float *u_t);

// Moves x by the velocity v. `entry` may be NULL unless the move follows the schedule.
void entry_advance(const Entry *entry, int size, Move move, const float *v, float *x);
