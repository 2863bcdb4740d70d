#include "data/zarr/store.h"

#include "data/arrays/archive.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

// The dataset's root is what comes before meta/episode_ends: nothing, or the folder that was
// zipped.
static tops_status find_root(Arena *arena, zip_t *zip, const char **root, tops_error *error) {
    *root = NULL;
    for (int64_t i = 0; i < zip_get_num_entries(zip, 0); i++) {
        const char *name = zip_get_name(zip, i, 0);
        const char *marker = name ? strstr(name, "meta/episode_ends/") : NULL;
        if (!marker || (marker > name && marker[-1] != '/') || strstr(name, "__MACOSX/"))
            continue;
        size_t length = marker - name;
        if (!*root)
            *root = arena_format(arena, "%.*s", (int)length, name);
        else if (strlen(*root) != length || strncmp(*root, name, length) != 0)
            return FAIL(error, TOPS_ERROR_DATA, "the zip holds several datasets: unpack it");
    }
    if (!*root)
        *root = "";
    return arena_check(arena, error);
}

// A writer that changes a file in a zip appends it again, so the last of a name is the true one.
static tops_status index_entries(Arena *arena, Store *store, tops_error *error) {
    const char *root;
    store->entries = arena_json(arena, json_object());
    TRY(find_root(arena, store->zip, &root, error));
    for (int64_t i = 0; i < zip_get_num_entries(store->zip, 0); i++) {
        const char *name = zip_get_name(store->zip, i, 0);
        if (name && strncmp(name, root, strlen(root)) == 0)
            arena->failed |=
                json_object_set_new_nocheck(store->entries, name + strlen(root), json_integer(i));
    }
    return arena_check(arena, error);
}

tops_status store_open(Arena *arena, const char *path, Store *store, tops_error *error) {
    if (file_is_folder(path)) {
        *store = (Store){.folder = path};
        return TOPS_OK;
    }
    *store = (Store){0};
    TRY(archive_open(arena, path, &store->zip, error));
    return index_entries(arena, store, error);
}

static tops_status read_from_folder(Arena *arena, const Store *store, const char *name,
                                    Bytes *contents, tops_error *error) {
    const char *path = arena_format(arena, "%s/%s", store->folder, name);
    TRY(arena_check(arena, error));
    struct stat about;
    // A link that leads nowhere is a file that was never downloaded, not an absent one.
    if (lstat(path, &about) != 0 && errno == ENOENT)
        return TOPS_OK;
    return read_bounded_file(arena, path, contents, error);
}

static tops_status read_from_zip(Arena *arena, const Store *store, const char *name,
                                 Bytes *contents, tops_error *error) {
    const json_t *index = json_object_get(store->entries, name);
    return index ? archive_read(arena, store->zip, json_integer_value(index), contents, error)
                 : TOPS_OK;
}

tops_status store_read(Arena *arena, const Store *store, const char *name, Bytes *contents,
                       tops_error *error) {
    *contents = (Bytes){0};
    TRY(store->zip ? read_from_zip(arena, store, name, contents, error)
                   : read_from_folder(arena, store, name, contents, error));
    return refuse_lfs_pointer(*contents, error);
}

static tops_status list_in_folder(Arena *arena, const Store *store, const char *parent,
                                  Names *folders, tops_error *error) {
    const char *path = arena_format(arena, "%s/%s", store->folder, parent);
    TRY(arena_check(arena, error));
    Names all = {0};
    if (file_is_folder(path))
        TRY(list_folder(arena, path, &all, error));
    *folders = (Names){0, all.items};
    for (int64_t i = 0; i < all.count; i++) {
        const char *child = arena_format(arena, "%s/%s", path, all.items[i]);
        TRY(arena_check(arena, error));
        if (file_is_folder(child))
            folders->items[folders->count++] = child + strlen(store->folder) + 1;
    }
    return TOPS_OK;
}

static tops_status list_in_zip(Arena *arena, const Store *store, const char *parent, Names *folders,
                               tops_error *error) {
    json_t *found = arena_json(arena, json_object()), *index;
    size_t length = strlen(parent);
    const char *name;
    json_object_foreach (store->entries, name, index) {
        if (strncmp(name, parent, length) != 0 || name[length] != '/' || name[length + 1] == '.')
            continue;
        const char *end = strchr(name + length + 1, '/');
        if (end)
            arena->failed |= json_object_setn_new_nocheck(found, name, end - name, json_null());
    }
    return list_keys(arena, found, folders, error);
}

tops_status store_list(Arena *arena, const Store *store, const char *parent, Names *folders,
                       tops_error *error) {
    return store->zip ? list_in_zip(arena, store, parent, folders, error)
                      : list_in_folder(arena, store, parent, folders, error);
}
