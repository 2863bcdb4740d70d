#include "base/image.h"

#include <math.h>
#include <string.h>

bool same_aspect(int64_t height, int64_t width, int64_t other_height, int64_t other_width) {
    double ratio = (double)(height * other_width) / (double)(width * other_height);
    return fabs(ratio - 1) <= 0.01 + 0.5 / (double)MIN(height, width);
}

// The source pixels that one output pixel covers along an axis.
typedef struct {
    int first, count;
    float centre, radius, total;
} Footprint;

static float weight_at(Footprint f, int index) {
    return MAX(0, 1 - fabsf((float)(f.first + index) + 0.5f - f.centre) / f.radius) / f.total;
}

static Footprint footprint(int index, int source_size, int side) {
    float scale = (float)source_size / (float)side;
    Footprint f = {.centre = ((float)index + 0.5f) * scale, .radius = MAX(scale, 1), .total = 1};
    f.first = MAX(0, (int)(f.centre - f.radius + 0.5f));
    f.count = MIN(source_size, (int)(f.centre + f.radius + 0.5f)) - f.first;
    float total = 0;
    for (int i = 0; i < f.count; i++)
        total += weight_at(f, i);
    f.total = total;
    return f;
}

// Most of the work. The file is compiled without fused multiply-add, so all versions round alike.
#ifdef __x86_64__
__attribute__((target_clones("avx2", "default")))
#endif
static void add_row(float *restrict sums, const uint8_t *restrict row, int count, float weight) {
    for (int i = 0; i < count; i++)
        sums[i] += weight * (float)row[i];
}

// `step` is from one pixel of the row to the next that is read.
static void shrink_row(const ResizeWorkspace *workspace, int step, int side, uint8_t *out) {
    typedef float Pixel __attribute__((vector_size(16), aligned(4), may_alias)); // one lane spare
    const float *weight = workspace->weights;
    for (int x = 0; x < side; x++) {
        const float *pixel = workspace->row + 3L * workspace->spans[x].first;
        Pixel sum = {0.5f, 0.5f, 0.5f};
        for (int i = 0; i < workspace->spans[x].count; i++, pixel += step)
            sum += *weight++ * *(const Pixel *)pixel;
        for (int channel = 0; channel < 3; channel++)
            *out++ = (uint8_t)sum[channel];
    }
}

static void copy_row(const uint8_t *row, bool is_flipped, int side, uint8_t *out) {
    if (!is_flipped)
        memcpy(out, row, 3L * side);
    for (int x = 0; is_flipped && x < side; x++)
        memcpy(out + 3L * x, row + 3L * (side - 1 - x), 3);
}

void image_resize_flipped(Image source, Flips flips, int side, uint8_t *resized,
                          ResizeWorkspace *workspace) {
    if (flips.rows) {
        source.pixels += (source.height - 1) * source.stride;
        source.stride = -source.stride;
    }
    if (source.height == side && source.width == side) {
        for (int y = 0; y < side; y++)
            copy_row(source.pixels + y * source.stride, flips.columns, side,
                     resized + 3L * side * y);
        return;
    }
    float *weight = workspace->weights;
    for (int x = 0; x < side; x++) {
        Footprint f = footprint(x, source.width, side);
        workspace->spans[x].first = flips.columns ? source.width - 1 - f.first : f.first;
        workspace->spans[x].count = f.count;
        for (int i = 0; i < f.count; i++)
            *weight++ = weight_at(f, i);
    }
    for (int y = 0; y < side; y++) {
        Footprint f = footprint(y, source.height, side);
        memset(workspace->row, 0, (3L * source.width + 1) * sizeof(float));
        for (int i = 0; i < f.count; i++)
            add_row(workspace->row, source.pixels + (f.first + i) * source.stride, 3 * source.width,
                    weight_at(f, i));
        shrink_row(workspace, flips.columns ? -3 : 3, side, resized + 3L * side * y);
    }
}

void image_resize(Image source, int side, uint8_t *resized, ResizeWorkspace *workspace) {
    image_resize_flipped(source, (Flips){0}, side, resized, workspace);
}
