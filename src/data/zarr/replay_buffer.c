// The replay buffer of Diffusion Policy and UMI: each data/KEY joined over all the episodes, and
// meta/episode_ends to cut them apart.
#include "data/arrays/camera.h"
#include "data/zarr/array.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

typedef struct {
    Arena *arena;
    Store store;
    FieldList fields;
    int group_count;
    int64_t *starts; // (episodes + 1)
    int64_t frames;
} ReplayBuffer;

typedef struct {
    Array array;
    Camera camera;
    bool absences_are_accepted;
} FieldReader;

// The description of an array or a group, in either version. NULL if there is none.
static tops_status read_metadata(Arena *arena, const Store *store, const char *location,
                                 json_t **metadata, tops_error *error) {
    static const char *const files[] = {"zarr.json", ".zarray", ".zgroup"};
    *metadata = NULL;
    for (int i = 0; i < LENGTH(files) && !*metadata; i++) {
        const char *name = arena_format(arena, "%s/%s", location, files[i]);
        TRY(arena_check(arena, error));
        Bytes text;
        TRY(error_context(store_read(arena, store, name, &text, error), error, "%s", name));
        if (text.data)
            TRY(error_context(parse_python_json(arena, text, metadata, error), error, "%s", name));
    }
    return TOPS_OK;
}

static tops_status read_episode_ends(ReplayBuffer *buffer, json_t *metadata, Array *ends,
                                     Dataset *dataset, tops_error *error) {
    TRY(layout_parse_contents(metadata, &ends->layout, error));
    TRY(layout_parse_storage(ends->arena, metadata, &ends->layout, error));
    int64_t count = ends->layout.sizes[0];
    if (shape_count(ends->layout.frame) != 1)
        return FAIL(error, TOPS_ERROR_DATA, "it should hold one number for each episode");
    if (count > MAX_EPISODES)
        return FAIL(error, TOPS_ERROR_UNSUPPORTED,
                    "it claims %" PRId64 " episodes, and the limit is %d", count, MAX_EPISODES);
    Episode *episodes = NEW(buffer->arena, Episode, count);
    buffer->starts = NEW(buffer->arena, int64_t, count + 1);
    TRY(arena_check(buffer->arena, error));
    for (int64_t i = 0; i < count; i++) {
        const void *cell;
        TRY(array_row(ends, i, &cell, error));
        const double *end = cell;
        int64_t start = buffer->starts[i];
        // Only a first episode that is empty ends at the fill value.
        if (ends->band.is_absent[0] && (i > 0 || count == 1))
            return FAIL(error, TOPS_ERROR_DATA, "the chunk for episode %" PRId64 " is missing", i);
        if (*end < start || *end > MAX_FRAMES || *end != floor(*end))
            return FAIL(error, TOPS_ERROR_DATA,
                        "episode %" PRId64 " starts at row %" PRId64 " and cannot end at %.15g", i,
                        start, *end);
        buffer->frames = buffer->starts[i + 1] = (int64_t)*end;
        const char *name =
            arena_format(buffer->arena, "rows %" PRId64 ":%" PRId64, start, buffer->frames);
        episodes[i] = (Episode){.name = name, .task = "", .frames = buffer->frames - start};
    }
    dataset->episodes = episodes;
    dataset->episode_count = count;
    return arena_check(buffer->arena, error);
}

static tops_status find_episodes(ReplayBuffer *buffer, Dataset *dataset, tops_error *error) {
    SCOPED_ARENA(scratch);
    Array ends = {.arena = &scratch,
                  .store = &buffer->store,
                  .location = "meta/episode_ends",
                  .cell = TYPE_DOUBLE};
    json_t *metadata;
    TRY(read_metadata(&scratch, &buffer->store, ends.location, &metadata, error));
    if (!metadata)
        return FAIL(error, TOPS_ERROR_DATA,
                    "it has no array meta/episode_ends (or its hidden file .zarray was not "
                    "copied), so it is not a zarr replay buffer");
    return error_context(read_episode_ends(buffer, metadata, &ends, dataset, error), error, "%s",
                         ends.location);
}

// A lost chunk cannot be told from one that was left out for being blank, so neither is accepted.
static tops_status read_stored_frame(const Dataset *dataset, const Field *field, int64_t episode,
                                     int64_t frame, const void **values, tops_error *error) {
    const ReplayBuffer *buffer = dataset->reader;
    Array *array = &((FieldReader *)field->reader)->array;
    TRY(array_row(array, buffer->starts[episode] + frame, values, error));
    SCOPED_ARENA(scratch);
    const char *absent = array_absent_block(&scratch, array);
    if (absent)
        return FAIL(error, TOPS_ERROR_DATA,
                    "chunk %s is missing, so its frames would be blank. Copy the dataset again or, "
                    "if they are blank, write it with write_empty_chunks=True",
                    absent);
    return arena_check(&scratch, error);
}

static tops_status describe_camera(Field *field, tops_error *error) {
    FieldReader *reader = field->reader;
    bool holds_bytes = number_types_equal(reader->array.layout.type, TYPE_UINT8);
    reader->array.cell = holds_bytes ? TYPE_UINT8 : TYPE_FLOAT;
    reader->camera =
        (Camera){.read = read_stored_frame, .stored = field->shape, .holds_bytes = holds_bytes};
    return camera_set_shape(&reader->camera, field, error);
}

