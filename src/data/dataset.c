// Recognising a dataset's format, and handing it to the module that reads it.
#include "data/dataset.h"

#include "data/cache.h"
#include "data/reader.h"

#include "base/module.h"

#include <string.h>

typedef struct {
    const char *name;
    const char *module;
    const char *needs;
} Format;

static const Format cache = {"cache", NULL, NULL}; // the core reads it
static const Format zarr = {"zarr", "libtops-zarr.so", "blosc, zstd, zlib and libzip (TOPS_ZARR)"};
static const Format hdf5 = {"hdf5", "libtops-hdf5.so", "hdf5 (TOPS_HDF5)"};
static const Format lerobot = {"lerobot", "libtops-lerobot.so",
                               "libparquet and ffmpeg (TOPS_LEROBOT)"};
static const Format calvin = {"calvin", "libtops-calvin.so", "libzip (TOPS_CALVIN)"};

// A folder that holds one of these paths has that format.
static const struct {
    const char *path;
    const Format *format;
} markers[] = {
    {CACHE_MANIFEST, &cache},
    {"meta/info.json", &lerobot},
    {"meta/episode_ends", &zarr},
    {"zarr.json", &zarr},
    {".zgroup", &zarr},
    {".zarray", &zarr},
    {"lang_annotations", &calvin},
    {"ep_start_end_ids.npy", &calvin},
    {"training/lang_annotations", &calvin},
    {"training/ep_start_end_ids.npy", &calvin},
};

static tops_status fail_unknown(tops_error *error) {
    return FAIL(error, TOPS_ERROR_DATA,
                "it is not a dataset that tops knows: a LeRobot folder (with meta/info.json), an "
                "HDF5 file or a folder of them, a zarr folder or zip, a CALVIN folder (with "
                "lang_annotations), or a cache that tops made");
}

static tops_status recognise_folder(const char *path, const Format **format, tops_error *error) {
    SCOPED_ARENA(scratch);
    for (int i = 0; i < LENGTH(markers); i++) {
        const char *marker = arena_format(&scratch, "%s/%s", path, markers[i].path);
        TRY(arena_check(&scratch, error));
        *format = markers[i].format;
        if (file_exists(marker))
            return TOPS_OK;
    }
    Names files;
    TRY(list_hdf5_files(&scratch, path, &files, error));
    *format = &hdf5;
    return files.count > 0 ? TOPS_OK : fail_unknown(error);
}

static tops_status recognise(const char *path, const Format **format, tops_error *error) {
    if (file_is_folder(path))
        return recognise_folder(path, format, error);
    FileKind kind;
    TRY(recognise_file(path, &kind, error));
    *format = kind == FILE_ZIP ? &zarr : &hdf5;
    return kind == FILE_UNKNOWN ? fail_unknown(error) : TOPS_OK;
}

static tops_status open_in_module(Arena *arena, const Format *format, Dataset *dataset,
                                  tops_error *error) {
    void *open_dataset;
    Module module = {format->module, arena_format(arena, "reading %s", format->name),
                     format->needs};
    TRY(arena_check(arena, error));
    TRY(module_symbol(module, "tops_reader_open", &open_dataset, error));
    return ((ReaderOpen *)open_dataset)(arena, dataset, error);
}

static tops_status open_any_format(Arena *arena, Dataset *dataset, tops_error *error) {
    const Format *format;
    TRY(recognise(dataset->path, &format, error));
    dataset->format = format->name;
    TRY(format == &cache ? cache_open(arena, dataset, error)
                         : open_in_module(arena, format, dataset, error));
    return dataset->episode_count > 0 ? TOPS_OK
                                      : FAIL(error, TOPS_ERROR_DATA, "it has no episodes");
}

tops_status dataset_open(Arena *arena, const char *path, const Dataset **dataset,
                         tops_error *error) {
    Dataset blank = {.path = arena_format(arena, "%s", path),
                     .warnings = arena_json(arena, json_array())};
    Dataset *opened = NEW(arena, Dataset, 1);
    TRY(arena_check(arena, error));
    *opened = blank;
    *dataset = opened;
    return error_context(open_any_format(arena, opened, error), error, "%s", path);
}

tops_status check_same_order(const char *const *a, const char *const *b, int count,
                             tops_error *error) {
    for (int i = 0; i < count; i++) {
        if (strcmp(a[i], b[i]) == 0)
            continue;
        for (int j = 0; j < count; j++)
            if (strcmp(a[i], b[j]) == 0 && strcmp(a[j], b[j]) != 0)
                return FAIL(error, TOPS_ERROR_DATA,
                            "'%s' is number %d in one and number %d in the other", a[i], i, j);
    }
    return TOPS_OK;
}
