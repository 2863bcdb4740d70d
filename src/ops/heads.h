// Where one head of one sequence lies in the operands of attention. Heads are numbered through
// the sequences: sequence × heads + head.
#pragma once

#include "ops/ops.h"

typedef struct {
    Matrix q, k, v; // (tokens, head size)
} Head;

// In a matrix with a row for each token and the heads side by side.
static inline Matrix attention_columns(const Op *op, Matrix all, int64_t index) {
    int64_t tokens = op->z.cols, size = all.cols / op->heads;
    float *first = matrix_row(all, index / op->heads * tokens) + index % op->heads * size;
    return (Matrix){first, tokens, size, all.stride};
}

static inline Head attention_head(const Op *op, Matrix qkv, int64_t index) {
    int64_t width = qkv.cols / 3;
    return (Head){attention_columns(op, matrix_columns(qkv, 0, width), index),
                  attention_columns(op, matrix_columns(qkv, width, width), index),
                  attention_columns(op, matrix_columns(qkv, 2 * width, width), index)};
}

static inline Matrix attention_weights(Matrix all, int64_t index) {
    return (Matrix){matrix_row(all, index * all.cols), all.cols, all.cols, all.stride};
}
