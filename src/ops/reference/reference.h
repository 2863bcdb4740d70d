// What the files of the reference back end share.
#pragma once

#include "ops/ops.h"

#define AT(matrix, row, col) (matrix_row(matrix, row)[col])
// NOLINTBEGIN(bugprone-macro-parentheses)
#define EACH(matrix, row, col)                                                                     \
    for (int64_t row = 0; row < (matrix).rows; row++)                                              \
        for (int64_t col = 0; col < (matrix).cols; col++)
// NOLINTEND(bugprone-macro-parentheses)

static inline void store(const Op *op, int64_t row, int64_t col, double value) {
    AT(op->y, row, col) = (float)(value + (op->accumulate ? AT(op->y, row, col) : 0));
}

typedef void Formula(const Op *op);

Formula reference_pixels, reference_unfold;
Formula reference_conv, reference_conv_backward, reference_conv_weights_backward;
Formula reference_max_pool, reference_max_pool_backward;
Formula reference_keypoints, reference_keypoints_backward;
