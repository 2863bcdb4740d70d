// The fields that are numbers. The data files say what there is; info.json adds names, and is
// reported where it disagrees.
#include "data/lerobot/lerobot.h"

#include "base/text.h"

// The `reader` of a field that is several columns side by side. Others have none.
typedef struct {
    int count;
    Field parts[MAX_FIELDS];
} Joined;

Shape declared_shape(const json_t *feature) {
    const json_t *sizes = json_object_get(feature, "shape");
    Shape shape = {(int)json_array_size(sizes), {0}};
    double count = 1;
    for (int axis = 0; axis < shape.rank; axis++) {
        double size = json_number_value(json_array_get(sizes, axis));
        count *= size;
        if (axis == TENSOR_MAX_RANK || size < 1 || count > INT32_MAX)
            return SHAPE(1);
        shape.sizes[axis] = (int64_t)size;
    }
    return shape.rank > 0 ? shape : SHAPE(1);
}

// Names come as a list, as lists under headings ({"motors": [...]}), or as {NAME: POSITION}.
static void collect_names(json_t *value, const char **names, int64_t capacity, int64_t *count) {
    if (json_is_string(value) && (*count)++ < capacity)
        names[*count - 1] = json_string_value(value);
    for (size_t i = 0; i < json_array_size(value); i++)
        collect_names(json_array_get(value, i), names, capacity, count);
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
        json_t *member = json_object_iter_value(at);
        if (json_is_number(member) && json_number_value(member) == *count && *count < capacity)
            names[(*count)++] = json_object_iter_key(at);
        else
            collect_names(member, names, capacity, count);
    }
}

// NULL unless there is one for each number: a lone ["state"] names the axis.
static const char **declared_names(Arena *arena, const json_t *feature, Shape shape) {
    int64_t size = shape_count(shape), count = 0;
    const char **names =
        size <= MAX_STATE_SIZE ? NEW(arena, const char *, size) : NULL;
    if (names)
        collect_names(json_object_get(feature, "names"), names, size, &count);
    return count == size ? names : NULL;
}

static bool is_action_part(const char *key) {
    return starts_with(key, "action.") || starts_with(key, "actions.");
}

static FieldRole role_of(const char *key, Shape shape) {
    if (is_action_part(key))
        return FIELD_ACTION;
    if (starts_with(key, "annotation") || starts_with(key, "complementary_info"))
        return FIELD_OTHER;
    return guess_role(key, shape);
}

// Whether one is the plural of the other.
static bool differ_by_s(const char *a, const char *b) {
    size_t shorter = MIN(strlen(a), strlen(b));
    return strncmp(a, b, shorter) == 0 && strcmp((a[shorter] ? a : b) + shorter, "s") == 0;
}

// The key under which info.json declares a column.
static const char *declared_key(Lerobot *reader, const char *column) {
    if (json_object_get(reader->features, column))
        return column;
    json_t *features = reader->features;
    for (void *at = json_object_iter(features); at; at = json_object_iter_next(features, at)) {
        const char *key = json_object_iter_key(at);
        if (differ_by_s(key, column) && !table_find(&reader->table, key)) {
            warn(reader, "meta/info.json declares '%s', and the data has '%s'", key, column);
            return key;
        }
    }
    return column;
}

static void compare_with_declared(Lerobot *reader, const Field *field, const Column *column,
                                  const json_t *feature) {
    const char *type = text_in(feature, "dtype");
    if (strcmp(type, column->type) != 0)
        warn_once(reader,
                  "meta/info.json declares types that the data does not have ('%s' is %s, not %s): "
                  "the data is followed",
                  field->key, column->type, type);
    Shape shape = declared_shape(feature);
    if (shape_count(shape) != shape_count(field->shape))
        warn(reader, "meta/info.json declares '%s' as %s, and the data has %s", field->key,
             frame_shape_text(shape).text, frame_shape_text(field->shape).text);
}

