// From stored bytes to numbers: compressors, checksums and number types.
#pragma once

#include "base/file.h"

enum { CHECKSUM_BYTES = 4 };

// Undoes one step of encoding. `limit` bounds the result, whatever the data claims.
typedef tops_status Decoder(Arena *arena, int64_t limit, Bytes *bytes, tops_error *error);

// By its name in zarr 2 or 3. NULL if unknown.
Decoder *codec_find(const char *name);

typedef struct {
    char kind; // as in NumPy: b, i, u or f
    int size;  // 1, 2, 4 or 8 bytes
} NumberType;

uint64_t load_bits(const void *bytes, int size, bool big_endian);

// Rounding the result to float gives the float nearest to the stored number.
double number_from_bits(NumberType type, uint64_t bits);
