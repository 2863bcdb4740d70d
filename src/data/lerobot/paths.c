// The paths of a dataset's files.
#include "data/lerobot/lerobot.h"

#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { WIDEST_NUMBER = 32, LONGEST_TEMPLATE = 1024 };

tops_status path_inside(Arena *arena, const Lerobot *reader, const char *name, Path *path,
                        tops_error *error) {
    const char *enclosed = arena_format(arena, "/%s/", name);
    *path = (Path){name, arena_format(arena, "%s/%s", reader->dataset->path, name)};
    TRY(arena_check(arena, error));
    if (name[0] == '/' || strstr(enclosed, "/../"))
        return FAIL(error, TOPS_ERROR_DATA,
                    "the path %s leads out of the dataset: put the file inside, and correct the "
                    "path",
                    name);
    return TOPS_OK;
}

// The value of a placeholder of Python's: {NAME}, {NAME:d} or {NAME:0WIDTHd}. NULL if unknown.
static const char *fill_placeholder(Arena *arena, const char *text, FileId id, const char *camera) {
    if (camera && starts_with(text, "{video_key}"))
        return camera;
    const struct {
        const char *start;
        int64_t value;
    } numbers[] = {{"{episode_chunk", id.chunk},
                   {"{chunk_index", id.chunk},
                   {"{episode_index", id.file},
                   {"{file_index", id.file}};
    for (int i = 0; i < LENGTH(numbers); i++) {
        if (!starts_with(text, numbers[i].start))
            continue;
        char *rest = (char *)text + strlen(numbers[i].start);
        long width = starts_with(rest, ":0") ? strtol(rest + 1, &rest, 10) : 0;
        rest += rest[0] == ':';
        if (width <= WIDEST_NUMBER && rest[rest[0] == 'd'] == '}')
            return arena_format(arena, "%0*" PRId64, (int)width, numbers[i].value);
    }
    return NULL;
}

tops_status path_of_file(Arena *arena, const Lerobot *reader, FileId id, const char *camera,
                         Path *path, tops_error *error) {
    const char *key = camera ? "video_path" : "data_path";
    const char *template = text_in(reader->info, key), *rest = template;
    bool tells_files_apart =
        strstr(template, reader->joins_episodes ? "{file_index" : "{episode_index");
    const char *name = tells_files_apart && strlen(template) <= LONGEST_TEMPLATE ? "" : NULL;
    for (const char *open; name && (open = strchr(rest, '{'));) {
        const char *value = fill_placeholder(arena, open, id, camera);
        name =
            value ? arena_format(arena, "%s%.*s%s", name, (int)(open - rest), rest, value) : NULL;
        rest = strchrnul(open, '}') + 1;
    }
    name = name ? arena_format(arena, "%s%s", name, rest) : NULL;
    TRY(arena_check(arena, error));
    if (!name)
        return FAIL(error, TOPS_ERROR_DATA,
                    "meta/info.json: its %s, '%s', is not a template that LeRobot writes", key,
                    template);
    return error_context(path_inside(arena, reader, name, path, error), error, "meta/info.json");
}

tops_status paths_matching(Arena *arena, const Lerobot *reader, const char *pattern, Names *names,
                           tops_error *error) {
    const char *root = reader->dataset->path;
    char *escaped = NEW(arena, char, 2 * strlen(root) + strlen(pattern) + 2),
         *end = escaped;
    TRY(arena_check(arena, error));
    for (const char *letter = root; *letter; *end++ = *letter++)
        if (strchr("*?[\\", *letter))
            *end++ = '\\';
    stpcpy(stpcpy(end, "/"), pattern);

    __attribute__((cleanup(globfree))) glob_t found = {0};
    arena->failed |= glob(escaped, 0, NULL, &found) == GLOB_NOSPACE;
    *names = (Names){found.gl_pathc, NEW(arena, const char *, found.gl_pathc)};
    for (int64_t i = 0; names->items && i < names->count; i++)
        names->items[i] = arena_format(arena, "%s", found.gl_pathv[i] + strlen(root) + 1);
    return arena_check(arena, error);
}

tops_status path_require(Path path, tops_error *error) {
    struct stat about;
    bool exists = stat(path.full, &about) == 0;
    if (exists ? about.st_size == 0 : errno == ENOENT)
        return FAIL(error, TOPS_ERROR_IO, "%s is %s: download or copy the dataset again", path.name,
                    exists ? "empty" : "missing");
    FileKind kind;
    return error_context(recognise_file(path.full, &kind, error), error, "%s", path.name);
}
