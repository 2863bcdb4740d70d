// Reading a cache through the episode interface.
#include "data/cache/layout.h"

#include "data/reader.h"

#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static tops_status map_field(Arena *arena, Cache *cache, int field, tops_error *error) {
    const char *path = cache_file_name(arena, cache, field);
    Bytes file;
    TRY(arena_check(arena, error));
    TRY(file_map(arena, path, &file, error));
    if (file.size != cache_file_bytes(cache, field))
        return FAIL(error, TOPS_ERROR_DATA, "%s has %" PRId64 " bytes and should have %" PRId64,
                    path, file.size, cache_file_bytes(cache, field));
    // Training takes frames at random. Where the cache exceeds memory, reading around each one
    // would only push others out.
    if (cache->dataset->fields[field].role == FIELD_CAMERA)
        madvise((void *)file.data, file.size, MADV_RANDOM);
    cache->stored[field].data = file.data;
    return TOPS_OK;
}

int cache_side(const Dataset *cached) {
    return ((const Cache *)cached->reader)->side;
}

tops_status cache_episode(const Dataset *cached, const Field *field, int64_t episode,
                          CachedEpisode *found, tops_error *error) {
    const Cache *cache = cached->reader;
    int index = (int)(field - cached->fields);
    const Stored *stored = &cache->stored[index];
    tops_status status = failure_recall(stored->failures, episode, error);
    if (status != TOPS_OK) {
        error_append(error, " (found when the cache %s was made)", cached->path);
        return status;
    }
    found->data = stored->data + cache_frames_offset(cache, index, episode);
    memcpy(&found->hash, stored->data + cache_hash_offset(cache, index, episode),
           sizeof found->hash);
    return TOPS_OK;
}

void cache_prefetch(const uint8_t *data, int64_t bytes) {
    int64_t into_page = (int64_t)((uintptr_t)data % getpagesize());
    madvise((void *)(data - into_page), into_page + bytes, MADV_WILLNEED);
}

// All the frames of an episode, once they have matched their hash.
static tops_status read_checked(const Dataset *cached, const Field *field, int64_t episode,
                                Bytes *frames, tops_error *error) {
    CachedEpisode found;
    TRY(cache_episode(cached, field, episode, &found, error));
    int64_t frame_bytes = cache_frame_bytes(cached->reader, (int)(field - cached->fields));
    *frames = (Bytes){found.data, cached->episodes[episode].frames * frame_bytes};
    cache_prefetch(found.data, frames->size);
    uint64_t hash = 0;
    for (int64_t at = 0; at < frames->size; at += frame_bytes)
        hash = cache_hash_frame(hash, found.data + at, frame_bytes);
    if (hash != found.hash)
        return FAIL(error, TOPS_ERROR_DATA,
                    "the cache %s is damaged: delete it, then make or copy it again", cached->path);
    return TOPS_OK;
}

static tops_status read_numbers(const Dataset *cached, const Field *field, int64_t episode,
                                float *values, tops_error *error) {
    Bytes frames;
    TRY(read_checked(cached, field, episode, &frames, error));
    memcpy(values, frames.data, frames.size);
    return TOPS_OK;
}

static tops_status read_frames(const Dataset *cached, const Field *camera, int64_t episode,
                               FrameSink *sink, void *context, tops_error *error) {
    Bytes frames;
    TRY(read_checked(cached, camera, episode, &frames, error));
    int side = cache_side(cached);
    const uint8_t *pixels = frames.data;
    for (int64_t i = 0; i < cached->episodes[episode].frames; i++, pixels += 3L * side * side)
        TRY(sink(context, i, image_dense(pixels, side, side), error));
    return TOPS_OK;
}

tops_status cache_map(Arena *arena, Dataset *dataset, tops_error *error) {
    Cache *cache = NEW(arena, Cache, 1);
    TRY(arena_check(arena, error));
    cache->folder = dataset->path;
    TRY(manifest_read(arena, cache, dataset, error));
    for (int i = 0; i < dataset->field_count; i++)
        if (cache->stored[i].failures)
            TRY(map_field(arena, cache, i, error));
    dataset->read = read_numbers;
    dataset->read_frames = read_frames;
    dataset->reader = cache;
    return TOPS_OK;
}

bool cache_recognise(const char *path) {
    SCOPED_ARENA(scratch);
    const char *manifest = arena_format(&scratch, "%s/" CACHE_MANIFEST, path);
    return manifest && file_exists(manifest);
}

tops_status cache_open(Arena *arena, Dataset *dataset, tops_error *error) {
    tops_status status = cache_map(arena, dataset, error);
    if (status != TOPS_OK) {
        error_append(error, ". Copy the cache again, or train from its source");
        return status;
    }
    const Cache *cache = dataset->reader;
    Field *fields = arena_copy(arena, dataset->fields, dataset->field_count, sizeof(Field));
    TRY(arena_check(arena, error));
    for (int i = 0; i < dataset->field_count; i++) {
        if (fields[i].problem || cache->stored[i].data)
            continue;
        fields[i].problem = "it was not chosen when this cache was made from its source";
        if (fields[i].role == FIELD_CAMERA)
            TRY(dataset_warn(dataset, error, "camera '%s' cannot be used: %s", fields[i].key,
                             fields[i].problem));
    }
    dataset->fields = fields;
    return TOPS_OK;
}
