#include "ops/cuda/libraries/libraries.h"

TOPS_API LibraryPreparer tops_cuda_prepare;

tops_status tops_cuda_prepare(Arena *arena, Allocator *alloc, Libraries **libraries,
                              const Task *task, const LibraryCall **call, tops_error *error) {
    if (!*libraries)
        *libraries =
            arena_copy(arena, &(Libraries){.arena = arena, .alloc = alloc}, 1, sizeof(Libraries));
    TRY(arena_check(arena, error));
    OpKind kind = task->links[0].kind;
    CallPreparer *prepare = kind == OP_MATMUL     ? prepare_product
                            : kind == OP_TEAM_SUM ? prepare_team_sum
                                                  : prepare_convolution;
    return prepare(*libraries, task, call, error);
}
