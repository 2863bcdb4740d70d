// The kernels that work on pictures, other than convolution.
#include "ops/cpu/kernels.h"
#include "ops/cpu/vector.h"

#include <string.h>

enum { PIXEL_RUN = 3 * 16 * 8 }; // bytes: whole pixels, and whole vectors

static int64_t pixel_runs(const Op *op) {
    return divide_up(3 * op->y.rows, PIXEL_RUN);
}

static void pixels(const void *context, int64_t begin, int64_t end) {
    const Op *op = context;
    float scales[PIXEL_RUN], shifts[PIXEL_RUN];
    for (int i = 0; i < PIXEL_RUN; i++) {
        scales[i] = op->b.data[i % 3];
        shifts[i] = op->c.data[i % 3];
    }
    for (int64_t first = begin * PIXEL_RUN; first < end * PIXEL_RUN; first += PIXEL_RUN) {
        const uint8_t *bytes = (const uint8_t *)op->a.data + first;
        float *y = op->y.data + first;
        int64_t count = MIN(PIXEL_RUN, 3 * op->y.rows - first);
        FOR_LANES (j, count)
            y[j] = (float)bytes[j] * scales[j] + shifts[j];
    }
}

// An item is one line of one picture of the output.
static int64_t output_lines(const Op *op) {
    return op->y.rows / window_places(op->window, op->window.width);
}

// Within one line of a window the pixels are consecutive, so each line is one copy.
static void unfold(const void *context, int64_t begin, int64_t end) {
    const Op *op = context;
    Window w = op->window;
    int height = window_places(w, w.height), width = window_places(w, w.width);
    int64_t channels = op->a.cols;
    for (int64_t line = begin; line < end; line++)
        for (int x = 0; x < width; x++) {
            int left = x * w.stride - w.padding, top = (int)(line % height) * w.stride - w.padding;
            int skipped = MAX(0, -left), kept = MIN(w.size, w.width - left) - skipped;
            float *out = matrix_row(op->y, line * width + x);
            if (kept < w.size || top < 0 || top + w.size > w.height)
                memset(out, 0, op->y.cols * sizeof(float));
            for (int y = MAX(top, 0); y < MIN(top + w.size, w.height); y++)
                memcpy(out + ((y - top) * w.size + skipped) * channels,
                       matrix_row(op->a, (line / height * w.height + y) * w.width + left + skipped),
                       kept * channels * sizeof(float));
        }
}

static void max_pool(const void *context, int64_t begin, int64_t end) {
    const Op *op = context;
    int64_t cols = op->y.cols;
    for (int64_t i = begin; i < end; i++) {
        float *y = matrix_row(op->y, i), *z = matrix_row(op->z, i);
        FOR_LANES (j, cols)
            y[j] = -INFINITY;
        for (int place = 0; place < op->window.size * op->window.size; place++) {
            int64_t source = window_source(op->window, i, place);
            if (source < 0)
                continue;
            const float *a = matrix_row(op->a, source);
            FOR_LANES (j, cols) {
                float value = a[j], best = y[j], best_place = z[j];
                z[j] = value > best ? (float)place : best_place;
                y[j] = value > best ? value : best;
            }
        }
    }
}

// Windows overlap, so an item is a whole picture.
static int64_t output_pictures(const Op *op) {
    return op->y.rows / op->window.height / op->window.width;
}

static void max_pool_backward(const void *context, int64_t begin, int64_t end) {
    const Op *op = context;
    int64_t cols = op->y.cols, pictures = output_pictures(op);
    for (int64_t i = begin * op->y.rows / pictures; i < end * op->y.rows / pictures; i++)
        memset(matrix_row(op->y, i), 0, cols * sizeof(float));
    for (int64_t i = begin * op->a.rows / pictures; i < end * op->a.rows / pictures; i++)
        for (int place = 0; place < op->window.size * op->window.size; place++) {
            int64_t source = window_source(op->window, i, place);
            if (source < 0)
                continue;
            const float *a = matrix_row(op->a, i), *places = matrix_row(op->b, i);
            float *y = matrix_row(op->y, source);
            FOR_LANES (j, cols)
                y[j] += (float)(places[j] == (float)place) * a[j];
        }
}

static void keypoints(const void *context, int64_t begin, int64_t end) {
    const Op *op = context;
    Window w = op->window;
    int64_t cols = op->a.cols, count = (int64_t)w.height * w.width;
    for (int64_t picture = begin; picture < end; picture++) {
        // Until the centres are summed, their row holds each channel's largest value and its total.
        float *xs = matrix_row(op->y, picture), *ys = xs + cols, *largest = xs, *total = ys;
        int64_t first = picture * count;
        FOR_LANES (j, cols) {
            largest[j] = -INFINITY;
            total[j] = 0;
        }
        for (int64_t i = first; i < first + count; i++) {
            const float *a = matrix_row(op->a, i);
            FOR_LANES (j, cols)
                largest[j] = MAX(largest[j], a[j]);
        }
        for (int64_t i = first; i < first + count; i++) {
            const float *a = matrix_row(op->a, i);
            float *z = matrix_row(op->z, i);
            FOR_LANES (j, cols) {
                z[j] = exponential(a[j] - largest[j]);
                total[j] += z[j];
            }
        }
        for (int64_t i = first; i < first + count; i++) {
            float *z = matrix_row(op->z, i);
            FOR_LANES (j, cols)
                z[j] /= total[j];
        }
        memset(xs, 0, 2 * cols * sizeof(float));
        for (int64_t i = 0; i < count; i++) {
            const float *z = matrix_row(op->z, first + i);
            float x = pixel_position(i % w.width, w.width),
                  y = pixel_position(i / w.width, w.height);
            FOR_LANES (j, cols) {
                xs[j] += z[j] * x;
                ys[j] += z[j] * y;
            }
        }
    }
}

static void keypoints_backward(const void *context, int64_t begin, int64_t end) {
    const Op *op = context;
    Window w = op->window;
    int64_t cols = op->y.cols, count = (int64_t)w.height * w.width;
    for (int64_t picture = begin; picture < end; picture++) {
        const float *out = matrix_row(op->a, picture), *centres = matrix_row(op->b, picture);
        for (int64_t i = 0; i < count; i++) {
            const float *z = matrix_row(op->c, picture * count + i);
            float *gradient = matrix_row(op->y, picture * count + i);
            float x = pixel_position(i % w.width, w.width),
                  y = pixel_position(i / w.width, w.height);
            FOR_LANES (j, cols)
                gradient[j] =
                    z[j] * (out[j] * (x - centres[j]) + out[cols + j] * (y - centres[cols + j]));
        }
    }
}

const Kernel FOR_ISA(pixels) = {pixels, pixel_runs};
const Kernel FOR_ISA(unfold) = {unfold, output_lines};
const Kernel FOR_ISA(max_pool) = {max_pool, output_rows};
const Kernel FOR_ISA(max_pool_backward) = {max_pool_backward, output_pictures};
const Kernel FOR_ISA(keypoints) = {keypoints, output_rows};
const Kernel FOR_ISA(keypoints_backward) = {keypoints_backward, output_pictures};
