// Keeping the cache of a source up to date, whatever other processes are doing with it.
#include "data/cache/layout.h"

#include "data/keys.h"
#include "data/reader.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

// Depth maps and the like would outweigh the pictures, so they too are stored only when chosen.
enum { MOST_NUMBERS_UNASKED = 4096 };

static tops_status open_folder(Arena *arena, const char *folder, const Dataset **cached,
                               tops_error *error) {
    Dataset blank = {.path = arena_format(arena, "%s", folder), .format = "cache"};
    Dataset *dataset = arena_copy(arena, &blank, 1, sizeof blank);
    TRY(arena_check(arena, error));
    *cached = dataset;
    return cache_map(arena, dataset, error);
}

// NULL if it is absent, damaged or stale.
static const Cache *open_fresh(Arena *arena, const char *folder, uint64_t stamp, int side) {
    const Dataset *cached;
    if (open_folder(arena, folder, &cached, NULL) != TOPS_OK)
        return NULL;
    const Cache *cache = cached->reader;
    return cache->stamp == stamp && cache->side == side ? cache : NULL;
}

// Marks the fields that these options need of the cache, and that it lacks.
static tops_status find_lacking(Arena *arena, const Cache *cache, const DataOptions *options,
                                bool **lacking, int *count, tops_error *error) {
    const Dataset *dataset = cache->dataset;
    KeyChoice keys;
    TRY(keys_choose(arena, dataset, options, &keys, error));
    *lacking = NEW(arena, bool, dataset->field_count);
    TRY(arena_check(arena, error));
    *count = 0;
    for (int i = 0; i < dataset->field_count; i++) {
        const Field *field = &dataset->fields[i];
        bool is_cheap = field->role != FIELD_CAMERA && !field->problem &&
                        shape_count(field->shape) <= MOST_NUMBERS_UNASKED;
        (*lacking)[i] = !cache->stored[i].failures && (is_cheap || keys_include(&keys, field));
        *count += (*lacking)[i];
    }
    return TOPS_OK;
}

const Dataset *cache_find(Arena *arena, const char *source, const DataOptions *options) {
    SCOPED_ARENA(scratch);
    const char *folder;
    uint64_t stamp;
    if (!file_exists(source) || cache_folder(&scratch, source, options, &folder, NULL) != TOPS_OK ||
        !file_exists(folder) || source_stamp(source, &stamp, NULL) != TOPS_OK)
        return NULL;
    const Cache *cache = open_fresh(arena, folder, stamp, options->image_side);
    bool *lacking;
    int count;
    if (!cache || find_lacking(&scratch, cache, options, &lacking, &count, NULL) != TOPS_OK)
        return NULL;
    return count == 0 ? cache->dataset : NULL;
}

static void close_lock(void *file) {
    fclose(file);
}

// Held until the arena is freed or the process ends. Another maker may take minutes, so the wait
// shows as progress and can be interrupted.
static tops_status lock_folder(Arena *arena, const Cache *cache, const DataOptions *options,
                               tops_error *error) {
    const char *path = arena_format(arena, "%s/lock", cache->folder);
    TRY(arena_check(arena, error));
    FILE *file = fopen(path, "ae");
    if (!file)
        return file_fail(error, "write", path);
    if (!arena_defer(arena, close_lock, file))
        return arena_check(arena, error);
    while (flock(fileno(file), LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK)
            return file_fail(error, "lock", path);
        TRY(cache_report(cache, options, 0, error));
        usleep(50000);
    }
    return TOPS_OK;
}

// The folder is private, since the source may be.
static tops_status claim_folder(Arena *arena, const Cache *cache, const DataOptions *options,
                                tops_error *error) {
    TRY(file_make_folders(cache->folder, error));
    chmod(cache->folder, S_IRWXU);
    return lock_folder(arena, cache, options, error);
}

// A process that has one of them mapped keeps it.
static tops_status remove_files(const char *folder, const char *pattern, tops_error *error) {
    SCOPED_ARENA(scratch);
    Names names;
    TRY(list_folder(&scratch, folder, &names, error));
    for (int64_t i = 0; i < names.count; i++) {
        const char *path = arena_format(&scratch, "%s/%s", folder, names.items[i]);
        TRY(arena_check(&scratch, error));
        if (fnmatch(pattern, names.items[i], 0) == 0 && unlink(path) != 0)
            return file_fail(error, "remove", path);
    }
    return TOPS_OK;
}

// Takes over what the folder holds of the source as it is now, and removes the rest.
static tops_status keep_fresh(Arena *arena, Cache *cache, tops_error *error) {
    SCOPED_ARENA(scratch);
    TRY(remove_files(cache->folder, "*.partial", error));
    const Cache *old = open_fresh(&scratch, cache->folder, cache->stamp, cache->side);
    if (!old || old->dataset->field_count != cache->dataset->field_count) {
        TRY(remove_files(cache->folder, CACHE_MANIFEST, error));
        return remove_files(cache->folder, "*.bin", error);
    }
    for (int i = 0; i < cache->dataset->field_count; i++)
        if (old->stored[i].failures)
            cache->stored[i].failures = arena_json(arena, json_incref(old->stored[i].failures));
    arena->failed |= !warnings_merge(cache->dataset->warnings, old->dataset->warnings);
    return arena_check(arena, error);
}

static tops_status check_space(const Cache *cache, const bool *wanted, tops_error *error) {
    struct statvfs disk;
    if (statvfs(cache->folder, &disk) != 0)
        return file_fail(error, "measure", cache->folder);
    double needed = 0, available = (double)disk.f_bavail * disk.f_frsize;
    for (int i = 0; i < cache->dataset->field_count; i++)
        needed += wanted[i] ? cache_file_bytes(cache, i) : 0;
    if (needed > available)
        return FAIL(error, TOPS_ERROR_IO,
                    "its cache needs %.3g GB and %s has %.3g GB free: make room, or choose another "
                    "disk with --cache",
                    needed / 1e9, cache->folder, available / 1e9);
    return TOPS_OK;
}

static tops_status update(Arena *arena, Cache *cache, const DataOptions *options, Range episodes,
                          tops_error *error) {
    TRY(cache_lay_out(arena, cache, error));
    TRY(error_context(claim_folder(arena, cache, options, error), error,
                      "its cache (--cache chooses the place)"));
    TRY(keep_fresh(arena, cache, error));
    bool *lacking;
    int count;
    TRY(find_lacking(arena, cache, options, &lacking, &count, error));
    if (count == 0) // another process has just made it
        return TOPS_OK;
    TRY(check_space(cache, lacking, error));
    TRY(cache_decode(arena, cache, lacking, episodes, options, error));
    return manifest_write(cache, error);
}

tops_status cache_make(Arena *arena, const char *source, const DataOptions *options, Range episodes,
                       const Dataset **cached, tops_error *error) {
    SCOPED_ARENA(while_locked);
    Cache cache = {.side = options->image_side};
    TRY(error_context(cache_folder(&while_locked, source, options, &cache.folder, error), error,
                      "%s", source));
    TRY(source_stamp(source, &cache.stamp, error)); // first, so that any later change shows
    TRY(dataset_open(&while_locked, source, &cache.dataset, error));
    TRY(error_context(update(&while_locked, &cache, options, episodes, error), error, "%s",
                      source));
    return open_folder(arena, cache.folder, cached, error);
}
