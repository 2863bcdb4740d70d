// Reading the rows of one array. A band is the blocks that cover the same rows; the latest band is
// kept, so reading in order decodes each block once.
#pragma once

#include "data/zarr/layout.h"
#include "data/zarr/store.h"

typedef struct {
    int64_t first, rows;
    double *values;  // (rows, numbers in a frame)
    bool *is_absent; // (numbers in a frame) the column has no file, and holds the fill value
} Band;

typedef struct {
    Arena *arena;
    const Store *store;
    const char *location;
    Layout layout;
    Band band;
    bool has_met_absence;
} Array;

// Points `values` to one row, until the next call.
tops_status array_row(Array *array, int64_t row, const double **values, tops_error *error);

// Writers leave out a block that holds only the fill value, so an absent file may be right or may
// be lost. Reads the whole array, fails if a file is clearly lost, and counts the absent numbers.
tops_status array_judge_absences(Array *array, int64_t *absent_count, tops_error *error);
