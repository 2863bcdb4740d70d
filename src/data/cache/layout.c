#include "data/cache/layout.h"

#include <inttypes.h>
#include <xxhash.h>

// Frames and shapes are a file's claim. Within this, no offset overflows.
static const double MOST_BYTES = 0x1p52;

tops_status cache_lay_out(Arena *arena, Cache *cache, tops_error *error) {
    const Dataset *dataset = cache->dataset;
    int64_t *starts = NEW(arena, int64_t, dataset->episode_count + 1);
    cache->starts = starts;
    cache->stored = NEW(arena, Stored, dataset->field_count);
    TRY(arena_check(arena, error));
    for (int64_t i = 0; i < dataset->episode_count; i++)
        starts[i + 1] = starts[i] + dataset->episodes[i].frames;
    int64_t frames = starts[dataset->episode_count];
    for (int i = 0; i < dataset->field_count; i++)
        if ((double)frames * cache_frame_bytes(cache, i) > MOST_BYTES)
            return FAIL(error, TOPS_ERROR_DATA, "%" PRId64 " frames of key '%s' fit on no disk",
                        frames, dataset->fields[i].key);
    return TOPS_OK;
}

const char *cache_file_name(Arena *arena, const Cache *cache, int field) {
    return arena_format(arena, "%s/%016" PRIx64 "-%d.bin", cache->folder, cache->stamp, field);
}

int64_t cache_frame_bytes(const Cache *cache, int field) {
    const Field *about = &cache->dataset->fields[field];
    return about->role == FIELD_CAMERA ? 3L * cache->side * cache->side
                                       : shape_count(about->shape) * (int64_t)sizeof(float);
}

int64_t cache_frames_offset(const Cache *cache, int field, int64_t episode) {
    return cache->starts[episode] * cache_frame_bytes(cache, field);
}

int64_t cache_hash_offset(const Cache *cache, int field, int64_t episode) {
    return cache_frames_offset(cache, field, cache->dataset->episode_count) +
           episode * (int64_t)sizeof(uint64_t);
}

int64_t cache_file_bytes(const Cache *cache, int field) {
    return cache_hash_offset(cache, field, cache->dataset->episode_count);
}

uint64_t cache_hash_frame(uint64_t hash, const void *frame, int64_t bytes) {
    return XXH3_64bits_withSeed(frame, bytes, hash);
}
