// Square RGB pictures as a network is shown them: upright, and perhaps moved a little.
#pragma once

#include "base/common.h"

// How a dataset's pictures lie.
typedef enum {
    ORIENTATION_UPRIGHT,
    ORIENTATION_UPSIDE_DOWN, // rows in reverse order
    ORIENTATION_ROTATED,     // upside down and then turned half a turn: columns in reverse order
} Orientation;

// A crop is the picture's own size, moved by (x, y), with the edge repeated where it hangs over.
typedef struct {
    const uint8_t *pixels; // (side, side, 3)
    Orientation orientation;
    int16_t x, y;
} Crop;

PORTABLE int crop_source(int side, int place, bool reversed) {
    int inside = MAX(0, MIN(place, side - 1));
    return reversed ? side - 1 - inside : inside;
}

// The picture's line that the crop's line `y` shows, and likewise its column.
PORTABLE const uint8_t *crop_line(Crop crop, int side, int y) {
    bool reversed = crop.orientation == ORIENTATION_UPSIDE_DOWN;
    return crop.pixels + 3L * side * crop_source(side, y + crop.y, reversed);
}

PORTABLE int crop_column(Crop crop, int side, int x) {
    return crop_source(side, x + crop.x, crop.orientation == ORIENTATION_ROTATED);
}

void crop_write(Crop crop, int side, uint8_t *pixels);
