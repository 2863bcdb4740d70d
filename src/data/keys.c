#include "data/keys.h"

#include "base/text.h"

#include <inttypes.h>
#include <string.h>

typedef bool FieldTest(const Field *field);

static bool is_any(const Field *field) {
    (void)field;
    return true;
}

static bool is_camera(const Field *field) {
    return field->role == FIELD_CAMERA;
}

static bool is_readable_camera(const Field *field) {
    return is_camera(field) && !field->problem;
}

static bool is_robot_state(const Field *field) {
    return field->role == FIELD_STATE;
}

static bool is_any_state(const Field *field) {
    return is_robot_state(field) || field->role == FIELD_OBJECT;
}

static bool is_action(const Field *field) {
    return field->role == FIELD_ACTION;
}

static bool is_plain_action(const Field *field) {
    return is_action(field) &&
           (strcmp(field->key, "action") == 0 || strcmp(field->key, "actions") == 0);
}

// The whole of each field that passes. Empty if memory is short.
static Spec spec_where(Arena *arena, const Dataset *dataset, FieldTest *passes) {
    KeySpec *keys = NEW(arena, KeySpec, dataset->field_count);
    Spec spec = {0, keys};
    for (int i = 0; keys && i < dataset->field_count; i++)
        if (passes(&dataset->fields[i]))
            keys[spec.count++].key = dataset->fields[i].key;
    return spec;
}

// Ends a message with keys, written as an option takes them. Returns `status`.
static tops_status append_keys(tops_status status, tops_error *error, const char *label,
                               const Dataset *dataset, FieldTest *passes) {
    SCOPED_ARENA(scratch);
    Spec spec = spec_where(&scratch, dataset, passes);
    error_append(error, ". %s:%s", label, spec.count == 0 ? " none" : "");
    for (int i = 0; i < spec.count; i++) {
        const char *key = spec_write(&scratch, (Spec){1, &spec.keys[i]});
        error_append(error, "%s %s", i > 0 ? "," : "", key ? key : "");
    }
    return status;
}

static bool is_warned_of(const Dataset *dataset, const char *problem) {
    for (size_t i = 0; i < json_array_size(dataset->warnings); i++)
        if (strstr(json_string_value(json_array_get(dataset->warnings, i)), problem))
            return true;
    return false;
}

// A reader warns of a camera that has no files, and that one is passed over. Any other that cannot
// be read was recorded to be used, so doing without it is for the user to decide.
static tops_status default_cameras(Arena *arena, const Dataset *dataset, Spec *spec,
                                   tops_error *error) {
    *spec = spec_where(arena, dataset, is_readable_camera);
    TRY(arena_check(arena, error));
    for (const Field *field = dataset->fields; field < dataset->fields + dataset->field_count;
         field++) {
        if (!is_camera(field) || !field->problem ||
            (spec->count > 0 && is_warned_of(dataset, field->problem)))
            continue;
        const char *others = spec_write(arena, *spec);
        TRY(arena_check(arena, error));
        return FAIL(error, TOPS_ERROR_DATA, "camera '%s': %s. To do without it, pass --cameras %s",
                    field->key, field->problem, others);
    }
    return TOPS_OK;
}

static tops_status default_state_with_cameras(Arena *arena, const Dataset *dataset, Spec *spec,
                                              tops_error *error) {
    *spec = spec_where(arena, dataset, is_robot_state);
    return arena_check(arena, error);
}

// The state of objects stands in for cameras.
static tops_status default_state_alone(Arena *arena, const Dataset *dataset, Spec *spec,
                                       tops_error *error) {
    *spec = spec_where(arena, dataset, is_any_state);
    TRY(arena_check(arena, error));
    if (spec->count > 0)
        return TOPS_OK;
    error_set(error, "no key looks like the robot's state: choose with --state");
    return append_keys(TOPS_ERROR_DATA, error, "Its keys", dataset, is_any);
}

static tops_status default_action(Arena *arena, const Dataset *dataset, Spec *spec,
                                  tops_error *error) {
    *spec = spec_where(arena, dataset, is_plain_action);
    if (spec->count == 0)
        *spec = spec_where(arena, dataset, is_action);
    TRY(arena_check(arena, error));
    if (spec->count == 1)
        return TOPS_OK;
    if (spec->count > 1) {
        error_set(error, "several keys could be the action: choose with --action");
        return append_keys(TOPS_ERROR_DATA, error, "They are", dataset, is_action);
    }
    error_set(error, "no key looks like the action: choose with --action, and add "
                     "--action-shift 1 if the action is the next frame's pose");
    return append_keys(TOPS_ERROR_DATA, error, "Its keys", dataset, is_any);
}

static void explain_unknown_key(const Dataset *dataset, const char *key, tops_error *error) {
    SCOPED_ARENA(scratch);
    const char **keys = NEW(&scratch, const char *, dataset->field_count);
    for (int i = 0; keys && i < dataset->field_count; i++)
        keys[i] = dataset->fields[i].key;
    const char *nearest = keys ? text_suggest(key, keys, dataset->field_count) : NULL;
    error_set(error, "it has no key '%s'", key);
    if (nearest)
        error_append(error, " (did you mean '%s'?)", nearest);
    append_keys(TOPS_ERROR_DATA, error, "Its keys", dataset, is_any);
}

