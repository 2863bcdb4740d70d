// tops-cache.json: everything about a dataset but its frames.
#include "data/cache/layout.h"

#include "base/json.h"
#include "data/fields.h"
#include "data/reader.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { VERSION = 1 };

typedef struct {
    char text[24];
} EpisodeKey;

static EpisodeKey episode_key(int64_t episode) {
    EpisodeKey key;
    snprintf(key.text, sizeof key.text, "%" PRId64, episode);
    return key;
}

bool failure_note(json_t *failures, int64_t episode, tops_status status, const char *message) {
    return json_object_set_new(failures, episode_key(episode).text,
                               json_fields({"status", json_integer(status)},
                                           {"message", json_any_text(message)})) == 0;
}

tops_status failure_recall(const json_t *failures, int64_t episode, tops_error *error) {
    const json_t *failure = json_object_get(failures, episode_key(episode).text);
    if (!failure)
        return TOPS_OK;
    json_int_t status = json_integer_value(json_object_get(failure, "status"));
    const char *message = json_string_value(json_object_get(failure, "message"));
    bool is_known = status == TOPS_ERROR_IO || status == TOPS_ERROR_UNSUPPORTED;
    return FAIL(error, is_known ? (tops_status)status : TOPS_ERROR_DATA, "%s",
                message ? message : "it could not be read");
}

static json_t *field_json(const Field *field, json_t *failures) {
    json_t *names = field->names ? json_array() : json_null();
    for (int64_t i = 0;
         field->names && field->role != FIELD_CAMERA && i < shape_count(field->shape); i++)
        json_add(&names, json_any_text(field->names[i]));
    return json_fields(
        {"key", json_string(field->key)}, {"location", json_any_text(field->location)},
        {"role", json_string(field_role_name(field->role))},
        {"shape", json_integers(field->shape.sizes, field->shape.rank)}, {"names", names},
        {"problem", json_any_text(field->problem)}, {"stored", json_boolean(failures)},
        {"failures", failures ? json_incref(failures) : json_object()});
}

tops_status manifest_write(const Cache *cache, tops_error *error) {
    SCOPED_ARENA(scratch);
    const Dataset *dataset = cache->dataset;
    json_t *fields = json_array(), *episodes = json_array(), *warnings = json_array();
    for (int i = 0; i < dataset->field_count; i++)
        json_add(&fields, field_json(&dataset->fields[i], cache->stored[i].failures));
    for (const Episode *e = dataset->episodes; e < dataset->episodes + dataset->episode_count; e++)
        json_add(&episodes,
                 json_fields({"name", json_any_text(e->name)}, {"task", json_string(e->task)},
                             {"label", json_any_text(e->label)},
                             {"frames", json_integer(e->frames)}));
    for (size_t i = 0; i < json_array_size(dataset->warnings); i++)
        json_add(&warnings, json_any_text(json_string_value(json_array_get(dataset->warnings, i))));
    json_t *manifest = arena_json(
        &scratch,
        json_fields({"version", json_integer(VERSION)}, {"source", json_any_text(dataset->path)},
                    {"stamp", json_sprintf("%016" PRIx64, cache->stamp)},
                    {"side", json_integer(cache->side)}, {"fps", json_real(dataset->fps)},
                    {"warnings", warnings}, {"fields", fields}, {"episodes", episodes}));
    const char *text = arena_json_text(&scratch, manifest, JSON_COMPACT);
    const char *path = arena_format(&scratch, "%s/" CACHE_MANIFEST, cache->folder);
    TRY(arena_check(&scratch, error));
    return file_replace(path, &(Bytes){text, (int64_t)strlen(text)}, 1, error);
}

static tops_status fail_invalid(tops_error *error, const char *member) {
    return FAIL(error, TOPS_ERROR_DATA, CACHE_MANIFEST " is damaged, at \"%s\"", member);
}

static bool is_text_or_null(const json_t *value) {
    return json_is_string(value) || json_is_null(value);
}

static bool are_texts(const json_t *array) {
    for (size_t i = 0; i < json_array_size(array); i++)
        if (!json_is_string(json_array_get(array, i)))
            return false;
    return json_is_array(array);
}

static bool read_shape(const json_t *array, Shape *shape) {
    int64_t sizes[MAX_ARRAY_RANK] = {1};
    size_t rank = json_array_size(array);
    if (rank < 1 || rank > TENSOR_MAX_RANK)
        return false;
    for (size_t axis = 0; axis < rank; axis++)
        sizes[axis + 1] = MAX(0, json_integer_value(json_array_get(array, axis)));
    return frame_shape((int)rank + 1, sizes, shape, NULL) == TOPS_OK;
}

static bool read_role(const char *name, FieldRole *role) {
    for (*role = 0; *role <= FIELD_OTHER; ++*role)
        if (strcmp(name, field_role_name(*role)) == 0)
            return true;
    return false;
}

