// The team over MPI. Results go unchecked because MPI ends the job when one of its calls fails.
#include "base/team_mpi.h"

#include "base/threads.h"

#include <mpi.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

#if defined(OPEN_MPI)
#define MPI_NAME "Open MPI"
#elif defined(MPICH_VERSION)
#define MPI_NAME "MPICH " MPICH_VERSION
#else
#define MPI_NAME "neither MPICH nor Open MPI"
#endif

enum { MOST_AT_ONCE = 1 << 28 }; // MPI counts in ints
enum { NAP_MICROSECONDS = 500 };

#define SECONDS_BEFORE_NAPS 0.05
#define SECONDS_FOR_OTHERS_TO_FAIL 2.0

static Team team;
static bool others_are_at_work;

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it knows only MPI_Wait to end a request

// MPI's own wait spins, and so starves a member that shares the core. Naps free the core
// altogether, but would slow a transfer that goes in many pieces.
static void finish(MPI_Request *request, bool may_nap) {
    double began = clock_seconds();
    int done;
    while (MPI_Test(request, &done, MPI_STATUS_IGNORE), !done)
        if (may_nap && clock_seconds() - began > SECONDS_BEFORE_NAPS)
            usleep(NAP_MICROSECONDS);
        else
            sched_yield();
}

static void sum(float *values, int64_t count) {
    for (int64_t at = 0; at < count; at += MOST_AT_ONCE) {
        MPI_Request request;
        MPI_Iallreduce(MPI_IN_PLACE, values + at, (int)MIN(count - at, MOST_AT_ONCE), MPI_FLOAT,
                       MPI_SUM, MPI_COMM_WORLD, &request);
        finish(&request, false);
    }
}

static void broadcast(void *bytes, int64_t count) {
    for (int64_t at = 0; at < count; at += MOST_AT_ONCE) {
        MPI_Request request;
        MPI_Ibcast((char *)bytes + at, (int)MIN(count - at, MOST_AT_ONCE), MPI_BYTE, 0,
                   MPI_COMM_WORLD, &request);
        finish(&request, false);
    }
}

static void tally(double *values, int count) {
    MPI_Request request;
    MPI_Iallreduce(MPI_IN_PLACE, values, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &request);
    finish(&request, true);
}

// A launcher may bind each member to cores of its own, several to a socket, or none at all.
static int count_core_sharers(MPI_Comm machine) {
    cpu_set_t own, other;
    CPU_ZERO(&own);
    bool is_known = sched_getaffinity(0, sizeof own, &own) == 0;
    int members, sharers = 0;
    MPI_Comm_size(machine, &members);
    for (int member = 0; member < members; member++) {
        other = own;
        MPI_Bcast(&other, sizeof other, MPI_BYTE, member, machine);
        CPU_AND(&other, &other, &own);
        sharers += !is_known || CPU_COUNT(&other) > 0;
    }
    return sharers;
}

static void start_mpi(void) {
    int provided;
#ifdef __SANITIZE_ADDRESS__
    __lsan_disable(); // MPI never frees some of what it allocates here
#endif
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
#ifdef __SANITIZE_ADDRESS__
    __lsan_enable();
#endif
}

static void join(void) {
    start_mpi();
    team = (Team){.sum = sum, .broadcast = broadcast, .tally = tally};
    MPI_Comm machine;
    MPI_Comm_rank(MPI_COMM_WORLD, &team.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &team.size);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, team.rank, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, &team.local_rank);
    team.core_sharers = count_core_sharers(machine);
    MPI_Comm_free(&machine);
}

static int gravity(tops_status status) {
    return status == TOPS_OK ? 0 : status == TOPS_ERROR_INTERRUPTED ? 1 : 2;
}

// By messages from each member to every other, since a collective would need them all to come.
static Verdict settle(tops_status status) {
    static int told; // it must outlive the sends
    told = (int)status;
    for (int rank = 0; rank < team.size; rank++) {
        MPI_Request request;
        if (rank == team.rank)
            continue;
        MPI_Isend(&told, 1, MPI_INT, rank, 0, MPI_COMM_WORLD, &request);
        MPI_Request_free(&request);
    }
    double began = clock_seconds();
    bool failed = gravity(status) > gravity(TOPS_ERROR_INTERRUPTED);
    int speaker = team.rank, unheard = team.size - 1;
    while (unheard) {
        MPI_Status letter;
        int arrived, heard;
        MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &arrived, &letter);
        if (!arrived) {
            if (failed && speaker == team.rank &&
                clock_seconds() - began > SECONDS_FOR_OTHERS_TO_FAIL)
                break;
            usleep(NAP_MICROSECONDS);
            continue;
        }
        MPI_Recv(&heard, 1, MPI_INT, letter.MPI_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        unheard--;
        int graver = gravity((tops_status)heard) - gravity(status);
        if (graver > 0 || (graver == 0 && letter.MPI_SOURCE < speaker)) {
            status = (tops_status)heard;
            speaker = letter.MPI_SOURCE;
        }
    }
    others_are_at_work = unheard > 0;
    return (Verdict){status, speaker == team.rank};
}

// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

static void leave(int exit_code) {
    if (others_are_at_work) {
        usleep(200000); // or the launcher may end before it has passed the message on
        MPI_Abort(MPI_COMM_WORLD, exit_code);
    }
    tally(&(double){0}, 1); // nor may anyone exit before the message is written
    MPI_Finalize();
}

__attribute__((visibility("default"))) const Mpi tops_mpi = {MPI_NAME, &team, join, settle, leave};
