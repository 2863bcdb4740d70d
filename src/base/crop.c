#include "base/crop.h"

#include <string.h>

void crop_write(Crop crop, int side, uint8_t *pixels) {
    for (int y = 0; y < side; y++, pixels += 3L * side) {
        const uint8_t *line = crop_line(crop, side, y);
        for (int x = 0; x < side;) {
            int column = crop_column(crop, side, x);
            bool in_order = crop.orientation != ORIENTATION_ROTATED && column == x + crop.x;
            int run = in_order ? side - MAX(x, column) : 1;
            memcpy(pixels + 3L * x, line + 3L * column, 3L * run);
            x += run;
        }
    }
}
