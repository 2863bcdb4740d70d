// CALVIN: hours of play in one episode_N.npz for each time step, and annotations that pick out the
// stretches in which a task was done.
#include "data/arrays/archive.h"
#include "data/arrays/camera.h"
#include "data/calvin/annotations.h"
#include "data/calvin/ndarray.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { RATE = 30 };

typedef struct {
    Arena *arena;
    const char *split;     // "training/" or "", and so a prefix of names within the dataset
    int digits;            // of the number in a file's name
    const int64_t *starts; // of each episode
    FieldList fields;
    Arena latest_frame;
} Play;

typedef struct {
    const char *entry; // its name in each .npz
    Camera camera;     // `stored` is set for every field
} FieldReader;

static bool has_file(const Dataset *dataset, const char *name) {
    SCOPED_ARENA(scratch);
    const Play *play = dataset->reader;
    const char *path = arena_format(&scratch, "%s/%s%s", dataset->path, play->split, name);
    return path && file_exists(path);
}

typedef struct {
    char text[48];
} StepName;

static StepName step_name(const Play *play, int64_t step) {
    StepName name;
    snprintf(name.text, sizeof name.text, "episode_%0*" PRId64 ".npz", play->digits, step);
    return name;
}

static tops_status open_step(Arena *arena, const Dataset *dataset, int64_t step, zip_t **zip,
                             tops_error *error) {
    const Play *play = dataset->reader;
    const char *path =
        arena_format(arena, "%s/%s%s", dataset->path, play->split, step_name(play, step).text);
    TRY(arena_check(arena, error));
    if (archive_open(arena, path, zip, error) == TOPS_OK)
        return TOPS_OK;
    if (!file_exists(path))
        return FAIL(
            error, TOPS_ERROR_IO,
            "an annotation covers this step, but the file is missing: unpack the dataset again");
    FileKind kind; // which may show a better reason
    TRY(recognise_file(path, &kind, error));
    return TOPS_ERROR_DATA;
}

static tops_status name_step(tops_status status, const Play *play, int64_t step,
                             tops_error *error) {
    return error_context(status, error, "%s%s", play->split, step_name(play, step).text);
}

static tops_status read_array(Arena *arena, zip_t *zip, const char *entry, NdArray *array,
                              Shape *shape, tops_error *error) {
    Bytes file;
    int64_t index = zip_name_locate(zip, entry, 0);
    if (index < 0)
        return FAIL(error, TOPS_ERROR_DATA, "it has no %s", entry);
    TRY(archive_read(arena, zip, index, &file, error));
    TRY(npy_parse(file, array, error));
    if (!dtype_is_number(array->dtype) || ndarray_count(array) == 0)
        return FAIL(error, TOPS_ERROR_UNSUPPORTED, "it holds no plain numbers");
    int64_t sizes[MAX_ARRAY_RANK + 1] = {1};
    memcpy(sizes + 1, array->sizes, sizeof array->sizes);
    return frame_shape(array->rank + 1, sizes, shape, error);
}

static tops_status load_step(Arena *arena, const Dataset *dataset, const Field *field, int64_t step,
                             NdArray *array, tops_error *error) {
    const FieldReader *reader = field->reader;
    SCOPED_ARENA(scratch);
    zip_t *zip;
    Shape shape;
    TRY(open_step(&scratch, dataset, step, &zip, error));
    TRY(read_array(arena, zip, reader->entry, array, &shape, error));
    return camera_check_alike(&reader->camera, field, shape,
                              number_types_equal(array->dtype.type, TYPE_UINT8), error);
}

static tops_status load_frame(Arena *arena, const Dataset *dataset, const Field *field,
                              int64_t episode, int64_t frame, NdArray *array, tops_error *error) {
    const Play *play = dataset->reader;
    int64_t step = play->starts[episode] + frame;
    return name_step(load_step(arena, dataset, field, step, array, error), play, step, error);
}

static tops_status read_episode(const Dataset *dataset, const Field *field, int64_t episode,
                                float *values, tops_error *error) {
    for (int64_t frame = 0; frame < dataset->episodes[episode].frames; frame++) {
        SCOPED_ARENA(scratch);
        NdArray array;
        TRY(load_frame(&scratch, dataset, field, episode, frame, &array, error));
        for (int64_t i = 0, count = ndarray_count(&array); i < count; i++)
            *values++ = (float)ndarray_number(&array, i);
    }
    return TOPS_OK;
}

static tops_status read_stored_frame(const Dataset *dataset, const Field *field, int64_t episode,
                                     int64_t frame, const void **values, tops_error *error) {
    Arena *arena = &((Play *)dataset->reader)->latest_frame;
    const FieldReader *reader = field->reader;
    NdArray array;
    arena_free(arena);
    TRY(load_frame(arena, dataset, field, episode, frame, &array, error));
    *values = array.data.data;
    if (reader->camera.holds_bytes && !array.is_fortran)
        return TOPS_OK;
    int64_t count = ndarray_count(&array);
    NumberType cell = reader->camera.holds_bytes ? TYPE_UINT8 : TYPE_FLOAT;
    void *cells = arena_alloc(arena, count, cell.size);
    TRY(arena_check(arena, error));
    for (int64_t i = 0; i < count; i++)
        store_number(cell, cells, i, ndarray_number(&array, i));
    *values = cells;
    return TOPS_OK;
}

static tops_status read_frames(const Dataset *dataset, const Field *field, int64_t episode,
                               FrameSink *sink, void *context, tops_error *error) {
    FieldReader *reader = field->reader;
    return camera_read_frames(&reader->camera, dataset, field, episode, sink, context, error);
}

