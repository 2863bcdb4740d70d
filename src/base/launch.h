// Joining and leaving the team that mpirun or srun started. A process has one team at most.
#pragma once

#include "base/error.h"
#include "base/team.h"

// The team is NULL, and MPI is not loaded, unless a launcher started several processes.
tops_status launch_join(const Team **team, tops_error *error);

// Every process ends with these two, whether it failed or not. The first turns `status` into the
// whole job's, and returns whether this process is the one to report it.
bool launch_settle(tops_status *status, tops_error *error);
void launch_leave(int exit_code); // if members are still at work, it ends them and never returns
