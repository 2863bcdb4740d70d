// The files of a zarr dataset, in a folder or in a zip. Names are relative to its root.
#pragma once

#include "data/reader.h"

typedef struct {
    const char *folder; // NULL for a zip
    struct zip *zip;
    json_t *entries; // name to index in the zip
} Store;

tops_status store_open(Arena *arena, const char *path, Store *store, tops_error *error);

// A file that is absent gives NULL data.
tops_status store_read(Arena *arena, const Store *store, const char *name, Bytes *contents,
                       tops_error *error);

// The folders directly inside `parent`, each as "parent/name". Hidden ones are left out.
tops_status store_list(Arena *arena, const Store *store, const char *parent, Names *folders,
                       tops_error *error);