static tops_status measure(const Column *column, int64_t row, Shape *shape, tops_error *error) {
    Cell cell;
    TRY(column_read(column, row, &cell, error));
    if (cell.count == 0)
        return FAIL(error, TOPS_ERROR_DATA, "row %" PRId64 " of '%s' is empty", row, column->name);
    *shape = cell.shape;
    return TOPS_OK;
}

static tops_status add_column(Lerobot *reader, const Column *column, int64_t row, FieldList *fields,
                              tops_error *error) {
    Field field = {.key = arena_format(reader->arena, "%s", column->name), .shape = SHAPE(1)};
    TRY(arena_check(reader->arena, error));
    field.location = declared_key(reader, field.key);
    const json_t *feature = json_object_get(reader->features, field.location);
    tops_error cause;
    if (measure(column, row, &field.shape, &cause) != TOPS_OK)
        field.problem = arena_format(reader->arena, "%s: %s", reader->table_name, cause.message);
    else if (feature)
        compare_with_declared(reader, &field, column, feature);
    field.names = declared_names(reader->arena, feature, field.shape);
    field.role = role_of(field.key, field.shape);
    if (field.role == FIELD_CAMERA) {
        field.role = FIELD_OTHER;
        warn(reader, "'%s' is an array of numbers, not an image or a video, so it is no camera",
             field.key);
    }
    return fields_add(fields, field, error);
}

const Field *find_field(const FieldList *fields, const char *name) {
    for (const Field *field = fields->items; field < fields->items + fields->count; field++)
        if (strcmp(field->location, name) == 0 || strcmp(field->key, name) == 0)
            return field;
    return NULL;
}

static const char *part_name(Arena *arena, const Field *part, int64_t i) {
    const char *name = strchr(part->key, '.') + 1;
    return shape_count(part->shape) == 1 ? name
           : part->names                 ? arena_format(arena, "%s.%s", name, part->names[i])
                                         : arena_format(arena, "%s[%" PRId64 "]", name, i);
}

static tops_status join_action(Lerobot *reader, FieldList *fields, tops_error *error) {
    if (find_field(fields, "action") || find_field(fields, "actions"))
        return TOPS_OK;
    Joined *joined = NEW(reader->arena, Joined, 1);
    TRY(arena_check(reader->arena, error));
    int64_t size = 0;
    for (const Field *field = fields->items; field < fields->items + fields->count; field++)
        if (is_action_part(field->key)) {
            joined->parts[joined->count++] = *field;
            size += shape_count(field->shape);
        }
    if (size > MAX_CHUNK_SIZE || !are_parts_of_one_action(joined->parts, joined->count))
        return TOPS_OK;

    const char **names = NEW(reader->arena, const char *, size), **name = names,
               *keys = "";
    for (const Field *part = joined->parts; part < joined->parts + joined->count; part++) {
        TRY(arena_check(reader->arena, error));
        keys = arena_format(reader->arena, "%s%s%s", keys, keys[0] ? ", " : "", part->key);
        for (int64_t i = 0; i < shape_count(part->shape); i++)
            *name++ = part_name(reader->arena, part, i);
    }
    TRY(arena_check(reader->arena, error));
    warn(reader, "the action is split over columns, and 'action' is these side by side: %s", keys);
    Field action = {"action", SHAPE(size), FIELD_ACTION, names, "action", NULL, joined};
    return fields_add(fields, action, error);
}

static bool has_columns_under(const Table *table, const char *key) {
    for (int64_t i = 0; i < table->column_count; i++)
        if (starts_with(table->columns[i].name, key) && table->columns[i].name[strlen(key)] == '.')
            return true;
    return false;
}

