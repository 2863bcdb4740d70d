// Reading the rows of one array. A band is the blocks that cover the same rows; the latest band is
// kept, so reading in order decodes each block once.
#pragma once

#include "data/zarr/layout.h"
#include "data/zarr/store.h"

typedef struct {
    int64_t first, rows;
    char *cells;     // (rows, numbers in a frame)
    bool *is_absent; // (numbers in a frame) the column has no file, and holds the fill value
} Band;

typedef struct {
    Arena *arena;
    const Store *store;
    const char *location;
    Layout layout;
    NumberType cell; // what numbers become: float, double or, if they are stored so, uint8
    Band band;
    bool has_met_absence;
} Array;

// Points `cells` to one row, until the next call.
tops_status array_row(Array *array, int64_t row, const void **cells, tops_error *error);

// The name of a file that the latest row lacked, or NULL.
const char *array_absent_block(Arena *arena, const Array *array);

// Writers leave out a block that holds only the fill value, so an absent file may be right or may
// be lost. Reads a whole array of float cells, fails if a file is clearly lost, and counts the
// absent numbers.
tops_status array_judge_absences(Array *array, int64_t *absent_count, tops_error *error);
