#include "base/launch.h"

#include "base/module.h"
#include "base/team_mpi.h"

#include <stdlib.h>

static const Module mpi_module = {"libtops-mpi.so", "training in several processes",
                                  "MPI (TOPS_MPI)"};

static const Mpi *mpi; // once joined

// The variable that says how many processes were started, or NULL. Slurm's comes last, because
// mpirun uses srun to start a helper on each machine. Unlike SLURM_NTASKS, only srun sets it.
static const char *size_variable(void) {
    static const char *const names[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"};
    for (int i = 0; i < LENGTH(names); i++)
        if (getenv(names[i]))
            return names[i];
    return NULL;
}

tops_status launch_join(const Team **team, tops_error *error) {
    *team = NULL;
    const char *variable = size_variable(), *value = variable ? getenv(variable) : NULL;
    long launched = value ? strtol(value, NULL, 10) : 1;
    if (launched <= 1)
        return TOPS_OK;
    TRY(module_symbol(mpi_module, "tops_mpi", (void **)&mpi, error));
    mpi->join();
    *team = mpi->team;
    if ((*team)->size != launched)
        return FAIL(error, TOPS_ERROR_UNSUPPORTED,
                    "%s says that %ld processes were started, but MPI sees %d: use the mpirun of "
                    "the MPI that tops was built with (%s), or the srun --mpi that suits it",
                    variable, launched, (*team)->size, mpi->name);
    return TOPS_OK;
}

bool launch_settle(tops_status *status, tops_error *error) {
    if (!mpi)
        return true;
    Verdict verdict = mpi->settle(*status);
    *status = verdict.status;
    if (verdict.is_own && mpi->team->size > 1 && *status != TOPS_ERROR_INTERRUPTED)
        error_context(*status, error, "rank %d", mpi->team->rank);
    return verdict.is_own;
}

void launch_leave(int exit_code) {
    if (mpi)
        mpi->leave(exit_code);
}
