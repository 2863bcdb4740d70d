// The operations on pictures, as their formulas read.
#include "ops/reference/reference.h"

#include <math.h>

void reference_pixels(const Op *op) {
    const uint8_t *bytes = (const uint8_t *)op->a.data;
    EACH (op->y, i, j)
        store(op, i, j, (double)bytes[3 * i + j] * op->b.data[j] + op->c.data[j]);
}

// An element of unfold(input).
static double unfolded(Window window, Matrix input, int64_t row, int64_t col) {
    int64_t source = window_source(window, row, (int)(col / input.cols));
    return source < 0 ? 0 : AT(input, source, col % input.cols);
}

void reference_unfold(const Op *op) {
    EACH (op->y, i, j)
        store(op, i, j, unfolded(op->window, op->a, i, j));
}

void reference_conv(const Op *op) {
    EACH (op->y, i, j) {
        double sum = op->c.data[j];
        for (int64_t k = 0; k < op->b.cols; k++)
            sum += unfolded(op->window, op->a, i, k) * AT(op->b, j, k);
        store(op, i, j, sum);
    }
}

static void clear(Matrix matrix) {
    EACH (matrix, i, j)
        AT(matrix, i, j) = 0;
}

void reference_conv_backward(const Op *op) {
    clear(op->y);
    for (int64_t i = 0; i < op->a.rows; i++)
        for (int64_t k = 0; k < op->b.cols; k++) {
            int64_t source = window_source(op->window, i, (int)(k / op->y.cols));
            double sum = 0;
            for (int64_t j = 0; j < op->a.cols; j++)
                sum += (double)AT(op->a, i, j) * AT(op->b, j, k);
            if (source >= 0)
                AT(op->y, source, k % op->y.cols) += (float)sum;
        }
}

void reference_conv_weights_backward(const Op *op) {
    EACH (op->y, j, k) {
        double sum = 0;
        for (int64_t i = 0; i < op->a.rows; i++)
            sum += AT(op->a, i, j) * unfolded(op->window, op->b, i, k);
        store(op, j, k, sum);
    }
}

void reference_max_pool(const Op *op) {
    EACH (op->y, i, j) {
        AT(op->y, i, j) = -INFINITY;
        for (int place = 0; place < op->window.size * op->window.size; place++) {
            int64_t source = window_source(op->window, i, place);
            if (source >= 0 && AT(op->a, source, j) > AT(op->y, i, j)) {
                AT(op->y, i, j) = AT(op->a, source, j);
                AT(op->z, i, j) = (float)place;
            }
        }
    }
}

void reference_max_pool_backward(const Op *op) {
    clear(op->y);
    EACH (op->a, i, j) {
        int64_t source = window_source(op->window, i, (int)AT(op->b, i, j));
        if (source >= 0)
            AT(op->y, source, j) += AT(op->a, i, j);
    }
}

// Of row `i` of the pictures, along x (axis 0) or y.
static double position(Window window, int64_t i, int axis) {
    return axis ? pixel_position(i / window.width % window.height, window.height)
                : pixel_position(i % window.width, window.width);
}

void reference_keypoints(const Op *op) {
    int64_t pixels = op->a.rows / op->y.rows;
    EACH (op->y, picture, j) {
        int64_t channel = j % op->a.cols, first = picture * pixels;
        double largest = -INFINITY, total = 0, centre = 0;
        for (int64_t i = first; i < first + pixels; i++)
            largest = fmax(largest, AT(op->a, i, channel));
        for (int64_t i = first; i < first + pixels; i++)
            total += exp(AT(op->a, i, channel) - largest);
        for (int64_t i = first; i < first + pixels; i++) {
            double share = exp(AT(op->a, i, channel) - largest) / total;
            AT(op->z, i, channel) = (float)share;
            centre += share * position(op->window, i, j >= op->a.cols);
        }
        store(op, picture, j, centre);
    }
}

void reference_keypoints_backward(const Op *op) {
    EACH (op->y, i, channel) {
        int64_t picture = i / (op->y.rows / op->a.rows);
        double pull = 0;
        for (int axis = 0; axis < 2; axis++) {
            int64_t j = axis * op->y.cols + channel;
            pull += AT(op->a, picture, j) * (position(op->window, i, axis) - AT(op->b, picture, j));
        }
        store(op, i, channel, AT(op->c, i, channel) * pull);
    }
}