// What info.json declares as numbers, and the data has not got. episodes.c reports the indices.
static tops_status add_absent(Lerobot *reader, FieldList *fields, tops_error *error) {
    const char *key;
    json_t *feature;
    json_object_foreach (reader->features, key, feature) {
        const char *type = text_in(feature, "dtype");
        bool is_numeric = strstr(type, "float") || strstr(type, "int") || strstr(type, "bool");
        if (!is_numeric || find_field(fields, key) || has_columns_under(&reader->table, key) ||
            strcmp(key, "frame_index") == 0 || strcmp(key, "task_index") == 0)
            continue;
        Field field = {.key = key, .shape = SHAPE(1), .role = FIELD_OTHER, .location = key};
        field.problem =
            arena_format(reader->arena, "meta/info.json declares '%s', but %s has no such numbers",
                         key, reader->table_name);
        TRY(arena_check(reader->arena, error));
        warn(reader, "%s", field.problem);
        TRY(fields_add(fields, field, error));
    }
    return TOPS_OK;
}

tops_status fields_find(Lerobot *reader, tops_error *error) {
    const Recording *sample = reader->recordings, *end = sample + reader->recording_count;
    while (sample < end && (sample->problem || sample->frames == 0))
        sample++;
    if (sample == end)
        return FAIL(error, TOPS_ERROR_DATA, "it has no frames that can be read");
    FieldList *fields = NEW(reader->arena, FieldList, 1);
    TRY(arena_check(reader->arena, error));
    TRY(open_rows(reader, sample, error));
    for (int64_t i = 0; i < reader->table.column_count; i++) {
        const Column *column = &reader->table.columns[i];
        if (!text_is_utf8(column->name))
            return FAIL(error, TOPS_ERROR_DATA,
                        "%s has a column whose name is not UTF-8: download or copy it again",
                        reader->table_name);
        if (column->kind == VALUES_NUMBERS)
            TRY(add_column(reader, column, sample->first_row, fields, error));
    }
    TRY(join_action(reader, fields, error));
    TRY(add_absent(reader, fields, error));
    TRY(cameras_find(reader, sample, fields, error));
    return fields_publish(reader->arena, fields, reader->dataset, error);
}

// Each row goes `stride` numbers after the one before.
static tops_status read_column(const Table *table, const Field *field, int64_t first, int64_t rows,
                               float *values, int64_t stride, tops_error *error) {
    const Column *column = table_find(table, field->key);
    if (!column || column->kind != VALUES_NUMBERS)
        return FAIL(error, TOPS_ERROR_DATA,
                    "it has no numbers under '%s', as other files have: leave out the key, or its "
                    "episodes",
                    field->key);
    int64_t size = shape_count(field->shape);
    for (int64_t row = first; row < first + rows; row++, values += stride) {
        Cell cell;
        TRY(column_read(column, row, &cell, error));
        if (cell.count != size)
            return FAIL(error, TOPS_ERROR_DATA,
                        "row %" PRId64 " of '%s' has %" PRId64
                        " numbers, and the first row has %" PRId64
                        ": leave out the key, or the episode",
                        row, field->key, cell.count, size);
        for (int64_t i = 0; i < size; i++)
            values[i] = (float)cell_number(&cell, i);
    }
    return TOPS_OK;
}

tops_status fields_read(const Dataset *dataset, const Field *field, int64_t episode, float *values,
                        tops_error *error) {
    Lerobot *reader = dataset->reader;
    Stretch stretch = reader->stretches[episode];
    int64_t first = stretch.recording->first_row + stretch.offset;
    int64_t rows = dataset->episodes[episode].frames;
    if (rows == 0)
        return TOPS_OK;
    TRY(open_rows(reader, stretch.recording, error));
    const Joined *joined = field->reader;
    const Field *parts = joined ? joined->parts : field;
    for (int i = 0; i < (joined ? joined->count : 1); values += shape_count(parts[i++].shape))
        TRY(error_context(read_column(&reader->table, &parts[i], first, rows, values,
                                      shape_count(field->shape), error),
                          error, "%s", reader->table_name));
    return TOPS_OK;
}
