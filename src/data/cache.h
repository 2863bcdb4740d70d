// A dataset decoded once, at the training resolution, into a folder of files that are mapped.
//
// That folder is a dataset too. Its cameras keep the shapes that they were recorded at, but their
// frames are squares.
#pragma once

#include "data/demos.h"
#include "data/spec.h"

#define CACHE_MANIFEST "tops-cache.json"

bool cache_recognise(const char *path);

// Opens the cache at `dataset->path`, as a ReaderOpen does. It keeps no file open.
tops_status cache_open(Arena *arena, Dataset *dataset, tops_error *error);

// The cache of `source`, if it is up to date and holds the keys that the options choose; or NULL.
// The source's files are listed, not read.
const Dataset *cache_find(Arena *arena, const char *source, const DataOptions *options);

// Makes or extends that cache. A failure outside `episodes` is kept for whoever asks for that one.
tops_status cache_make(Arena *arena, const char *source, const DataOptions *options, Range episodes,
                       const Dataset **cached, tops_error *error);

// The rest are for a dataset that came from one of those three.

int cache_side(const Dataset *cached);

typedef struct {
    const uint8_t *data; // mapped for as long as the dataset lives
    uint64_t hash;
} CachedEpisode;

tops_status cache_episode(const Dataset *cached, const Field *field, int64_t episode,
                          CachedEpisode *found, tops_error *error);

// Starts reading these mapped bytes from the disk, unless they are in memory, and does not wait.
void cache_prefetch(const uint8_t *data, int64_t bytes);
