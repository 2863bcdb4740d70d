// The processes that train one policy together, each on its share of every batch.
#pragma once

#include <stdint.h>

// Every member must make the same calls in the same order. If one fails, the job ends.
typedef struct Team {
    int rank, size;
    int local_rank;                                // among the members on this machine
    void (*sum)(float *values, int64_t count);     // in place; every member gets the same bits
    void (*broadcast)(void *bytes, int64_t count); // from rank 0
} Team;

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
