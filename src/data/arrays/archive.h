// Reading zip files.
#pragma once

#include "base/file.h"

#include <zip.h>

// The archive stays open as long as the arena lives.
tops_status archive_open(Arena *arena, const char *path, zip_t **zip, tops_error *error);

// The checksum is checked. The contents are followed by a NUL.
tops_status archive_read(Arena *arena, zip_t *zip, int64_t index, Bytes *contents,
                         tops_error *error);
