// What the parts of the cache share: its files, and the manifest that describes them.
//
// Each stored field has a file, STAMP-INDEX.bin: the frames of all episodes, as float32 or as RGB
// bytes, then a 64-bit hash for each episode. A file gets that name only when it is complete, and
// is never written again, so readers need no lock.
#pragma once

#include "data/cache.h"

typedef struct {
    json_t *failures;    // episode number to what reading it said; NULL if the field is not stored
    const uint8_t *data; // its file, once mapped
} Stored;

typedef struct {
    const char *folder;
    uint64_t stamp; // of the source's files
    int side;
    const Dataset *dataset; // the fields and episodes
    const int64_t *starts;  // (episodes + 1) the first frame of each, then their total
    Stored *stored;         // (fields)
} Cache;

// Fills in `starts`, and `stored` with nothing.
tops_status cache_lay_out(Arena *arena, Cache *cache, tops_error *error);

const char *cache_file_name(Arena *arena, const Cache *cache, int field);
int64_t cache_frame_bytes(const Cache *cache, int field);
int64_t cache_frames_offset(const Cache *cache, int field, int64_t episode);
int64_t cache_hash_offset(const Cache *cache, int field, int64_t episode);
int64_t cache_file_bytes(const Cache *cache, int field);

// An episode's hash starts at 0 and takes in one frame after another.
uint64_t cache_hash_frame(uint64_t hash, const void *frame, int64_t bytes);

tops_status manifest_write(const Cache *cache, tops_error *error);

// Fills in `dataset`, and all of `cache` but its folder and its mappings.
tops_status manifest_read(Arena *arena, Cache *cache, Dataset *dataset, tops_error *error);

// Returns whether memory sufficed.
bool failure_note(json_t *failures, int64_t episode, tops_status status, const char *message);
tops_status failure_recall(const json_t *failures, int64_t episode, tops_error *error);

// As cache_open, but a field that is not stored has no `problem`. The dataset's reader is a Cache.
tops_status cache_map(Arena *arena, Dataset *dataset, tops_error *error);

// Reads these fields of the source, which is `cache->dataset`, into their files.
tops_status cache_decode(Arena *arena, Cache *cache, const bool *wanted, Range episodes,
                         const DataOptions *options, tops_error *error);

// Passes progress on, and fails if the answer is to stop.
tops_status cache_report(const Cache *cache, const DataOptions *options, int64_t frames_done,
                         tops_error *error);

// Appends those of `more` that are new. Returns whether memory sufficed.
bool warnings_merge(json_t *warnings, const json_t *more);

// Where the cache of a source belongs. Nothing is made.
tops_status cache_folder(Arena *arena, const char *source, const DataOptions *options,
                         const char **folder, tops_error *error);

// Changes whenever a file of the source does.
tops_status source_stamp(const char *source, uint64_t *stamp, tops_error *error);
