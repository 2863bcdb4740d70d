// Stands in for kernels/machine.cuh and for CUDA's built-ins, so that the kernels compile as C++.
#pragma once

#include "threads.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#undef __shared__
#undef __launch_bounds__
#undef __grid_constant__
#define __shared__ static // blocks run one at a time
#define __launch_bounds__(...)
#define __grid_constant__
#define __expf expf
#define __uint_as_float(bits) std::bit_cast<float>((uint32_t)(bits))
#define __float_as_uint std::bit_cast<uint32_t, float>
#define __ldg(address) (*(address))
#define __fdividef(a, b) ((float)(a) / (float)(b))
#define __syncthreads() meet(BLOCK_THREADS)
#define __syncwarp() meet(WARP)
#define rsqrtf(x) (1 / sqrtf(x))
#define sinpif(x) (float)sin(M_PI *(x))
#define cospif(x) (float)cos(M_PI *(x))
#define DEVICE static inline
#define RARELY static

template <typename A, typename B> std::common_type_t<A, B> min(A a, B b) {
    return std::min<std::common_type_t<A, B>>(a, b);
}

using std::max;

DEVICE void wait_for_inputs() {}

DEVICE void prefetch(const void *) {}

// Gives what each lane of the warp passed. It stays there until the call after the next.
template <typename T> const T *exchange(T own) {
    static T passed[2][BLOCK_THREADS];
    static bool turns[BLOCK_THREADS];
    T *now = passed[turns[threadIdx.x] ^= 1];
    now[threadIdx.x] = own;
    __syncwarp();
    return now + threadIdx.x / WARP * WARP;
}

DEVICE float __shfl_xor_sync(unsigned, float value, int distance) {
    return exchange(value)[threadIdx.x % WARP ^ distance];
}

// Lane 4 g + q holds rows g and g + 8 of a and of the sums, and column g of b. Along the depth it
// holds 2 q and 2 q + 8 and the numbers after them, and of the sums, columns 2 q and 2 q + 1.
DEVICE void multiply_tile(float (&sums)[4], uint4 a, uint2 b) {
    struct Fragments {
        _Float16 a[2][2][2], b[2][2]; // [depth / 8][row / 8][depth % 2], and without the row
    };
    const Fragments *lanes =
        exchange(std::bit_cast<Fragments>(std::array{a.x, a.y, a.z, a.w, b.x, b.y}));
    unsigned g = threadIdx.x % WARP / 4, q = threadIdx.x % 4;
    for (int i = 0; i < 4; i++)
        for (int k = 0; k < 16; k++)
            sums[i] += (float)lanes[4 * g + k % 8 / 2].a[k / 8][i / 2][k % 2] *
                       (float)lanes[4 * (2 * q + i % 2) + k % 8 / 2].b[k / 8][k % 2];
}
