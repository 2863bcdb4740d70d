// RGB pictures, and the one resize that both training and policy calls use.
#pragma once

#include "base/common.h"

enum { MAX_CAMERAS = 16, MAX_IMAGE_SIDE = 8192, MAX_RESIZED_SIDE = 512 };

typedef struct {
    const uint8_t *pixels; // (height, width, 3)
    int height, width;
    int64_t stride; // bytes from one row to the next
} Image;

static inline Image image_dense(const uint8_t *pixels, int height, int width) {
    return (Image){pixels, height, width, 3L * width};
}

// Whether the first size could be the second, resized: within 1%, plus the rounding of its shorter
// side to whole pixels.
bool same_aspect(int64_t height, int64_t width, int64_t other_height, int64_t other_width);

typedef struct {
    float row[3 * MAX_IMAGE_SIDE + 1];
    float weights[2 * MAX_IMAGE_SIDE + 4 * MAX_RESIZED_SIDE];
    struct {
        int first, count;
    } spans[MAX_RESIZED_SIDE];
} ResizeWorkspace;

// Which of a picture's axes are read from the far end.
typedef struct {
    bool rows, columns;
} Flips;

// Writes (side, side, 3), whatever the source's aspect ratio, through a triangle filter that is
// wide enough not to alias. It allocates nothing, and gives the same bytes on every machine.
void image_resize(Image source, int side, uint8_t *resized, ResizeWorkspace *workspace);

// The very bytes that a flipped copy would give, without making one.
void image_resize_flipped(Image source, Flips flips, int side, uint8_t *resized,
                          ResizeWorkspace *workspace);