static tops_status find_readable(const Dataset *dataset, const char *key, const Field **found,
                                 tops_error *error) {
    *found = NULL;
    for (const Field *field = dataset->fields; field < dataset->fields + dataset->field_count;
         field++)
        if (strcmp(field->key, key) == 0 || (!*found && strcmp(field->location, key) == 0))
            *found = field;
    if (!*found) {
        explain_unknown_key(dataset, key, error);
        return TOPS_ERROR_DATA;
    }
    if ((*found)->problem)
        return FAIL(error, TOPS_ERROR_DATA, "key '%s': %s", (*found)->key, (*found)->problem);
    return TOPS_OK;
}

// Closes open ends and joins neighbours, so that one choice of columns has one spelling.
static tops_status choose_columns(Arena *arena, const KeySpec *asked, Source *source,
                                  tops_error *error) {
    int64_t size = shape_count(source->field->shape);
    Range *ranges = NEW(arena, Range, MAX(asked->range_count, 1));
    TRY(arena_check(arena, error));
    int count = 0;
    for (int i = 0; i < asked->range_count; i++) {
        Range range = asked->ranges[i];
        if (range.end == OPEN_END)
            range.end = size;
        if (range.begin >= size || range.end > size)
            return FAIL(error, TOPS_ERROR_DATA, "it has %" PRId64 " columns, so no column %" PRId64,
                        size, MAX(range.begin, range.end - 1));
        for (int j = 0; j < count; j++)
            if (range.begin < ranges[j].end && ranges[j].begin < range.end)
                return FAIL(error, TOPS_ERROR_ARGUMENT, "column %" PRId64 " is chosen twice",
                            MAX(range.begin, ranges[j].begin));
        if (count > 0 && ranges[count - 1].end == range.begin)
            ranges[count - 1].end = range.end;
        else
            ranges[count++] = range;
    }
    if (count == 0)
        ranges[count++] = (Range){0, size};
    source->range_count = count;
    source->ranges = ranges;
    return TOPS_OK;
}

static tops_status find_source(Arena *arena, const Dataset *dataset, const KeySpec *asked,
                               Source *source, tops_error *error) {
    TRY(find_readable(dataset, asked->key, &source->field, error));
    const Field *field = source->field;
    if (is_camera(field))
        return FAIL(error, TOPS_ERROR_DATA, "key '%s' is a camera: choose it with --cameras",
                    field->key);
    return error_context(choose_columns(arena, asked, source, error), error, "key '%s'",
                         field->key);
}

static int64_t count_columns(const Source *source) {
    int64_t count = 0;
    for (int i = 0; i < source->range_count; i++)
        count += source->ranges[i].end - source->ranges[i].begin;
    return count;
}

// NULL if memory is short.
static const int64_t *list_columns(Arena *arena, const Source *source) {
    int64_t *columns = NEW(arena, int64_t, count_columns(source)), *next = columns;
    for (int i = 0; columns && i < source->range_count; i++)
        for (int64_t column = source->ranges[i].begin; column < source->ranges[i].end; column++)
            *next++ = column;
    return columns;
}

static tops_status name_columns(Arena *arena, Selection *selection, tops_error *error) {
    const char **names = NEW(arena, const char *, selection->signal.size);
    TRY(arena_check(arena, error));
    selection->signal.names = names;
    for (int i = 0; i < selection->signal.part_count; i++) {
        const Part *part = &selection->signal.parts[i];
        const Field *field = selection->sources[i].field;
        for (int64_t j = 0; j < shape_count(part->shape); j++) {
            int64_t column = part->columns ? part->columns[j] : j;
            *names++ = field->names ? arena_format(arena, "%s", field->names[column])
                                    : arena_format(arena, "%s[%" PRId64 "]", field->key, column);
        }
    }
    return arena_check(arena, error);
}

// What differs between choosing the state, the action and the cameras.
typedef struct {
    const char *name;
    int most; // numbers, or cameras
    tops_status (*choose_default)(Arena *, const Dataset *, Spec *, tops_error *);
} Kind;

