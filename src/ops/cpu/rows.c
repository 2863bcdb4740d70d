// The kernels that work along rows, and the table of all kernels.
#include "ops/cpu/kernels.h"
#include "ops/cpu/vector.h"

#include <string.h>

enum { COLUMN_BLOCK = 64 }; // an item of the kernels that sum down columns

static int64_t column_blocks(const Op *op) {
    return divide_up(op->y.cols, COLUMN_BLOCK);
}

static int64_t grouped_column_blocks(const Op *op) {
    return op->y.rows * column_blocks(op);
}

static const float *grouped_row(Matrix matrix, int64_t row, int64_t rows) {
    return matrix.data ? matrix_row(matrix, row / (rows / matrix.rows)) : NULL;
}

static void scale_add(const void *context, int64_t begin, int64_t end) {
    const Op *op = context;
    int64_t cols = op->y.cols;
    float offset = op->offset;
    for (int64_t i = begin; i < end; i++) {
        const float *a = matrix_row(op->a, i), *b = grouped_row(op->b, i, op->y.rows);
        const float *c = grouped_row(op->c, i, op->y.rows);
        float *y = matrix_row(op->y, i);
        if (b && c)
            FOR_LANES (j, cols)
                y[j] = a[j] * (offset + b[j]) + c[j];
        else if (b)
            FOR_LANES (j, cols)
                y[j] = a[j] * (offset + b[j]);
        else if (c)
            FOR_LANES (j, cols)
                y[j] = a[j] + c[j];
        else
            memcpy(y, a, cols * sizeof(float));
    }
}

INLINE void sum_block(const Op *op, int64_t group, int64_t first, int64_t width) {
    int64_t run = op->a.rows / op->y.rows;
    float sums[COLUMN_BLOCK] = {0};
    for (int64_t i = group * run; i < (group + 1) * run; i++) {
        const float *a = matrix_row(op->a, i) + first;
        if (op->b.data) {
            const float *b = matrix_row(op->b, i) + first;
            FOR_LANES (j, width)
                sums[j] += a[j] * b[j];
        } else {
            FOR_LANES (j, width)
                sums[j] += a[j];
        }
    }
    float *y = matrix_row(op->y, group) + first;
    for (int64_t j = 0; j < width; j++)
        y[j] = sums[j] + (op->accumulate ? y[j] : 0);
}

static void group_sum(const void *context, int64_t begin, int64_t end) {
    const Op *op = context;
    for (int64_t item = begin; item < end; item++) {
        int64_t group = item / column_blocks(op), first = item % column_blocks(op) * COLUMN_BLOCK;
        if (first + COLUMN_BLOCK <= op->y.cols)
            sum_block(op, group, first, COLUMN_BLOCK); // a known width keeps the sums in registers
        else
            sum_block(op, group, first, op->y.cols - first);
    }
}

static void norm(const void *context, int64_t begin, int64_t end) {
    const Op *op = context;
    int64_t cols = op->y.cols;
    for (int64_t i = begin; i < end; i++) {
        const float *a = matrix_row(op->a, i);
        float *y = matrix_row(op->y, i);
        float mean = sum_of(a, cols) / (float)cols;
        FOR_LANES (j, cols)
            y[j] = a[j] - mean;
        float scale = 1 / sqrtf(dot(y, y, cols) / (float)cols + op->offset);
        FOR_LANES (j, cols)
            y[j] *= scale;
        *matrix_row(op->z, i) = scale;
    }
}

// y[j] (+)= value, an expression in j
#define STORE_ROW(op, y, value)                                                                    \
    do {                                                                                           \
        int64_t count = (op)->y.cols;                                                              \
        if ((op)->accumulate) {                                                                    \
            FOR_LANES (j, count)                                                                   \
                (y)[j] += (value);                                                                 \
        } else {                                                                                   \
            FOR_LANES (j, count)                                                                   \
                (y)[j] = (value);                                                                  \
        }                                                                                          \
    } while (0)

static void norm_backward(const void *context, int64_t begin, int64_t end) {
    const Op *op = context;
    int64_t cols = op->y.cols;
    for (int64_t i = begin; i < end; i++) {
        const float *a = matrix_row(op->a, i), *b = matrix_row(op->b, i);
        float *y = matrix_row(op->y, i), scale = *matrix_row(op->c, i);
        float mean = sum_of(a, cols) / (float)cols, along = dot(a, b, cols) / (float)cols;
        STORE_ROW(op, y, (a[j] - mean - b[j] * along) * scale);
    }
}

