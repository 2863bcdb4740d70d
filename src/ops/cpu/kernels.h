// The vectorised kernels. Their files are compiled once for each instruction set, which ISA names.
#pragma once

#include "ops/ops.h"

// An operation's work comes in items that write apart from each other, such as rows. A kernel does
// the items [begin, end), so its result does not depend on how threads share them.
typedef struct {
    void (*run)(const void *op, int64_t begin, int64_t end);
    int64_t (*items)(const Op *op);
} Kernel;

typedef struct {
    const Kernel *by_kind[OP_KINDS]; // NULL for those of oneDNN and of ops/host.h
    float *(*pack)(Arena *arena, const float *weights, int64_t rows, int64_t cols);
} KernelSet;

extern const KernelSet kernels_baseline, kernels_avx2, kernels_avx512;

static inline int64_t output_rows(const Op *op) {
    return op->y.rows;
}

#ifdef ISA
#define JOIN_EXPANDED(name, isa) name##_##isa
#define JOIN(name, isa) JOIN_EXPANDED(name, isa)
#define FOR_ISA(name) JOIN(name, ISA)

extern const Kernel FOR_ISA(packed_linear), FOR_ISA(attention), FOR_ISA(attention_backward);
extern const Kernel FOR_ISA(pixels), FOR_ISA(unfold), FOR_ISA(max_pool), FOR_ISA(max_pool_backward);
extern const Kernel FOR_ISA(keypoints), FOR_ISA(keypoints_backward);
float *FOR_ISA(pack)(Arena *arena, const float *weights, int64_t rows, int64_t cols);
#endif
