#include "base/safetensors.h"

#include "base/file.h"
#include "base/json.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "tensors are stored as they lie");

static const char *const type_names[] = {[TENSOR_F32] = "F32", [TENSOR_I32] = "I32"};
enum { VALUE_BYTES = 4, LENGTH_BYTES = 8, DATA_ALIGNMENT = 64 };

int64_t shape_count(Shape shape) {
    int64_t count = 1;
    for (int axis = 0; axis < shape.rank; axis++)
        count *= shape.sizes[axis];
    return count;
}

static int64_t tensor_bytes(const Tensor *tensor) {
    return shape_count(tensor->shape) * VALUE_BYTES;
}

// A sum over the tensors, so that it survives a tool that writes them in another order.
static char *checksum(Arena *arena, const char *config, const Tensor *first) {
    uint64_t sum = XXH3_64bits(config, strlen(config));
    for (const Tensor *tensor = first; tensor; tensor = tensor->next) {
        uint64_t hash = XXH3_64bits_withSeed(tensor->name, strlen(tensor->name), tensor->type);
        hash =
            XXH3_64bits_withSeed(tensor->shape.sizes, tensor->shape.rank * sizeof(int64_t), hash);
        sum += XXH3_64bits_withSeed(tensor->data, tensor_bytes(tensor), hash);
    }
    return arena_format(arena, "%016" PRIx64, sum);
}

void tensors_add(TensorFile *file, const char *name, TensorType type, Shape shape,
                 const void *data) {
    Tensor *tensor = NEW(file->arena, Tensor, 1);
    if (!tensor)
        return;
    *tensor = (Tensor){name, type, shape, data, NULL};
    *(file->last ? &file->last->next : &file->first) = tensor;
    file->last = tensor;
}

static json_t *describe_tensor(const Tensor *tensor, int64_t offset) {
    json_t *sizes = json_integers(tensor->shape.sizes, tensor->shape.rank);
    return json_pack("{s:s, s:o, s:[I,I]}", "dtype", type_names[tensor->type], "shape", sizes,
                     "data_offsets", (json_int_t)offset, (json_int_t)offset + tensor_bytes(tensor));
}

tops_status tensors_save(const TensorFile *file, FileFormat format, const char *path,
                         tops_error *error) {
    TRY(arena_check(file->arena, error));
    SCOPED_ARENA(scratch);
    const char *config = arena_json_text(&scratch, file->config, JSON_COMPACT);
    TRY(arena_check(&scratch, error));
    json_t *header = arena_json(
        &scratch, json_pack("{s:{s:s, s:s, s:s, s:s}}", "__metadata__", "format", format.name,
                            "version", arena_format(&scratch, "%d", format.version), "checksum",
                            checksum(&scratch, config, file->first), "config", config));
    int64_t count = 2, offset = 0;
    for (const Tensor *tensor = file->first; tensor; tensor = tensor->next, count++) {
        scratch.failed |=
            json_object_set_new(header, tensor->name, describe_tensor(tensor, offset));
        offset += tensor_bytes(tensor);
    }
    const char *text = arena_json_text(&scratch, header, JSON_COMPACT);
    TRY(arena_check(&scratch, error));

    int64_t length =
        divide_up(LENGTH_BYTES + strlen(text), DATA_ALIGNMENT) * DATA_ALIGNMENT - LENGTH_BYTES;
    const char *padded = arena_format(&scratch, "%-*s", (int)length, text);
    Bytes *parts = NEW(&scratch, Bytes, count), *part = parts;
    TRY(arena_check(&scratch, error));
    *part++ = (Bytes){&length, LENGTH_BYTES};
    *part++ = (Bytes){padded, length};
    for (const Tensor *tensor = file->first; tensor; tensor = tensor->next)
        *part++ = (Bytes){tensor->data, tensor_bytes(tensor)};
    return file_replace(path, parts, count, error);
}

static bool parse_shape(const json_t *sizes, Shape *shape, int64_t *bytes) {
    if (!json_is_array(sizes) || json_array_size(sizes) > TENSOR_MAX_RANK)
        return false;
    *shape = (Shape){.rank = (int)json_array_size(sizes)};
    *bytes = VALUE_BYTES;
    for (int axis = 0; axis < shape->rank; axis++) {
        const json_t *size = json_array_get(sizes, axis);
        shape->sizes[axis] = json_is_integer(size) ? json_integer_value(size) : -1;
        if (shape->sizes[axis] < 0 || __builtin_mul_overflow(*bytes, shape->sizes[axis], bytes))
            return false;
    }
    return true;
}

static tops_status parse_tensor(TensorFile *file, const char *name, json_t *entry, Bytes data,
                                tops_error *error) {
    const char *type_name;
    json_t *sizes;
    json_int_t begin, end;
    Shape shape;
    int64_t bytes;
    if (json_unpack(entry, "{s:s, s:o, s:[I,I]}", "dtype", &type_name, "shape", &sizes,
                    "data_offsets", &begin, &end) != 0 ||
        !parse_shape(sizes, &shape, &bytes) || begin < 0 || end < begin || end - begin != bytes ||
        (uintptr_t)((const char *)data.data + MIN(begin, data.size)) % VALUE_BYTES != 0)
        return FAIL(error, TOPS_ERROR_DATA, "the entry of tensor '%s' is invalid", name);
    if (end > data.size)
        return FAIL(error, TOPS_ERROR_DATA, "it is cut short, before the end of tensor '%s'", name);
    for (int type = 0; type < LENGTH(type_names); type++)
        if (strcmp(type_name, type_names[type]) == 0) {
            tensors_add(file, name, type, shape, (const char *)data.data + begin);
            return arena_check(file->arena, error);
        }
    return FAIL(error, TOPS_ERROR_DATA, "tensor '%s' has the type %s", name, type_name);
}