static void recognise_key(Field *field) {
    static const char *const pose[] = {"x", "y", "z", "euler_x", "euler_y", "euler_z", "gripper"};
    static const char *const robot[] = {"x",
                                        "y",
                                        "z",
                                        "euler_x",
                                        "euler_y",
                                        "euler_z",
                                        "gripper_width",
                                        "joint_0",
                                        "joint_1",
                                        "joint_2",
                                        "joint_3",
                                        "joint_4",
                                        "joint_5",
                                        "joint_6",
                                        "gripper_action"};
    static const struct {
        const char *key;
        FieldRole role;
        int name_count;
        const char *const *names;
    } known[] = {
        {"rel_actions", FIELD_ACTION, LENGTH(pose), pose},
        {"actions", FIELD_OTHER, LENGTH(pose), pose}, // absolute, which the benchmark does not use
        {"robot_obs", FIELD_STATE, LENGTH(robot), robot},
        {"scene_obs", FIELD_OBJECT, 0, NULL},
    };
    field->role = guess_role(field->key, field->shape) == FIELD_CAMERA ? FIELD_CAMERA : FIELD_OTHER;
    for (int i = 0; i < LENGTH(known); i++)
        if (strcmp(field->key, known[i].key) == 0) {
            field->role = known[i].role;
            field->names = shape_count(field->shape) == known[i].name_count ? known[i].names : NULL;
        }
}

// An array that tops cannot use is listed with its problem, which matters only if it is chosen.
static tops_status add_field(Play *play, zip_t *zip, const char *entry, tops_error *error) {
    SCOPED_ARENA(scratch);
    const char *ending = strrchr(entry, '.');
    if (!ending || strcmp(ending, ".npy") != 0)
        return TOPS_OK;
    Field field = {.key = arena_format(play->arena, "%.*s", (int)(ending - entry), entry),
                   .shape = SHAPE(1)};
    FieldReader *reader = field.reader = NEW(play->arena, FieldReader, 1);
    TRY(arena_check(play->arena, error));
    field.location = field.key;
    reader->entry = arena_format(play->arena, "%s", entry);

    NdArray array = {0};
    tops_error problem;
    tops_status status = read_array(&scratch, zip, entry, &array, &field.shape, &problem);
    if (status != TOPS_OK &&
        status != TOPS_ERROR_UNSUPPORTED) // damage must not make a camera vanish from the defaults
        return FAIL(error, status, "%s: %s", entry, problem.message);
    recognise_key(&field);
    reader->camera = (Camera){.read = read_stored_frame,
                              .stored = field.shape,
                              .holds_bytes = number_types_equal(array.dtype.type, TYPE_UINT8)};
    if (status == TOPS_OK && field.role == FIELD_CAMERA)
        status = camera_set_shape(&reader->camera, &field, &problem);
    if (status != TOPS_OK)
        field.problem = arena_format(play->arena, "%s", problem.message);
    TRY(arena_check(play->arena, error));
    return fields_add(&play->fields, field, error);
}

static tops_status find_fields(Play *play, const Dataset *dataset, int64_t step,
                               tops_error *error) {
    SCOPED_ARENA(scratch);
    zip_t *zip;
    TRY(open_step(&scratch, dataset, step, &zip, error));
    for (int64_t i = 0; i < zip_get_num_entries(zip, 0); i++) {
        const char *entry = zip_get_name(zip, i, 0);
        if (entry && zip_name_locate(zip, entry, 0) == i) // of a repeated name, the first counts
            TRY(add_field(play, zip, entry, error));
    }
    return TOPS_OK;
}

static tops_status find_episodes(Play *play, Dataset *dataset, tops_error *error) {
    const char *name = "lang_annotations/auto_lang_ann.npy";
    if (!has_file(dataset, name))
        return FAIL(
            error, TOPS_ERROR_UNSUPPORTED,
            "it has no %s%s. Without those annotations it is unbroken play, with no tasks or "
            "episodes to learn from: copy them from CALVIN's download",
            play->split, name);
    const char *path = arena_format(play->arena, "%s/%s%s", dataset->path, play->split, name);
    TRY(arena_check(play->arena, error));
    return error_context(annotations_read(play->arena, path, dataset, &play->starts, error), error,
                         "%s%s", play->split, name);
}

static tops_status choose_split(Play *play, const Dataset *dataset, tops_error *error) {
    play->split = "";
    if (!has_file(dataset, "training"))
        return TOPS_OK;
    bool has_validation = has_file(dataset, "validation");
    play->split = "training/";
    return has_validation
               ? dataset_warn(
                     dataset, error,
                     "only training/ is read: to read validation/, give that folder itself")
               : TOPS_OK;
}

// The folder may hold millions of files, so it is not listed. The earliest step is asked for,
// since a number of seven digits looks the same at either width.
static void find_digits(Play *play, const Dataset *dataset) {
    int64_t earliest = play->starts[0];
    for (int64_t i = 1; i < dataset->episode_count; i++)
        earliest = MIN(earliest, play->starts[i]);
    play->digits = 6;
    if (!has_file(dataset, step_name(play, earliest).text))
        play->digits = 7;
}

tops_status tops_reader_open(Arena *arena, Dataset *dataset, tops_error *error) {
    Play *play = NEW(arena, Play, 1);
    TRY(arena_check(arena, error));
    play->arena = arena;
    arena_nest(arena, &play->latest_frame);
    dataset->fps = RATE;
    dataset->reader = play;
    dataset->read = read_episode;
    dataset->read_frames = read_frames;
    TRY(choose_split(play, dataset, error));
    TRY(find_episodes(play, dataset, error));
    find_digits(play, dataset);
    TRY(name_step(find_fields(play, dataset, play->starts[0], error), play, play->starts[0],
                  error));
    return fields_publish(arena, &play->fields, dataset, error);
}
