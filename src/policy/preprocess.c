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
