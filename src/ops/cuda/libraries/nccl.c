// Sums over the GPUs of a team.
#include "ops/cuda/libraries/libraries.h"

#include <nccl.h>

static tops_status nccl_status(ncclResult_t status, tops_error *error) {
    return status == ncclSuccess ? TOPS_OK
                                 : FAIL(error, TOPS_ERROR_UNSUPPORTED, "NCCL failed: %s: %s",
                                        ncclGetErrorString(status), ncclGetLastError(NULL));
}

typedef struct {
    LibraryCall base;
    ncclComm_t members;
    Operand values;
} TeamSum;

static tops_status enqueue(const LibraryCall *call, cudaStream_t stream, tops_error *error) {
    const TeamSum *sum = (const TeamSum *)call;
    return nccl_status(ncclAllReduce(sum->values.data, sum->values.data, sum->values.cols,
                                     ncclFloat, ncclSum, sum->members, stream),
                       error);
}

// Unlike ncclCommDestroy, this does not wait for members that may have died.
static void leave(void *members) {
    ncclCommAbort(members);
}

tops_status prepare_team_sum(Libraries *libraries, const Task *task, const LibraryCall **call,
                             tops_error *error) {
    if (!libraries->nccl) {
        ncclUniqueId meeting = {0};
        if (task->team->rank == 0)
            TRY(nccl_status(ncclGetUniqueId(&meeting), error));
        task->team->broadcast(&meeting, sizeof meeting);
        TRY(nccl_status(
            ncclCommInitRank(&libraries->nccl, task->team->size, meeting, task->team->rank),
            error));
        arena_defer(libraries->arena, leave, libraries->nccl);
    }
    *call = arena_copy(libraries->arena, &(TeamSum){{enqueue}, libraries->nccl, task->links[0].y},
                       1, sizeof(TeamSum));
    return arena_check(libraries->arena, error);
}
