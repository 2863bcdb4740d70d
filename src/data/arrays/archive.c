#include "data/arrays/archive.h"

#include "data/reader.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#define CHECK_LEAKS(on) ((on) ? __lsan_enable() : __lsan_disable())
#else
#define CHECK_LEAKS(on)
#endif

static void close_zip(void *zip) {
    zip_discard(zip);
}

static void close_entry(void *entry) {
    zip_fclose(entry);
}

tops_status archive_open(Arena *arena, const char *path, zip_t **zip, tops_error *error) {
    int code;
    // libzip draws a seed from OpenSSL, which at exit drops the state of threads that still live.
    CHECK_LEAKS(false);
    *zip = zip_open(path, ZIP_RDONLY, &code);
    CHECK_LEAKS(true);
    if (!*zip) {
        zip_error_t problem;
        zip_error_init_with_code(&problem, code);
        error_set(error, "the zip is truncated or damaged: %s", zip_error_strerror(&problem));
        zip_error_fini(&problem);
        return TOPS_ERROR_DATA;
    }
    arena_defer(arena, close_zip, *zip);
    return arena_check(arena, error);
}

tops_status archive_read(Arena *arena, zip_t *zip, int64_t index, Bytes *contents,
                         tops_error *error) {
    SCOPED_ARENA(scratch);
    zip_stat_t about;
    zip_file_t *entry =
        zip_stat_index(zip, index, 0, &about) == 0 ? zip_fopen_index(zip, index, 0) : NULL;
    if (!entry)
        return FAIL(error, TOPS_ERROR_DATA, "cannot unzip it: %s", zip_strerror(zip));
    arena_defer(&scratch, close_entry, entry);
    TRY(arena_check(&scratch, error));
    TRY(check_file_size(about.size, error));
    char *data = NEW(arena, char, about.size + 1);
    TRY(arena_check(arena, error));
    // libzip compares the checksum only when a read meets the end.
    if (zip_fread(entry, data, about.size) != (int64_t)about.size ||
        zip_fread(entry, data + about.size, 1) != 0)
        return FAIL(error, TOPS_ERROR_DATA, "it is damaged in the zip: %s",
                    zip_file_strerror(entry));
    *contents = (Bytes){data, (int64_t)about.size};
    return TOPS_OK;
}