INLINE float sigmoid(float x) {
    return 1 / (1 + exponential(-x));
}

INLINE float silu_slope(float x) {
    return sigmoid(x) * (1 + x * (1 - sigmoid(x)));
}

// The normal distribution function, by Abramowitz and Stegun's 7.1.26 (within 1e-7).
INLINE float normal_share_below(float x) {
    float t = 1 / (1 + (float)(0.3275911 * M_SQRT1_2) * fabsf(x));
    float series =
        t * (0.254829592f +
             t * (-0.284496736f + t * (1.421413741f + t * (-1.453152027f + t * 1.061405429f))));
    float tail = series * exponential(-0.5f * x * x) / 2;
    return x < 0 ? tail : 1 - tail;
}

INLINE float gelu_slope(float x) {
    return normal_share_below(x) + x * exponential(-0.5f * x * x) * 0.39894228f; // 1 / sqrt(2π)
}

static void activate(const void *context, int64_t begin, int64_t end) {
    const Op *op = context;
    int64_t cols = op->y.cols;
    for (int64_t i = begin; i < end; i++) {
        const float *a = matrix_row(op->a, i);
        float *y = matrix_row(op->y, i);
        if (op->activation == ACTIVATION_SILU)
            FOR_LANES (j, cols)
                y[j] = a[j] * sigmoid(a[j]);
        else if (op->activation == ACTIVATION_GELU)
            FOR_LANES (j, cols)
                y[j] = a[j] * normal_share_below(a[j]);
        else
            FOR_LANES (j, cols)
                y[j] = a[j] < 0 ? 0 : a[j];
    }
}

static void activate_backward(const void *context, int64_t begin, int64_t end) {
    const Op *op = context;
    for (int64_t i = begin; i < end; i++) {
        const float *a = matrix_row(op->a, i), *b = matrix_row(op->b, i);
        float *y = matrix_row(op->y, i);
        if (op->activation == ACTIVATION_SILU)
            STORE_ROW(op, y, a[j] * silu_slope(b[j]));
        else if (op->activation == ACTIVATION_GELU)
            STORE_ROW(op, y, a[j] * gelu_slope(b[j]));
        else
            STORE_ROW(op, y, b[j] > 0 ? a[j] : 0);
    }
}

static void dropout(const void *context, int64_t begin, int64_t end) {
    const Op *op = context;
    uint32_t seed = (uint32_t)*op->b.data;
    float share = op->offset, gain = 1 / (1 - share);
    for (int64_t i = begin; i < end; i++) {
        const float *a = matrix_row(op->a, i);
        float *y = matrix_row(op->y, i);
        uint32_t first = op->first_index + (uint32_t)(i * op->y.cols);
        STORE_ROW(op, y, a[j] * (dropout_keeps(seed, first + (uint32_t)j, share) ? gain : 0));
    }
}

static void gather(const void *context, int64_t begin, int64_t end) {
    const Op *op = context;
    for (int64_t i = begin; i < end; i++)
        memcpy(matrix_row(op->y, i), matrix_row(op->a, (int64_t)*matrix_row(op->b, i)),
               op->y.cols * sizeof(float));
}

static void scatter_add(const void *context, int64_t begin, int64_t end) {
    const Op *op = context;
    int64_t first = MIN(begin * COLUMN_BLOCK, op->y.cols);
    int64_t width = MIN(end * COLUMN_BLOCK, op->y.cols) - first;
    for (int64_t row = 0; row < op->y.rows && !op->accumulate; row++)
        memset(matrix_row(op->y, row) + first, 0, width * sizeof(float));
    for (int64_t i = 0; i < op->a.rows; i++) {
        const float *a = matrix_row(op->a, i) + first;
        float *y = matrix_row(op->y, (int64_t)*matrix_row(op->b, i)) + first;
        FOR_LANES (j, width)
            y[j] += a[j];
    }
}

