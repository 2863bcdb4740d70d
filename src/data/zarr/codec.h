// Undoing zarr's compressors and checksums.
#pragma once

#include "base/file.h"

enum { CHECKSUM_BYTES = 4 };

// Undoes one step of encoding. `limit` bounds the result, whatever the data claims.
typedef tops_status Decoder(Arena *arena, int64_t limit, Bytes *bytes, tops_error *error);

// By its name in zarr 2 or 3. NULL if unknown.
Decoder *codec_find(const char *name);
bool codec_is_for_pictures(Decoder *decoder); // it gives one RGB picture