static tops_status resolve(Arena *arena, const Dataset *dataset, Kind kind, Spec asked,
                           Selection *selection, tops_error *error) {
    Source *sources = NEW(arena, Source, asked.count);
    Part *parts = NEW(arena, Part, asked.count);
    KeySpec *canonical = NEW(arena, KeySpec, asked.count);
    TRY(arena_check(arena, error));
    int64_t size = 0;
    for (int i = 0; i < asked.count; i++) {
        TRY(find_source(arena, dataset, &asked.keys[i], &sources[i], error));
        const Field *field = sources[i].field;
        for (int j = 0; j < i; j++)
            if (sources[j].field == field)
                return FAIL(error, TOPS_ERROR_ARGUMENT,
                            "--%s names '%s' twice: put all its columns in one pair of brackets",
                            kind.name, field->key);
        bool is_whole = asked.keys[i].range_count == 0;
        parts[i] = (Part){.key = arena_format(arena, "%s", field->key),
                          .shape = is_whole ? field->shape : SHAPE(count_columns(&sources[i])),
                          .field_size = shape_count(field->shape)};
        canonical[i] =
            (KeySpec){field->key, is_whole ? 0 : sources[i].range_count, sources[i].ranges};
        size += shape_count(parts[i].shape);
    }
    if (size > kind.most)
        return FAIL(error, TOPS_ERROR_UNSUPPORTED,
                    "the %s has %" PRId64 " numbers and the limit is %d: choose fewer with --%s",
                    kind.name, size, kind.most, kind.name);
    for (int i = 0; i < asked.count; i++)
        if (asked.keys[i].range_count > 0)
            parts[i].columns = list_columns(arena, &sources[i]);
    Signal signal = {.spec = spec_write(arena, (Spec){asked.count, canonical}),
                     .part_count = asked.count,
                     .parts = parts,
                     .size = (int)size};
    *selection = (Selection){signal, sources};
    return name_columns(arena, selection, error);
}

static tops_status ask(Arena *arena, const Dataset *dataset, Kind kind, const char *option,
                       Spec *spec, tops_error *error) {
    if (!option)
        return kind.choose_default(arena, dataset, spec, error);
    return error_context(spec_parse(arena, option, spec, error), error, "--%s '%s'", kind.name,
                         option);
}

static tops_status add_camera(const Dataset *dataset, KeySpec *asked, CameraChoice *choice,
                              tops_error *error) {
    const Field *field;
    TRY(find_readable(dataset, asked->key, &field, error));
    asked->key = field->key;
    if (!is_camera(field)) {
        error_set(error, "key '%s' is not a camera", field->key);
        return append_keys(TOPS_ERROR_DATA, error, "Its cameras", dataset, is_camera);
    }
    if (asked->range_count > 0)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "camera '%s' has no columns to choose", field->key);
    for (int i = 0; i < choice->count; i++)
        if (choice->fields[i] == field)
            return FAIL(error, TOPS_ERROR_ARGUMENT, "--cameras names '%s' twice", field->key);
    int64_t side = MAX(field->shape.sizes[0], field->shape.sizes[1]);
    if (side > MAX_IMAGE_SIDE)
        return FAIL(error, TOPS_ERROR_UNSUPPORTED,
                    "camera '%s' has a side of %" PRId64 " pixels and the limit is %d", field->key,
                    side, MAX_IMAGE_SIDE);
    choice->fields[choice->count++] = field;
    return TOPS_OK;
}

tops_status keys_choose_cameras(Arena *arena, const Dataset *dataset, const char *option,
                                CameraChoice *choice, tops_error *error) {
    Kind kind = {"cameras", MAX_CAMERAS, default_cameras};
    Spec spec;
    TRY(ask(arena, dataset, kind, option, &spec, error));
    if (spec.count > kind.most)
        return FAIL(error, TOPS_ERROR_UNSUPPORTED,
                    "there are %d cameras and the limit is %d: choose fewer with --cameras",
                    spec.count, kind.most);
    choice->count = 0;
    KeySpec canonical[MAX_CAMERAS];
    for (int i = 0; i < spec.count; i++) {
        canonical[i] = spec.keys[i];
        TRY(add_camera(dataset, &canonical[i], choice, error));
    }
    choice->spec = spec_write(arena, (Spec){spec.count, canonical});
    return arena_check(arena, error);
}

tops_status keys_choose_action(Arena *arena, const Dataset *dataset, const char *option,
                               Selection *action, tops_error *error) {
    Kind kind = {"action", MAX_CHUNK_SIZE, default_action};
    Spec spec;
    TRY(ask(arena, dataset, kind, option, &spec, error));
    if (spec.count == 0)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "--action cannot be none");
    return resolve(arena, dataset, kind, spec, action, error);
}

tops_status keys_choose(Arena *arena, const Dataset *dataset, const DataOptions *options,
                        KeyChoice *choice, tops_error *error) {
    TRY(keys_choose_cameras(arena, dataset, options->cameras, &choice->cameras, error));
    bool sees = choice->cameras.count > 0;
    Kind kind = {"state", MAX_STATE_SIZE, sees ? default_state_with_cameras : default_state_alone};
    Spec spec;
    TRY(ask(arena, dataset, kind, options->state, &spec, error));
    if (spec.count == 0 && !sees)
        return FAIL(error, TOPS_ERROR_ARGUMENT,
                    "with --state none and no camera, the policy would sense nothing");
    TRY(resolve(arena, dataset, kind, spec, &choice->state, error));
    return keys_choose_action(arena, dataset, options->action, &choice->action, error);
}

static bool selection_includes(const Selection *selection, const Field *field) {
    for (int i = 0; i < selection->signal.part_count; i++)
        if (selection->sources[i].field == field)
            return true;
    return false;
}

bool keys_include(const KeyChoice *choice, const Field *field) {
    for (int i = 0; i < choice->cameras.count; i++)
        if (choice->cameras.fields[i] == field)
            return true;
    return selection_includes(&choice->state, field) || selection_includes(&choice->action, field);
}