static void sinusoid(const void *context, int64_t begin, int64_t end) {
    const Op *op = context;
    int64_t cols = op->a.cols;
    for (int64_t i = begin; i < end; i++) {
        const float *a = matrix_row(op->a, i);
        float *y = matrix_row(op->y, i);
        // Lay out the angles first, so that the sines fill whole vectors however narrow `a` is.
        for (int64_t f = 0; f < op->b.cols; f++)
            for (int64_t j = 0; j < cols; j++) {
                y[2 * f * cols + j] = op->b.data[f] * a[j];
                y[(2 * f + 1) * cols + j] = op->b.data[f] * a[j] + 0.25f;
            }
        STORE_ROW(op, y, sine_of_turns(y[j]));
    }
}

static void squared_error(const void *context, int64_t begin, int64_t end) {
    const Op *op = context;
    int64_t cols = op->y.cols;
    float share = op->offset / (float)(op->y.rows * cols);
    for (int64_t i = begin; i < end; i++) {
        const float *a = matrix_row(op->a, i), *b = matrix_row(op->b, i);
        float *y = matrix_row(op->y, i);
        FOR_LANES (j, cols)
            y[j] = a[j] - b[j];
        *matrix_row(op->z, i) = dot(y, y, cols) * share;
        FOR_LANES (j, cols)
            y[j] *= 2 * share;
    }
}

// The moments of a weight without gradients would decay into slow subnormal numbers.
INLINE float flush_tiny(float x) {
    return fabsf(x) < 1e-30f ? 0 : x;
}

static void adamw(const void *context, int64_t begin, int64_t end) {
    const Op *op = context;
    AdamSettings s = *(const AdamSettings *)op->b.data;
    const float *gradients = op->a.data;
    float *weights = op->y.data, *means = matrix_row(op->z, ADAM_MEAN);
    float *squares = matrix_row(op->z, ADAM_SQUARE), *averages = matrix_row(op->z, ADAM_AVERAGE);
    float kept = 1 - s.rate * s.weight_decay, step = s.rate / s.correction1;
    float unbias = 1 / s.correction2;
    int64_t last = MIN(end * COLUMN_BLOCK, op->y.cols);
#pragma omp simd
    for (int64_t j = begin * COLUMN_BLOCK; j < last; j++) {
        float gradient = gradients[j];
        float mean = flush_tiny(s.beta1 * means[j] + (1 - s.beta1) * gradient);
        float square = flush_tiny(s.beta2 * squares[j] + (1 - s.beta2) * gradient * gradient);
        float weight =
            flush_tiny(kept * weights[j] - step * mean / (sqrtf(square * unbias) + ADAM_EPSILON));
        means[j] = mean;
        squares[j] = square;
        weights[j] = weight;
        averages[j] = flush_tiny(weight + s.average_decay * (averages[j] - weight));
    }
}

const KernelSet FOR_ISA(kernels) = {
    .by_kind =
        {
            [OP_PACKED_LINEAR] = &FOR_ISA(packed_linear),
            [OP_SCALE_ADD] = &(const Kernel){scale_add, output_rows},
            [OP_GROUP_SUM] = &(const Kernel){group_sum, grouped_column_blocks},
            [OP_NORM] = &(const Kernel){norm, output_rows},
            [OP_NORM_BACKWARD] = &(const Kernel){norm_backward, output_rows},
            [OP_ACTIVATE] = &(const Kernel){activate, output_rows},
            [OP_ACTIVATE_BACKWARD] = &(const Kernel){activate_backward, output_rows},
            [OP_DROPOUT] = &(const Kernel){dropout, output_rows},
            [OP_ATTENTION] = &FOR_ISA(attention),
            [OP_ATTENTION_BACKWARD] = &FOR_ISA(attention_backward),
            [OP_GATHER] = &(const Kernel){gather, output_rows},
            [OP_SCATTER_ADD] = &(const Kernel){scatter_add, column_blocks},
            [OP_SINUSOID] = &(const Kernel){sinusoid, output_rows},
            [OP_PIXELS] = &FOR_ISA(pixels),
            [OP_UNFOLD] = &FOR_ISA(unfold),
            [OP_MAX_POOL] = &FOR_ISA(max_pool),
            [OP_MAX_POOL_BACKWARD] = &FOR_ISA(max_pool_backward),
            [OP_KEYPOINTS] = &FOR_ISA(keypoints),
            [OP_KEYPOINTS_BACKWARD] = &FOR_ISA(keypoints_backward),
            [OP_SQUARED_ERROR] = &(const Kernel){squared_error, output_rows},
            [OP_ADAMW] = &(const Kernel){adamw, column_blocks},
        },
    .pack = FOR_ISA(pack),
};
