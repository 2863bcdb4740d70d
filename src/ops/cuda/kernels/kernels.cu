// The one __global__ function, compiled for each kernel alone and for all of them together.
#include <initializer_list>
#include <jansson.h>
#include <math.h>

extern "C" {
#include "base/image.h"
#include "flow/entry.h"
#include "ops/cuda/task.h"
}

// Each of these builds on those before it.
// clang-format off
#include <machine.cuh>
#include "pieces.cuh"
#include "pictures.cuh"
#include "rows.cuh"
#include "sums.cuh"
#include "attention.cuh"
#include "flow.cuh"
#include "linear.cuh"
// clang-format on

__host__ __device__ constexpr int shared_floats(Kernel kernel) {
    bool needs_little = kernel == KERNEL_ROWS || kernel == KERNEL_PIXELS || kernel == KERNEL_LOSS ||
                        kernel == KERNEL_ADAMW;
    return needs_little                 ? WARPS
           : kernel == KERNEL_GROUP_SUM ? BLOCK_THREADS * PIECE
                                        : SHARED_FLOATS;
}

// On each multiprocessor. Kernels that stream memory need many threads more than many registers.
constexpr int resident_blocks(Kernel kernel) {
    return kernel == KERNEL_ANY ? 2 : kernel == KERNEL_ADAMW ? 3 : 4;
}

template <Kernel KERNEL>
static __global__ void __launch_bounds__(BLOCK_THREADS, resident_blocks(KERNEL))
    run_tasks(const __grid_constant__ Launch launch) {
    __shared__ Task task;
    __shared__ float4 memory[shared_floats(KERNEL) / 4];
    float *shared = (float *)memory;
    int index = 0, block = blockIdx.x;
    while (block >= launch.ends[index])
        index++;
    block -= index ? launch.ends[index - 1] : 0;
    static_assert(sizeof(Task) <= BLOCK_THREADS * sizeof(uint4));
    if (threadIdx.x < sizeof(Task) / sizeof(uint4))
        ((uint4 *)&task)[threadIdx.x] = __ldg((const uint4 *)(launch.tasks + index) + threadIdx.x);
    __syncthreads();

    Kernel kernel = KERNEL == KERNEL_ANY ? task.kernel : KERNEL;
    if (kernel != KERNEL_LINEAR)
        wait_for_inputs();
    switch (kernel) {
    case KERNEL_ROWS:
        return run_rows(task, block, shared);
    case KERNEL_LINEAR:
        return task.lanes == LARGE_TILE ? Linear<LARGE_TILE>(task, block, shared).run()
                                        : Linear<SMALL_TILE>(task, block, shared).run();
    case KERNEL_GROUP_SUM:
        return run_group_sum(task, block, shared);
    case KERNEL_ATTENTION:
        return run_attention(task, block, shared);
    case KERNEL_CROP:
        return run_crop(task, block, shared);
    case KERNEL_PIXELS:
        return run_pixels(task, block);
    case KERNEL_KEYPOINTS:
        return run_keypoints(task, block, shared);
    case KERNEL_FLOW:
        return run_flow(task, block, shared);
    case KERNEL_LOSS:
        return run_loss(task, block);
    default:
        return run_adamw(task, block);
    }
}

// Linear layers come only in policy calls, where every launch may hold any kernel.
template <int KERNEL = 0> static const void *function_from(Kernel kernel) {
    if constexpr (KERNEL == KERNEL_ANY)
        return (const void *)run_tasks<KERNEL_ANY>;
    else if constexpr (KERNEL == KERNEL_LINEAR)
        return function_from<KERNEL + 1>(kernel);
    else
        return kernel == KERNEL ? (const void *)run_tasks<(Kernel)KERNEL>
                                : function_from<KERNEL + 1>(kernel);
}

const void *kernel_function(Kernel kernel) {
    return function_from(kernel);
}

uint16_t half_bits(float value) {
    return __half_raw(__float2half_rn(value)).x;
}
