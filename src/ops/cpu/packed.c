// Linear layers for a policy call: few rows against weights that never change.
//
// oneDNN allocates in every product, and a call is bound by reading the weights. So they are
// packed once into panels of PANEL outputs, (inputs, PANEL) each, which a thread reads straight
// through. An item is one panel against a block of rows.
#include "ops/cpu/kernels.h"
#include "ops/cpu/vector.h"

enum {
    VECTORS = 2,
    PANEL = VECTORS * LANES,
    TILE_ROWS = REGISTERS / 4, // half of the registers hold sums
    BLOCK_ROWS = 64, // of a convolution's many: they stay in the cache while the panels pass
    SPLIT = 4,       // partial sums that keep the multipliers busy on a single row
};

float *FOR_ISA(pack)(Arena *arena, const float *weights, int64_t rows, int64_t cols) {
    float *packed = NEW(arena, float, divide_up(rows, PANEL) * PANEL * cols);
    for (int64_t row = 0; packed && row < rows; row++) {
        float *lane = packed + row / PANEL * PANEL * cols + row % PANEL;
        for (int64_t k = 0; k < cols; k++)
            lane[k * PANEL] = weights[row * cols + k];
    }
    return packed;
}

static int64_t panel_count(const Op *op) {
    return divide_up(op->y.cols, PANEL);
}

static int64_t item_count(const Op *op) {
    return divide_up(op->y.rows, BLOCK_ROWS) * panel_count(op);
}

INLINE void store(const Op *op, int64_t row, int64_t first, const Vector sums[VECTORS]) {
    float *y = matrix_row(op->y, row) + first;
    const float *bias = op->c.data + first;
    if (first + PANEL <= op->y.cols) {
        for (int v = 0; v < VECTORS; v++)
            ((Vector *)y)[v] = sums[v] + ((const Vector *)bias)[v];
        return;
    }
    float lanes[PANEL];
    for (int v = 0; v < VECTORS; v++)
        ((Vector *)lanes)[v] = sums[v];
    for (int64_t j = 0; first + j < op->y.cols; j++)
        y[j] = lanes[j] + bias[j];
}

// While it works, it fetches `pace` bytes of `upcoming` for each input.
INLINE void multiply_tile(const Op *op, const Vector *panel, int64_t row, int64_t first,
                          const char *upcoming, int64_t pace) {
    Vector sums[TILE_ROWS][VECTORS] = {0};
    const float *a = matrix_row(op->a, row);
    int64_t stride = op->a.stride;
    for (int64_t k = 0; k < op->a.cols; k++) {
        __builtin_prefetch(upcoming + k * pace, 0, 2);
#pragma GCC unroll 8
        for (int i = 0; i < TILE_ROWS; i++)
            for (int v = 0; v < VECTORS; v++)
                sums[i][v] += a[i * stride + k] * panel[k * VECTORS + v];
    }
#pragma GCC unroll 8
    for (int i = 0; i < TILE_ROWS; i++)
        store(op, row + i, first, sums[i]);
}

INLINE void multiply_row(const Op *op, const Vector *panel, int64_t row, int64_t first) {
    Vector sums[SPLIT][VECTORS] = {0};
    const float *a = matrix_row(op->a, row);
    int64_t k = 0;
    for (; k + SPLIT <= op->a.cols; k += SPLIT)
        for (int part = 0; part < SPLIT; part++)
            for (int v = 0; v < VECTORS; v++)
                sums[part][v] += a[k + part] * panel[(k + part) * VECTORS + v];
    for (; k < op->a.cols; k++)
        for (int v = 0; v < VECTORS; v++)
            sums[0][v] += a[k] * panel[k * VECTORS + v];
    for (int part = 1; part < SPLIT; part++)
        for (int v = 0; v < VECTORS; v++)
            sums[0][v] += sums[part][v];
    store(op, row, first, sums[0]);
}

static void linear(const void *context, int64_t begin, int64_t end) {
    const Op *op = context;
    int64_t panels = panel_count(op), depth = op->a.cols;
    for (int64_t item = begin; item < end; item++) {
        int64_t row = item / panels * BLOCK_ROWS, last = MIN(row + BLOCK_ROWS, op->y.rows);
        int64_t tiles = (last - row) / TILE_ROWS, first = item % panels * PANEL;
        const Vector *panel = (const Vector *)(op->b.data + first * depth);
        // Only the first tile would wait for memory, so each fetches a share of the next panel.
        const char *next = (const char *)(op->b.data + (item + 1) % panels * PANEL * depth);
        for (int64_t tile = 0; tile < tiles; tile++, row += TILE_ROWS) {
            int64_t pace = (int64_t)sizeof(Vector) * VECTORS / tiles;
            multiply_tile(op, panel, row, first, next + tile * depth * pace, pace);
        }
        for (; row < last; row++)
            multiply_row(op, panel, row, first);
    }
}

const Kernel FOR_ISA(packed_linear) = {linear, item_count};
