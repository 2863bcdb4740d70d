#include "policy/preprocess.h"

#include <string.h>

tops_status orientation_named(const char *name, Orientation *orientation, tops_error *error) {
    static const char *const names[] = {"upright", "upside-down", "rotated"};
    for (*orientation = 0; (int)*orientation < LENGTH(names); ++*orientation)
        if (!name || strcmp(name, names[*orientation]) == 0)
            return TOPS_OK;
    return FAIL(error, TOPS_ERROR_ARGUMENT,
                "unknown orientation '%s': choose upright, upside-down or rotated", name);
}

void preprocess_state(const NetworkConfig *network, const Extent *extent, const float *frames,
                      float *input) {
    int size = extent->size;
    float *past = input, *present = input + size;
    extent_normalise(extent, frames, past);
    extent_normalise(extent, frames + size, present);
    // Two frames in a row are nearly the same, so the motion between them needs magnifying. The
    // bound is for an angle that wraps around.
    for (int i = 0; network->motion_gain && i < size; i++)
        past[i] = clamp((present[i] - past[i]) * (float)network->motion_gain, -2, 2);
}

void preprocess_picture(const uint8_t *resized, int side, Orientation orientation, Offset offset,
                        uint8_t *input) {
    int last = side - 1;
    for (int y = 0; y < side; y++, input += 3L * side) {
        int row = MAX(0, MIN(y + offset.y, last));
        const uint8_t *line =
            resized + 3L * side * (orientation == ORIENTATION_UPRIGHT ? row : last - row);
        for (int x = 0; x < side;) {
            int column = MAX(0, MIN(x + offset.x, last));
            bool in_order = orientation != ORIENTATION_ROTATED && column == x + offset.x;
            int run = in_order ? side - MAX(x, column) : 1;
            memcpy(input + 3L * x,
                   line + 3L * (orientation == ORIENTATION_ROTATED ? last - column : column),
                   3L * run);
            x += run;
        }
    }
}
