// How one array is stored, from the metadata of zarr 2 or zarr 3.
#pragma once

#include "data/arrays/numbers.h"
#include "data/reader.h"
#include "data/zarr/codec.h"

enum { MAX_DECODERS = 4, SHARD_ENTRY_BYTES = 16 };

// The encoding of a block of the array: a chunk, or a shard that holds smaller blocks.
typedef struct Encoding {
    int64_t sizes[MAX_ARRAY_RANK];
    int decoder_count;
    Decoder *decoders[MAX_DECODERS]; // in the order of encoding
    int64_t limit;                   // bytes that any step of decoding may give
    bool big_endian;                 // of a chunk's numbers, or of a shard's index

    int axes[MAX_ARRAY_RANK]; // of a chunk: slowest first

    const struct Encoding *inner; // NULL for a chunk
    int64_t inner_count;
    bool index_is_first, index_has_checksum;
} Encoding;

typedef struct {
    int rank;
    int64_t sizes[MAX_ARRAY_RANK];
    Shape frame;
    NumberType type;
    double fill;
    const char *name_prefix; // of block files: "c" and a separator, or nothing
    char separator;
    Encoding block;
} Layout;

// Reads `rank`, `sizes`, `frame` and `type`. Fails unless there are numbers for each frame.
tops_status layout_parse_contents(json_t *metadata, Layout *layout, tops_error *error);

// Reads the rest.
tops_status layout_parse_storage(Arena *arena, json_t *metadata, Layout *layout, tops_error *error);
