// Which folder holds the cache of a source, and whether that source has changed.
#include "data/cache/layout.h"

#include "base/file.h"

#include <ctype.h>
#include <errno.h>
#include <fts.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static tops_status choose_root(Arena *arena, const char *given, const char **root,
                               tops_error *error) {
    if (given || variable("TOPS_CACHE"))
        *root = given ? given : variable("TOPS_CACHE");
    else if (variable("XDG_CACHE_HOME"))
        *root = arena_format(arena, "%s/tops", variable("XDG_CACHE_HOME"));
    else if (variable("HOME"))
        *root = arena_format(arena, "%s/.cache/tops", variable("HOME"));
    else
        return FAIL(error, TOPS_ERROR_IO, "there is no home folder for the cache: pass --cache");
    return arena_check(arena, error);
}

// The real path of `path`, or of the nearest folder above it that exists.
static const char *nearest_real_path(Arena *arena, const char *path) {
    char *rest = arena_format(arena, "%s%s", *path == '/' ? "/" : "./", path), *real = NULL;
    for (char *slash; rest && !(real = realpath(rest, NULL)) && (slash = strrchr(rest, '/'));)
        *slash = '\0';
    return real ? arena_defer(arena, free, real) : NULL;
}

static bool lies_within(const char *path, const char *folder) {
    size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 && (path[length] == '/' || !path[length]);
}

tops_status cache_folder(Arena *arena, const char *source, const DataOptions *options,
                         const char **folder, tops_error *error) {
    const char *root;
    TRY(choose_root(arena, options->cache, &root, error));
    const char *real = nearest_real_path(arena, source),
               *real_root = nearest_real_path(arena, root);
    if (!real || !real_root)
        return file_fail(error, "find", real ? root : source);
    if (lies_within(real_root, real))
        return FAIL(error, TOPS_ERROR_ARGUMENT,
                    "the cache folder %s lies inside the dataset: choose another with --cache",
                    root);
    char *name = arena_format(arena, "%.64s", basename(real));
    TRY(arena_check(arena, error));
    for (char *c = name; *c; c++)
        if (!isalnum((unsigned char)*c) && *c != '-')
            *c = '_';
    *folder = arena_format(arena, "%s/%s-%016" PRIx64 "-%d", root, name,
                           XXH3_64bits(real, strlen(real)), options->image_side);
    return arena_check(arena, error);
}

// Version control, download tools and `tops train . --out run` all write beside the data.
static bool holds_no_data(const FTSENT *folder) {
    SCOPED_ARENA(scratch);
    const char *metrics = arena_format(&scratch, "%s/metrics.jsonl", folder->fts_path);
    return folder->fts_level > 0 &&
           (folder->fts_name[0] == '.' || (metrics && file_exists(metrics)));
}

// The time of the last change of status gives away a rewrite that kept the size and the date.
static uint64_t file_stamp(const char *name, const struct stat *about) {
    int64_t facts[] = {about->st_size, about->st_mtim.tv_sec, about->st_mtim.tv_nsec,
                       about->st_ctim.tv_sec, about->st_ctim.tv_nsec};
    return XXH3_64bits_withSeed(facts, sizeof facts, XXH3_64bits(name, strlen(name)));
}

static void close_walk(FTS **walk) {
    if (*walk)
        fts_close(*walk);
}

tops_status source_stamp(const char *source, uint64_t *stamp, tops_error *error) {
    SCOPED_ARENA(scratch);
    char *roots[] = {(char *)nearest_real_path(&scratch, source), NULL};
    __attribute__((cleanup(close_walk))) FTS *walk =
        roots[0] ? fts_open(roots, FTS_LOGICAL, NULL) : NULL;
    if (!walk)
        return file_fail(error, "list", source);
    *stamp = XXH3_64bits(TOPS_VERSION, sizeof TOPS_VERSION); // another version may read otherwise
    for (FTSENT *entry; (entry = fts_read(walk));)
        if (entry->fts_info == FTS_D && holds_no_data(entry))
            fts_set(walk, entry, FTS_SKIP);
        else if (entry->fts_info == FTS_F) // a sum, since folders are listed in any order
            *stamp += file_stamp(entry->fts_path, entry->fts_statp);
    return errno ? file_fail(error, "list", source) : TOPS_OK;
}
