#include "data/reader.h"

#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

tops_status fields_add(FieldList *list, Field field, tops_error *error) {
    if (list->count == MAX_FIELDS)
        return FAIL(error, TOPS_ERROR_UNSUPPORTED, "it has more than %d keys", MAX_FIELDS);
    list->items[list->count++] = field;
    return TOPS_OK;
}

// Keys end up in JSON, so the bytes of another encoding are written as in a URL.
static const char *as_utf8(Arena *arena, const char *key) {
    if (text_is_utf8(key))
        return key;
    char *text = NEW(arena, char, 3 * strlen(key) + 1), *end = text;
    for (const uint8_t *byte = (const uint8_t *)key; text && *byte; byte++)
        end += sprintf(end, *byte < 0x80 ? "%c" : "%%%02X", *byte);
    return text;
}

static int compare_keys(const void *a, const void *b) {
    return strverscmp(((const Field *)a)->key, ((const Field *)b)->key);
}

tops_status fields_publish(Arena *arena, FieldList *list, Dataset *dataset, tops_error *error) {
    for (Field *field = list->items; field < list->items + list->count; field++) {
        // Beside `actions`, `obs/actions` keeps its full name.
        for (int i = 0; i < list->count; i++)
            if (field != &list->items[i] && (strcmp(field->key, list->items[i].location) == 0 ||
                                             strcmp(field->key, list->items[i].key) == 0))
                field->key = field->location;
        field->key = as_utf8(arena, field->key);
    }
    TRY(arena_check(arena, error));
    qsort(list->items, list->count, sizeof(Field), compare_keys);
    dataset->fields = list->items;
    dataset->field_count = list->count;
    return TOPS_OK;
}

tops_status frame_shape(int rank, const int64_t *sizes, Shape *shape, tops_error *error) {
    if (rank < 1)
        return FAIL(error, TOPS_ERROR_DATA, "it is a single value, not one for each frame");
    if (rank > MAX_ARRAY_RANK)
        return FAIL(error, TOPS_ERROR_UNSUPPORTED, "it has %d axes, and tops reads up to %d", rank,
                    MAX_ARRAY_RANK);
    Shape frame = {MAX(rank - 1, 1), {1}};
    double count = 1;
    for (int axis = 1; axis < rank; axis++) {
        frame.sizes[axis - 1] = sizes[axis];
        count *= sizes[axis];
    }
    if (count < 1 || count > INT32_MAX || sizes[0] > MAX_FRAMES)
        return FAIL(error, TOPS_ERROR_DATA, "it claims %.0f frames of %.0f numbers",
                    (double)sizes[0], count);
    *shape = frame;
    return TOPS_OK;
}

ShapeText frame_shape_text(Shape shape) {
    ShapeText result = {"("};
    char *end = result.text + 1;
    for (int axis = 0; axis < shape.rank; axis++)
        end += sprintf(end, "%" PRId64 "%s", shape.sizes[axis], axis + 1 < shape.rank ? ", " : ")");
    return result;
}

bool frame_shapes_equal(Shape a, Shape b) {
    return a.rank == b.rank && memcmp(a.sizes, b.sizes, a.rank * sizeof a.sizes[0]) == 0;
}

PictureAxes picture_axes(Shape frame) {
    const int64_t *sizes = frame.sizes;
    if (frame.rank == 2)
        return (PictureAxes){sizes[0], sizes[1], 1, false};
    return sizes[0] < sizes[2] ? (PictureAxes){sizes[1], sizes[2], sizes[0], true}
                               : (PictureAxes){sizes[0], sizes[1], sizes[2], false};
}

static int is_visible(const struct dirent *entry) {
    return entry->d_name[0] != '.';
}

static int is_hdf5_name(const struct dirent *entry) {
    const char *ending = strrchr(entry->d_name, '.');
    return is_visible(entry) && ending &&
           (strcasecmp(ending, ".hdf5") == 0 || strcasecmp(ending, ".h5") == 0);
}