// Fills in as much of the field as can be known before something fails.
static tops_status describe_array(ReplayBuffer *buffer, json_t *metadata, Field *field,
                                  tops_error *error) {
    if (!metadata)
        return FAIL(error, TOPS_ERROR_DATA, "its metadata (.zarray or zarr.json) is missing");
    Layout *layout = &((FieldReader *)field->reader)->array.layout;
    field->role = FIELD_OTHER; // text, for one, is never a default
    TRY(layout_parse_contents(metadata, layout, error));
    field->shape = layout->frame;
    field->role = guess_role(field->location, field->shape);
    if (field->role == FIELD_CAMERA)
        TRY(describe_camera(field, error));
    if (layout->sizes[0] != buffer->frames)
        return FAIL(error, TOPS_ERROR_DATA,
                    "it has %" PRId64 " rows, but meta/episode_ends ends at %" PRId64,
                    layout->sizes[0], buffer->frames);
    return layout_parse_storage(buffer->arena, metadata, layout, error);
}

static tops_status find_fields(ReplayBuffer *buffer, const char *group, tops_error *error);

// An array that cannot be read is listed with its problem, which matters only if it is chosen.
static tops_status add_node(ReplayBuffer *buffer, const char *location, tops_error *error) {
    SCOPED_ARENA(scratch);
    json_t *metadata;
    tops_error problem;
    tops_status status = read_metadata(&scratch, &buffer->store, location, &metadata, &problem);
    if (metadata && !json_object_get(metadata, "shape"))
        return find_fields(buffer, location, error);

    FieldReader *reader = NEW(buffer->arena, FieldReader, 1);
    TRY(arena_check(buffer->arena, error));
    reader->array = (Array){
        .arena = buffer->arena, .store = &buffer->store, .location = location, .cell = TYPE_FLOAT};
    Field field = {.key = strchr(location, '/') + 1,
                   .shape = SHAPE(1),
                   .role = guess_role(location, SHAPE(1)),
                   .location = location,
                   .reader = reader};
    if (status != TOPS_OK || describe_array(buffer, metadata, &field, &problem) != TOPS_OK)
        field.problem = arena_format(buffer->arena, "%s", problem.message);
    return fields_add(&buffer->fields, field, error);
}

static tops_status find_fields(ReplayBuffer *buffer, const char *group, tops_error *error) {
    if (++buffer->group_count > MAX_FIELDS)
        return FAIL(error, TOPS_ERROR_UNSUPPORTED, "it has more than %d groups", MAX_FIELDS);
    Names children;
    TRY(store_list(buffer->arena, &buffer->store, group, &children, error));
    for (int64_t i = 0; i < children.count; i++)
        TRY(add_node(buffer, children.items[i], error));
    return TOPS_OK;
}

// A sensor may read zero throughout, but not the only action or the only state.
static bool is_essential(const Dataset *dataset, const Field *field) {
    for (int i = 0; i < dataset->field_count; i++)
        if (&dataset->fields[i] != field && dataset->fields[i].role == field->role)
            return false;
    return field->role == FIELD_ACTION || field->role == FIELD_STATE;
}

static tops_status accept_absences(const Dataset *dataset, const Field *field, tops_error *error) {
    FieldReader *reader = field->reader;
    const Layout *layout = &reader->array.layout;
    int64_t absent, all = layout->sizes[0] * shape_count(layout->frame);
    TRY(array_judge_absences(&reader->array, &absent, error));
    if (absent == all && is_essential(dataset, field))
        return FAIL(error, TOPS_ERROR_DATA,
                    "all its chunks are missing, so every value would read as %g", layout->fill);
    reader->absences_are_accepted = true;
    return dataset_warn(dataset, error,
                        "%" PRId64 " of the %" PRId64 " numbers of key '%s' have no chunk "
                        "file and read as %g: right only if the writer left them out",
                        absent, all, field->key, layout->fill);
}

static tops_status read_episode(const Dataset *dataset, const Field *field, int64_t episode,
                                float *values, tops_error *error) {
    const ReplayBuffer *buffer = dataset->reader;
    FieldReader *reader = field->reader;
    int64_t size = shape_count(field->shape);
    for (int64_t row = buffer->starts[episode]; row < buffer->starts[episode + 1]; row++) {
        const void *stored;
        TRY(array_row(&reader->array, row, &stored, error));
        values = mempcpy(values, stored, size * sizeof *values);
    }
    if (reader->array.has_met_absence && !reader->absences_are_accepted)
        return accept_absences(dataset, field, error);
    return TOPS_OK;
}

static tops_status read_frames(const Dataset *dataset, const Field *field, int64_t episode,
                               FrameSink *sink, void *context, tops_error *error) {
    FieldReader *reader = field->reader;
    return camera_read_frames(&reader->camera, dataset, field, episode, sink, context, error);
}

tops_status tops_reader_open(Arena *arena, Dataset *dataset, tops_error *error) {
    ReplayBuffer *buffer = NEW(arena, ReplayBuffer, 1);
    TRY(arena_check(arena, error));
    buffer->arena = arena;
    dataset->reader = buffer;
    dataset->read = read_episode;
    dataset->read_frames = read_frames;
    TRY(store_open(arena, dataset->path, &buffer->store, error));
    TRY(find_episodes(buffer, dataset, error));
    TRY(find_fields(buffer, "data", error));
    if (buffer->fields.count == 0)
        return FAIL(error, TOPS_ERROR_DATA, "it has no arrays under data/");
    return fields_publish(arena, &buffer->fields, dataset, error);
}
