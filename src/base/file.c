#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

bool file_exists(const char *path) {
    return access(path, F_OK) == 0;
}

bool file_is_folder(const char *path) {
    struct stat about;
    return stat(path, &about) == 0 && S_ISDIR(about.st_mode);
}

tops_status file_fail(tops_error *error, const char *action, const char *path) {
    return FAIL(error, TOPS_ERROR_IO, "cannot %s %s: %m", action, path);
}

static void close_file(FILE **file) {
    if (*file)
        fclose(*file);
}

#define SCOPED_FILE __attribute__((cleanup(close_file))) FILE *

static tops_status open_to_read(const char *path, FILE **file, int64_t *size, tops_error *error) {
    struct stat about;
    if (stat(path, &about) == 0 && !S_ISREG(about.st_mode)) // opening a pipe would wait
        return FAIL(error, TOPS_ERROR_IO, "%s is not a file", path);
    *file = fopen(path, "rbe");
    if (!*file || fstat(fileno(*file), &about) != 0)
        return file_fail(error, "open", path);
    *size = about.st_size;
    return TOPS_OK;
}

tops_status file_read(Arena *arena, const char *path, Bytes *contents, tops_error *error) {
    SCOPED_FILE file = NULL;
    int64_t size = 0;
    TRY(open_to_read(path, &file, &size, error));
    char *data = NEW(arena, char, size + 1);
    TRY(arena_check(arena, error));
    *contents = (Bytes){data, (int64_t)fread(data, 1, size, file)};
    return ferror(file) ? file_fail(error, "read", path) : TOPS_OK;
}

static void unmap(void *handle) {
    const Bytes *mapping = handle;
    munmap((void *)mapping->data, mapping->size);
}

tops_status file_map(Arena *arena, const char *path, Bytes *contents, tops_error *error) {
    SCOPED_FILE file = NULL;
    *contents = (Bytes){"", 0};
    TRY(open_to_read(path, &file, &contents->size, error));
    Bytes *mapping = NEW(arena, Bytes, 1);
    TRY(arena_check(arena, error));
    if (contents->size == 0)
        return TOPS_OK;
    contents->data = mmap(NULL, contents->size, PROT_READ, MAP_PRIVATE, fileno(file), 0);
    if (contents->data == MAP_FAILED)
        return file_fail(error, "read", path);
    *mapping = *contents;
    arena_defer(arena, unmap, mapping);
    return arena_check(arena, error);
}

tops_status file_read_json(Arena *arena, const char *path, json_t **value, tops_error *error) {
    SCOPED_ARENA(scratch);
    Bytes text;
    TRY(file_read(&scratch, path, &text, error));
    json_error_t problem;
    *value = json_loadb(text.data, text.size, 0, &problem);
    if (!*value)
        return FAIL(error, TOPS_ERROR_DATA, "%s is not valid JSON: line %d: %s", path, problem.line,
                    problem.text);
    arena_json(arena, *value);
    return arena_check(arena, error);
}

bool begins_with(Bytes bytes, const char *signature) {
    int64_t length = strlen(signature);
    return bytes.size >= length && memcmp(bytes.data, signature, length) == 0;
}

tops_status refuse_lfs_pointer(Bytes start, tops_error *error) {
    if (begins_with(start, "version https://git-lfs"))
        return FAIL(error, TOPS_ERROR_DATA,
                    "it is a Git LFS pointer, not the data: run `git lfs pull` in its repository");
    return TOPS_OK;
}

static bool write_synced(const char *path, const Bytes *parts, int64_t count) {
    SCOPED_FILE file = fopen(path, "wbe");
    if (!file)
        return false;
    for (int64_t i = 0; i < count; i++)
        if (parts[i].size > 0 && fwrite(parts[i].data, parts[i].size, 1, file) != 1)
            return false;
    return fflush(file) == 0 && fsync(fileno(file)) == 0;
}

tops_status file_replace(const char *path, const Bytes *parts, int64_t count, tops_error *error) {
    SCOPED_ARENA(scratch);
    char *partial = arena_format(&scratch, "%s.partial", path);
    TRY(arena_check(&scratch, error));
    if (!write_synced(partial, parts, count) || rename(partial, path) != 0) {
        tops_status status = file_fail(error, "write", path);
        unlink(partial);
        return status;
    }
    // The new name is durable once its folder is synced, where the file system can do that.
    int folder = open(dirname(partial), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0) {
        fsync(folder);
        close(folder);
    }
    return TOPS_OK;
}

tops_status file_write_json(const char *path, const json_t *value, tops_error *error) {
    SCOPED_ARENA(scratch);
    const char *text = arena_json_text(&scratch, value, JSON_INDENT(2));
    TRY(arena_check(&scratch, error));
    const Bytes parts[] = {{text, (int64_t)strlen(text)}, {"\n", 1}};
    return file_replace(path, parts, LENGTH(parts), error);
}

tops_status file_make_folders(const char *path, tops_error *error) {
    if (file_is_folder(path))
        return TOPS_OK;
    SCOPED_ARENA(scratch);
    char *copy = arena_format(&scratch, "%s", path);
    TRY(arena_check(&scratch, error));
    const char *parent = dirname(copy);
    if (!file_exists(parent) && strcmp(parent, path) != 0)
        TRY(file_make_folders(parent, error));
    if (mkdir(path, 0777) != 0 && !(errno == EEXIST && file_is_folder(path)))
        return file_fail(error, "make the folder", path);
    return TOPS_OK;
}