static tops_status parse_contents(TensorFile *file, json_t *header, Bytes data, tops_error *error) {
    const char *name, *config, *stored_sum;
    json_t *entry;
    if (json_unpack(header, "{s:{s:s, s:s}}", "__metadata__", "config", &config, "checksum",
                    &stored_sum) != 0)
        return FAIL(error, TOPS_ERROR_DATA, "it has no configuration or no checksum");
    json_object_foreach (header, name, entry)
        if (strcmp(name, "__metadata__") != 0)
            TRY(parse_tensor(file, name, entry, data, error));
    const char *sum = checksum(file->arena, config, file->first);
    TRY(arena_check(file->arena, error));
    if (strcmp(sum, stored_sum) != 0)
        return FAIL(error, TOPS_ERROR_DATA, "its checksum does not match its contents");
    file->checksum = sum;
    json_t *parsed = json_loads(config, 0, NULL);
    if (!parsed)
        return FAIL(error, TOPS_ERROR_DATA, "its configuration is not JSON");
    file->config = arena_json(file->arena, parsed);
    return arena_check(file->arena, error);
}

bool tensors_recognise(const char *path) {
    char start[LENGTH_BYTES + 2] = {0};
    FILE *file = fopen(path, "rbe");
    bool has_header = file && fread(start, sizeof start, 1, file) == 1 &&
                      memcmp(start + LENGTH_BYTES, "{\"", 2) == 0;
    if (file)
        fclose(file);
    return has_header || fnmatch("*.safetensors", path, 0) == 0;
}

static tops_status split_file(Arena *arena, const char *path, Bytes whole, json_t **header,
                              Bytes *data, tops_error *error) {
    int64_t length = whole.size >= LENGTH_BYTES ? *(const int64_t *)whole.data : -1;
    bool fits = length >= 0 && length <= whole.size - LENGTH_BYTES;
    const char *text = fits ? (const char *)whole.data + LENGTH_BYTES : NULL;
    *header = fits ? json_loadb(text, length, JSON_REJECT_DUPLICATES, NULL) : NULL;
    if (!*header)
        return FAIL(error, TOPS_ERROR_DATA, "%s is not a safetensors file, or is damaged", path);
    *data = (Bytes){text + length, whole.size - LENGTH_BYTES - length};
    if (length % VALUE_BYTES != 0) // early writers did not pad the header
        data->data = arena_copy(arena, data->data, data->size, 1);
    arena_json(arena, *header);
    return arena_check(arena, error);
}

tops_status tensors_open_foreign(Arena *arena, const char *path, TensorFile *file,
                                 tops_error *error) {
    Bytes whole, data;
    json_t *header, *entry;
    const char *name;
    TRY(file_map(arena, path, &whole, error));
    TRY(split_file(arena, path, whole, &header, &data, error));
    *file = (TensorFile){.arena = arena};
    json_object_foreach (header, name, entry) {
        const char *type = json_string_value(json_object_get(entry, "dtype"));
        if (type && strcmp(type, type_names[TENSOR_F32]) == 0)
            TRY(error_context(parse_tensor(file, name, entry, data, error), error, "%s is damaged",
                              path));
    }
    return TOPS_OK;
}

tops_status tensors_open(Arena *arena, FileFormat format, const char *path, TensorFile *file,
                         tops_error *error) {
    Bytes whole, data;
    json_t *header;
    TRY(file_map(arena, path, &whole, error));
    TRY(split_file(arena, path, whole, &header, &data, error));
    const char *name, *version, *known_version = arena_format(arena, "%d", format.version);
    TRY(arena_check(arena, error));

    if (json_unpack(header, "{s:{s:s, s:s}}", "__metadata__", "format", &name, "version",
                    &version) != 0 ||
        strcmp(name, format.name) != 0)
        return FAIL(error, TOPS_ERROR_DATA, "%s is not a %s file", path, format.name);
    if (strcmp(version, known_version) != 0)
        return FAIL(error, TOPS_ERROR_UNSUPPORTED,
                    "%s has %s version %s, and this tops reads version %d: upgrade tops", path,
                    format.name, version, format.version);

    *file = (TensorFile){.arena = arena};
    return error_context(parse_contents(file, header, data, error), error, "%s is damaged", path);
}

tops_status tensors_find(const TensorFile *file, const char *name, TensorType type, Shape *shape,
                         const void **data, tops_error *error) {
    const Tensor *tensor = file->first;
    while (tensor && strcmp(tensor->name, name) != 0)
        tensor = tensor->next;
    if (!tensor)
        return FAIL(error, TOPS_ERROR_DATA, "tensor '%s' is missing", name);
    bool fits = tensor->type == type && tensor->shape.rank == shape->rank;
    for (int axis = 0; fits && axis < shape->rank; axis++)
        fits = shape->sizes[axis] == -1 || shape->sizes[axis] == tensor->shape.sizes[axis];
    if (!fits)
        return FAIL(error, TOPS_ERROR_DATA, "tensor '%s' has the wrong type or shape", name);
    *shape = tensor->shape;
    *data = tensor->data;
    return TOPS_OK;
}

tops_status tensors_floats(const TensorFile *file, const char *name, Shape shape,
                           const float **values, tops_error *error) {
    const void *data;
    TRY(tensors_find(file, name, TENSOR_F32, &shape, &data, error));
    *values = data;
    if (!all_finite(*values, shape_count(shape)))
        return FAIL(error, TOPS_ERROR_DATA, "tensor '%s' is not finite", name);
    return TOPS_OK;
}
