// Numbers as NumPy and zarr store them.
#pragma once

#include "base/common.h"

typedef struct {
    char kind; // as in NumPy: b, i, u or f
    int size;  // 1, 2, 4 or 8 bytes
} NumberType;

#define TYPE_UINT8 ((NumberType){'u', 1})
#define TYPE_FLOAT ((NumberType){'f', 4})
#define TYPE_DOUBLE ((NumberType){'f', 8})

static inline bool number_types_equal(NumberType a, NumberType b) {
    return a.kind == b.kind && a.size == b.size;
}

uint64_t load_bits(const void *bytes, int size, bool big_endian);

// Rounding the result to float gives the float nearest to the stored number.
double number_from_bits(NumberType type, uint64_t bits);

// Into an array of uint8, float or double.
void store_number(NumberType type, void *cells, int64_t index, double value);
