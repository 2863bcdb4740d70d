// Attention over short sequences. An item is one head of one sequence, which fits in the cache.
#include "ops/cpu/kernels.h"
#include "ops/cpu/vector.h"
#include "ops/heads.h"

static int64_t head_count(const Op *op) {
    return op->z.rows / op->z.cols;
}

// y = a bᵀ
static void dot_rows(Matrix y, Matrix a, Matrix b) {
    for (int64_t i = 0; i < y.rows; i++)
        for (int64_t j = 0; j < y.cols; j++)
            matrix_row(y, i)[j] = dot(matrix_row(a, i), matrix_row(b, j), a.cols);
}

// y = w b, or wᵀ b
static void mix_rows(Matrix y, Matrix w, bool transpose, Matrix b) {
    enum { VECTORS = 4, WIDTH = VECTORS * LANES };
    int64_t across = transpose ? w.stride : 1, down = transpose ? 1 : w.stride;
    for (int64_t i = 0; i < y.rows; i++) {
        const float *shares = w.data + i * down;
        int64_t j = 0;
        for (; j + WIDTH <= y.cols; j += WIDTH) {
            Vector sums[VECTORS] = {0};
            for (int64_t k = 0; k < b.rows; k++)
                for (int v = 0; v < VECTORS; v++)
                    sums[v] += shares[k * across] * ((const Vector *)(matrix_row(b, k) + j))[v];
            for (int v = 0; v < VECTORS; v++)
                ((Vector *)(matrix_row(y, i) + j))[v] = sums[v];
        }
        for (; j < y.cols; j++) {
            float sum = 0;
            for (int64_t k = 0; k < b.rows; k++)
                sum += shares[k * across] * matrix_row(b, k)[j];
            matrix_row(y, i)[j] = sum;
        }
    }
}

static void softmax(float *row, int64_t count, float scale) {
    float largest = row[0];
    for (int64_t j = 1; j < count; j++)
        largest = MAX(largest, row[j]);
    FOR_LANES (j, count)
        row[j] = exponential((row[j] - largest) * scale);
    float share = 1 / sum_of(row, count);
    FOR_LANES (j, count)
        row[j] *= share;
}

static void forward(const void *context, int64_t begin, int64_t end) {
    const Op *op = context;
    for (int64_t item = begin; item < end; item++) {
        Head in = attention_head(op, op->a, item);
        Matrix weights = attention_weights(op->z, item);
        dot_rows(weights, in.q, in.k);
        for (int64_t i = 0; i < weights.rows; i++)
            softmax(matrix_row(weights, i), weights.cols, 1 / sqrtf((float)in.q.cols));
        mix_rows(attention_columns(op, op->y, item), weights, false, in.v);
    }
}

static void backward(const void *context, int64_t begin, int64_t end) {
    const Op *op = context;
    for (int64_t item = begin; item < end; item++) {
        Head in = attention_head(op, op->b, item), gradient = attention_head(op, op->y, item);
        Matrix out = attention_columns(op, op->a, item);
        Matrix weights = attention_weights(op->c, item), scores = attention_weights(op->z, item);
        float scale = 1 / sqrtf((float)in.q.cols);
        dot_rows(scores, out, in.v);
        for (int64_t i = 0; i < scores.rows; i++) {
            const float *weight = matrix_row(weights, i);
            float *score = matrix_row(scores, i), along = dot(score, weight, scores.cols);
            FOR_LANES (j, scores.cols)
                score[j] = (score[j] - along) * weight[j] * scale;
        }
        mix_rows(gradient.q, scores, false, in.k);
        mix_rows(gradient.k, scores, true, in.q);
        mix_rows(gradient.v, weights, true, out);
    }
}

const Kernel FOR_ISA(attention) = {forward, head_count};
const Kernel FOR_ISA(attention_backward) = {backward, head_count};
