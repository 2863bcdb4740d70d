// The processes that train one policy together, each on its share of every batch.
#pragma once

#include "base/common.h"

// Every member must make the same calls in the same order. If one fails, the job ends.
typedef struct Team {
    int rank, size;
    int local_rank;                                // among the members on this machine
    void (*sum)(float *values, int64_t count);     // in place; every member gets the same bits
    void (*broadcast)(void *bytes, int64_t count); // from rank 0
    void (*tally)(double *values, int count);      // as `sum`, for a few; a long wait uses no core
    int core_sharers; // the members that may run on this one's cores, itself included
} Team;

static inline int team_size(const Team *team) {
    return team ? team->size : 1;
}

// The leader alone writes files and prints.
static inline bool team_leads(const Team *team) {
    return !team || team->rank == 0;
}

typedef struct {
    int64_t first, count;
} Portion;

// This member's run of `count` things. Without a team, it is all of them.
static inline Portion team_portion(const Team *team, int64_t count) {
    if (!team)
        return (Portion){0, count};
    int64_t first = count * team->rank / team->size;
    return (Portion){first, count * (team->rank + 1) / team->size - first};
}
