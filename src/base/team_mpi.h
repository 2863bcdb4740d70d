// What libtops-mpi.so gives launch.c.
#pragma once

#include "base/error.h"
#include "base/team.h"

typedef struct {
    tops_status status; // of the job
    bool is_own;        // true for one member
} Verdict;

typedef struct {
    const char *name; // of the MPI
    const Team *team; // once joined
    void (*join)(void);
    // A failure outranks an interruption, and a lower rank a higher one. A member that failed
    // waits only briefly for the others, since they may be waiting for it.
    Verdict (*settle)(tops_status status);
    void (*leave)(int exit_code);
} Mpi;
