// The inside of a Flow, for the files of this folder.
#pragma once

#include "flow/flow.h"
#include "flow/schedule.h"

// What one task uses, or several tasks share.
typedef struct {
    Source source;
    Schedule schedule;
    bool pooled;
} Entry;

struct Flow {
    int size, task_count, entry_count;
    int32_t *entry_of_task; // (task_count)
    Entry *entries;
};

tops_status flow_check_limits(int size, int task_count, tops_error *error);

// Empty entries, with every task on the first.
tops_status flow_new(Arena *arena, int size, int task_count, int entry_count, Flow **flow,
                     tops_error *error);

static inline const Entry *flow_entry(const Flow *flow, int task) {
    return &flow->entries[flow->entry_of_task[task]];
}