static tops_status read_field(Arena *arena, json_t *entry, Field *field, tops_error *error) {
    const char *role;
    json_t *shape, *names, *problem;
    if (json_unpack(entry, "{s:s, s:s, s:s, s:o, s:o, s:o}", "key", &field->key, "location",
                    &field->location, "role", &role, "shape", &shape, "names", &names, "problem",
                    &problem) != 0 ||
        !read_role(role, &field->role) || !read_shape(shape, &field->shape) ||
        !is_text_or_null(problem))
        return fail_invalid(error, "fields");
    field->problem = json_string_value(problem);
    if (field->role == FIELD_CAMERA)
        return field->problem || field->shape.rank == 3 ? TOPS_OK : fail_invalid(error, "shape");
    if (json_is_null(names))
        return TOPS_OK;
    int64_t count = (int64_t)json_array_size(names);
    if (!are_texts(names) || count != shape_count(field->shape))
        return fail_invalid(error, "names");
    const char **texts = NEW(arena, const char *, count);
    for (int64_t i = 0; texts && i < count; i++)
        texts[i] = json_string_value(json_array_get(names, i));
    field->names = texts;
    return arena_check(arena, error);
}

static tops_status read_episode(json_t *entry, Episode *episode, tops_error *error) {
    json_t *label;
    json_int_t frames;
    if (json_unpack(entry, "{s:s, s:s, s:o, s:I}", "name", &episode->name, "task", &episode->task,
                    "label", &label, "frames", &frames) != 0 ||
        !is_text_or_null(label) || frames < 0 || frames > MAX_FRAMES)
        return fail_invalid(error, "episodes");
    episode->label = json_string_value(label);
    episode->frames = frames;
    return TOPS_OK;
}

static tops_status read_lists(Arena *arena, const json_t *field_list, const json_t *episode_list,
                              Dataset *dataset, tops_error *error) {
    size_t field_count = json_array_size(field_list), episode_count = json_array_size(episode_list);
    if (field_count < 1 || field_count > MAX_FIELDS)
        return fail_invalid(error, "fields");
    if (episode_count < 1 || episode_count > MAX_EPISODES)
        return fail_invalid(error, "episodes");
    Field *fields = NEW(arena, Field, field_count);
    Episode *episodes = NEW(arena, Episode, episode_count);
    TRY(arena_check(arena, error));
    for (size_t i = 0; i < field_count; i++)
        TRY(read_field(arena, json_array_get(field_list, i), &fields[i], error));
    for (size_t i = 0; i < episode_count; i++)
        TRY(read_episode(json_array_get(episode_list, i), &episodes[i], error));
    dataset->fields = fields;
    dataset->field_count = (int)field_count;
    dataset->episodes = episodes;
    dataset->episode_count = (int64_t)episode_count;
    return TOPS_OK;
}

static tops_status read_stored(json_t *entry, Stored *stored, tops_error *error) {
    int is_stored;
    json_t *failures;
    if (json_unpack(entry, "{s:b, s:o}", "stored", &is_stored, "failures", &failures) != 0 ||
        !json_is_object(failures))
        return fail_invalid(error, "stored");
    stored->failures = is_stored ? failures : NULL;
    return TOPS_OK;
}

tops_status manifest_read(Arena *arena, Cache *cache, Dataset *dataset, tops_error *error) {
    const char *path = arena_format(arena, "%s/" CACHE_MANIFEST, cache->folder), *stamp;
    json_t *manifest, *warnings, *fields, *episodes;
    TRY(arena_check(arena, error));
    TRY(file_read_json(arena, path, &manifest, error));
    json_int_t version = json_integer_value(json_object_get(manifest, "version")), side;
    if (version != VERSION)
        return FAIL(error, TOPS_ERROR_UNSUPPORTED,
                    "it is a cache of version %lld, and this tops reads version %d", version,
                    VERSION);
    json_error_t problem;
    if (json_unpack_ex(manifest, &problem, 0, "{s:s, s:I, s:F, s:o, s:o, s:o}", "stamp", &stamp,
                       "side", &side, "fps", &dataset->fps, "warnings", &warnings, "fields",
                       &fields, "episodes", &episodes) != 0)
        return FAIL(error, TOPS_ERROR_DATA, CACHE_MANIFEST " is damaged: %s", problem.text);
    if (side < 1 || side > MAX_RESIZED_SIDE)
        return fail_invalid(error, "side");
    if (dataset->fps < 0)
        return fail_invalid(error, "fps");
    if (!are_texts(warnings))
        return fail_invalid(error, "warnings");
    cache->stamp = strtoull(stamp, NULL, 16);
    cache->side = (int)side;
    cache->dataset = dataset;
    dataset->warnings = warnings;
    TRY(read_lists(arena, fields, episodes, dataset, error));
    TRY(cache_lay_out(arena, cache, error));
    for (int i = 0; i < dataset->field_count; i++)
        TRY(read_stored(json_array_get(fields, i), &cache->stored[i], error));
    return TOPS_OK;
}