static tops_status list_matching(Arena *arena, const char *folder,
                                 int (*matches)(const struct dirent *), Names *names,
                                 tops_error *error) {
    struct dirent **entries;
    int count = scandir(folder, &entries, matches, versionsort);
    if (count < 0)
        return file_fail(error, "list", folder);
    *names = (Names){count, NEW(arena, const char *, count)};
    for (int i = 0; i < count; i++) {
        if (names->items)
            names->items[i] = arena_format(arena, "%s", entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return arena_check(arena, error);
}

tops_status list_folder(Arena *arena, const char *folder, Names *names, tops_error *error) {
    return list_matching(arena, folder, is_visible, names, error);
}

tops_status list_hdf5_files(Arena *arena, const char *folder, Names *names, tops_error *error) {
    return list_matching(arena, folder, is_hdf5_name, names, error);
}

tops_status list_keys(Arena *arena, json_t *set, Names *names, tops_error *error) {
    *names = (Names){0, NEW(arena, const char *, json_object_size(set))};
    TRY(arena_check(arena, error));
    for (void *at = json_object_iter(set); at; at = json_object_iter_next(set, at))
        names->items[names->count++] = json_object_iter_key(at);
    return TOPS_OK;
}

tops_status dataset_warn(const Dataset *dataset, tops_error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    json_t *warning = json_vsprintf(format, arguments);
    va_end(arguments);
    if (json_array_append_new(dataset->warnings, warning) != 0)
        return FAIL(error, TOPS_ERROR_MEMORY, "out of memory");
    return TOPS_OK;
}

tops_status check_file_size(uint64_t size, tops_error *error) {
    if (size > MAX_BLOCK_BYTES)
        return FAIL(error, TOPS_ERROR_UNSUPPORTED, "it is larger than %d MiB",
                    MAX_BLOCK_BYTES >> 20);
    return TOPS_OK;
}

tops_status read_bounded_file(Arena *arena, const char *path, Bytes *contents, tops_error *error) {
    struct stat about;
    if (stat(path, &about) != 0)
        return file_fail(error, "open", path);
    TRY(check_file_size(about.st_size, error));
    return file_read(arena, path, contents, error);
}

// The signature may follow a user block of 512 bytes, or twice that, and so on.
static bool has_hdf5_signature(int file, int64_t size) {
    char start[8];
    for (int64_t offset = 0; offset < size; offset = MAX(512, 2 * offset))
        if (begins_with((Bytes){start, pread(file, start, sizeof start, offset)},
                        "\x89HDF\r\n\x1a\n"))
            return true;
    return false;
}

tops_status recognise_file(const char *path, FileKind *kind, tops_error *error) {
    struct stat about;
    if (stat(path, &about) != 0)
        return FAIL(error, TOPS_ERROR_IO, "cannot open it: %m");
    if (!S_ISREG(about.st_mode))
        return FAIL(error, TOPS_ERROR_IO, "it is not an ordinary file");
    if (about.st_size == 0)
        return FAIL(error, TOPS_ERROR_DATA, "the file is empty");
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return FAIL(error, TOPS_ERROR_IO, "cannot open it: %m");
    char buffer[32];
    Bytes start = {buffer, read(file, buffer, sizeof buffer)};
    *kind = begins_with(start, "PK\3\4")              ? FILE_ZIP
            : has_hdf5_signature(file, about.st_size) ? FILE_HDF5
                                                      : FILE_UNKNOWN;
    close(file);
    return refuse_lfs_pointer(start, error);
}

static void blank_non_finite_numbers(char *text, int64_t size) {
    static const char *const words[] = {"NaN", "Infinity", "-Infinity"};
    bool in_string = false;
    for (int64_t at = 0; at < size; at++) {
        if (text[at] == '"')
            in_string = !in_string;
        else if (text[at] == '\\')
            at++;
        for (int i = 0; !in_string && i < LENGTH(words); i++)
            if (begins_with((Bytes){text + at, size - at}, words[i])) {
                memset(text + at, ' ', strlen(words[i]));
                text[at] = '{';
                text[at + 1] = '}';
            }
    }
}

tops_status parse_python_json(Arena *arena, Bytes text, json_t **value, tops_error *error) {
    SCOPED_ARENA(scratch);
    char *copy = NEW(&scratch, char, text.size);
    TRY(arena_check(&scratch, error));
    blank_non_finite_numbers(memcpy(copy, text.data, text.size), text.size);
    json_error_t problem;
    *value = json_loadb(copy, text.size, JSON_DECODE_INT_AS_REAL, &problem);
    if (!*value)
        return FAIL(error, TOPS_ERROR_DATA, "it is not valid JSON: %s", problem.text);
    arena_json(arena, *value);
    return arena_check(arena, error);
}
