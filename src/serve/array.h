// The arrays inside a message: NumPy's as either protocol packs them, compressed pictures, lists
// and single numbers.
#pragma once

#include "serve/value.h"

#include <tops/tops.h>

typedef struct {
    const uint8_t *data; // not aligned
    char kind;           // NumPy's: f, i, u or b
    int item_size;
    bool is_big_endian;
    int rank;
    int64_t shape[TOPS_MAX_RANK], count;
    int64_t row_bytes; // of a decoded picture, whose rows may have gaps; otherwise 0
} Array;

tops_status array_read(Arena *arena, const Value *value, Array *array, tops_error *error);

double array_number(const Array *array, int64_t index);
