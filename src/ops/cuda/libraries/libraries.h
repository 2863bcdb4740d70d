// Products, convolutions and sums over a team, which NVIDIA's libraries do.
#pragma once

#include "ops/cuda/gpu.h"

#include <cuda_runtime_api.h>

static inline tops_status cuda_status(cudaError_t status, const char *call, tops_error *error) {
    if (status == cudaErrorMemoryAllocation)
        return FAIL(error, TOPS_ERROR_MEMORY, GPU_IS_FULL);
    return status == cudaSuccess
               ? TOPS_OK
               : FAIL(error, TOPS_ERROR_UNSUPPORTED, "the GPU failed: %s, in %.40s",
                      cudaGetErrorString(status), call);
}

#define TRY_CUDA(call) TRY(cuda_status(call, #call, error))

typedef struct LibraryCall {
    tops_status (*enqueue)(const struct LibraryCall *call, cudaStream_t stream, tops_error *error);
} LibraryCall;

typedef void *Allocator(Arena *arena, size_t bytes, bool is_mailbox);

// What the calls of one program share. Each has a workspace of its own, so any may run together.
typedef struct {
    Arena *arena;
    Allocator *alloc;
    struct cublasLtContext *cublas;
    struct cudnnContext *cudnn;
    struct ncclComm *nccl;
    struct Engine *engines;
} Libraries;

// `libraries` is NULL at first.
typedef tops_status LibraryPreparer(Arena *arena, Allocator *alloc, Libraries **libraries,
                                    const Task *task, const LibraryCall **call, tops_error *error);

typedef tops_status CallPreparer(Libraries *libraries, const Task *task, const LibraryCall **call,
                                 tops_error *error);
CallPreparer prepare_product, prepare_convolution, prepare_team_sum;
