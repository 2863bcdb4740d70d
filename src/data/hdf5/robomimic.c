// The layout of robomimic, MimicGen, Isaac Lab and LIBERO: /data/demo_N/{actions, obs/KEY}, in one
// file or in a folder of them.
#include "data/hdf5/objects.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *file, *group;
} Place;

typedef struct {
    Arena *arena;
    Dataset *dataset;
    FieldList fields;
    json_t *locations; // the set of the fields' locations
    int64_t capacity;
    Episode *episodes;
    Place *places; // of each episode

    // One file is open at a time, however many the folder holds.
    const char *open_path;
    hid_t file, data;
} Recording;

static void close_file(void *handle) {
    Recording *recording = handle;
    h5_release(&recording->data);
    h5_release(&recording->file);
    recording->open_path = NULL;
}

static tops_status switch_file(Recording *recording, const char *path, tops_error *error) {
    if (path == recording->open_path)
        return TOPS_OK;
    close_file(recording);
    TRY(h5_open_file(path, &recording->file, error));
    if (h5_has(recording->file, "observations") && h5_has(recording->file, "action"))
        return FAIL(error, TOPS_ERROR_UNSUPPORTED,
                    "it is an ALOHA episode, and this version reads only robomimic-style HDF5");
    if (h5_has(recording->file, "data"))
        TRY(h5_open(recording->file, "data", &recording->data, error));
    if (!h5_is_group(recording->data))
        return FAIL(error, TOPS_ERROR_DATA, "it has no group /data, so it is not robomimic-style");
    recording->open_path = path;
    return TOPS_OK;
}

static bool is_observation(const char *location) {
    return strncmp(location, "obs", 3) == 0 && (location[3] == '/' || location[3] == '\0');
}

// Beside the observations lie rewards, simulator states and the like: only actions are of use.
static FieldRole role_of(const char *location, Shape shape) {
    FieldRole role = guess_role(location, shape);
    return is_observation(location) || role == FIELD_ACTION ? role : FIELD_OTHER;
}

static tops_status add_field(Recording *recording, Field field, tops_error *error) {
    Arena *arena = recording->arena;
    if (json_object_get(recording->locations, field.location))
        return TOPS_OK;
    arena->failed |= json_object_set_new_nocheck(recording->locations, field.location, json_null());
    field.location = arena_format(arena, "%s", field.location);
    if (field.problem)
        field.problem = arena_format(arena, "%s", field.problem);
    TRY(arena_check(arena, error));
    field.key = field.location + (strncmp(field.location, "obs/", 4) == 0 ? 4 : 0);
    return fields_add(&recording->fields, field, error);
}

// A walk over one demo. Every demo is walked, so that a key missing from the first is still known.
typedef struct {
    Recording *recording;
    int64_t frames; // of `actions`, or else of the first array; -1 until then
    int depth, group_count;
} Survey;

static tops_status survey_group(Survey *survey, hid_t group, const char *prefix, tops_error *error);

// An array that cannot be read is listed with its problem, which matters only if it is chosen.
static tops_status survey_member(Survey *survey, hid_t group, const char *name,
                                 const char *location, tops_error *error) {
    if (survey->frames >= 0 && json_object_get(survey->recording->locations, location))
        return TOPS_OK;
    SCOPED_HANDLE member = H5I_INVALID_HID;
    tops_error problem;
    Field field = {.shape = SHAPE(1), .location = location, .problem = problem.message};
    int64_t frames;
    if (h5_open(group, name, &member, &problem) != TOPS_OK) {
        field.role = role_of(location, field.shape);
    } else if (h5_is_group(member)) {
        return survey_group(survey, member, location, error);
    } else if (h5_measure(member, &frames, &field.shape, &problem) != TOPS_OK) {
        field.role = FIELD_OTHER; // text, for one, is never a default
    } else {
        field.role = role_of(location, field.shape);
        field.problem = NULL;
        if (survey->frames < 0)
            survey->frames = frames;
    }
    return add_field(survey->recording, field, error);
}

static tops_status survey_group(Survey *survey, hid_t group, const char *prefix,
                                tops_error *error) {
    if (++survey->depth > MAX_NESTING || ++survey->group_count > MAX_FIELDS)
        return FAIL(error, TOPS_ERROR_UNSUPPORTED, "its groups are too many or too deeply nested");
    SCOPED_ARENA(scratch);
    Names names;
    TRY(h5_list(&scratch, group, &names, error));
    for (int64_t i = 0; i < names.count; i++) {
        const char *location =
            arena_format(&scratch, "%s%s%s", prefix, *prefix ? "/" : "", names.items[i]);
        TRY(arena_check(&scratch, error));
        TRY(survey_member(survey, group, names.items[i], location, error));
    }
    survey->depth--;
    return TOPS_OK;
}

static tops_status survey_demo(Recording *recording, hid_t demo, int64_t *frames,
                               tops_error *error) {
    Survey survey = {.recording = recording, .frames = -1};
    SCOPED_HANDLE actions = H5I_INVALID_HID;
    Shape shape;
    if (h5_open(demo, "actions", &actions, NULL) == TOPS_OK)
        h5_measure(actions, &survey.frames, &shape, NULL);
    // The arrays of an empty demo often have no meaningful shape.
    if (survey.frames != 0)
        TRY(survey_group(&survey, demo, "", error));
    *frames = MAX(survey.frames, 0);
    return TOPS_OK;
}

// LIBERO's instruction may be in pieces, and wrapped in quotation marks of its own.
static const char *task_text(Arena *arena, const json_t *value) {
    const char *text = json_is_string(value) ? json_string_value(value) : "";
    SCOPED_ARENA(scratch);
    for (size_t i = 0; text && i < json_array_size(value) && strlen(text) <= MAX_INSTRUCTION_BYTES;
         i++) {
        const char *piece = json_string_value(json_array_get(value, i));
        text = arena_format(&scratch, "%s%s", text, piece ? piece : "");
    }
    if (!text) {
        arena->failed = true;
        return "";
    }
    text += strspn(text, " \t\r\n");
    int length = (int)strlen(text);
    while (length > 0 && strchr(" \t\r\n", text[length - 1]))
        length--;
    bool is_quoted = length >= 2 && text[0] == '"' && strchr(text + 1, '"') == text + length - 1;
    return arena_format(arena, "%.*s", length - 2 * is_quoted, text + is_quoted);
}

static tops_status make_room(Recording *recording, int64_t more, tops_error *error) {
    int64_t count = recording->dataset->episode_count;
    if (count + more > MAX_EPISODES)
        return FAIL(error, TOPS_ERROR_UNSUPPORTED, "there are more than %d episodes", MAX_EPISODES);
    if (count + more <= recording->capacity)
        return TOPS_OK;
    recording->capacity = MAX(count + more, 2 * count);
    Episode *episodes = NEW(recording->arena, Episode, recording->capacity);
    Place *places = NEW(recording->arena, Place, recording->capacity);
    TRY(arena_check(recording->arena, error));
    for (int64_t i = 0; i < count; i++) {
        episodes[i] = recording->episodes[i];
        places[i] = recording->places[i];
    }
    recording->dataset->episodes = recording->episodes = episodes;
    recording->places = places;
    return TOPS_OK;
}

// `label` is the file's name within a folder, or empty.
static tops_status add_demo(Recording *recording, const char *label, const char *group,
                            const char *file_task, tops_error *error) {
    Arena *arena = recording->arena;
    SCOPED_ARENA(scratch);
    SCOPED_HANDLE demo = H5I_INVALID_HID;
    json_t *about;
    Episode episode = {.name = arena_format(arena, "%s%s%s", label, *label ? ":" : "", group)};
    TRY(h5_open(recording->data, group, &demo, error));
    if (!h5_is_group(demo))
        return FAIL(error, TOPS_ERROR_DATA, "it is not a group");
    TRY(survey_demo(recording, demo, &episode.frames, error));
    TRY(h5_read_json(&scratch, demo, "ep_meta", &about, error));
    const char *own_task = task_text(arena, json_object_get(about, "lang"));
    Place place = {recording->open_path, arena_format(arena, "%s", group)};
    TRY(arena_check(arena, error));
    episode.task = *own_task ? own_task : file_task;
    recording->places[recording->dataset->episode_count] = place;
    recording->episodes[recording->dataset->episode_count++] = episode;
    return TOPS_OK;
}

// The N of "demo_N", or -1.
static int64_t demo_number(const char *name) {
    const char *digits = strncmp(name, "demo_", 5) == 0 ? name + 5 : "";
    return *digits && !digits[strspn(digits, "0123456789")] ? strtoll(digits, NULL, 10) : -1;
}

static int compare_demos(const void *a, const void *b) {
    const char *name_a = *(const char *const *)a, *name_b = *(const char *const *)b;
    int64_t number_a = demo_number(name_a), number_b = demo_number(name_b);
    return number_a == number_b ? strcmp(name_a, name_b) : number_a < number_b ? -1 : 1;
}

static tops_status list_demos(Arena *arena, hid_t data, Names *demos, tops_error *error) {
    Names all;
    TRY(h5_list(arena, data, &all, error));
    *demos = (Names){0, all.items};
    for (int64_t i = 0; i < all.count; i++)
        if (demo_number(all.items[i]) >= 0)
            demos->items[demos->count++] = all.items[i];
    if (demos->count == 0)
        return FAIL(error, TOPS_ERROR_DATA, "it has no episodes: /data holds no group demo_N");
    qsort(demos->items, demos->count, sizeof demos->items[0], compare_demos);
    return TOPS_OK;
}

static tops_status read_rate(Recording *recording, tops_error *error) {
    SCOPED_ARENA(scratch);
    json_t *arguments;
    TRY(h5_read_json(&scratch, recording->data, "env_args", &arguments, error));
    double *known = &recording->dataset->fps;
    double rate = json_number_value(
        json_object_get(json_object_get(arguments, "env_kwargs"), "control_freq"));
    if (rate > 0 && *known > 0 && rate != *known)
        return FAIL(error, TOPS_ERROR_DATA,
                    "its rate is %g Hz, and that of the files before it is %g Hz: to use them "
                    "together, name each file and pass --mix",
                    rate, *known);
    *known = MAX(*known, rate);
    return TOPS_OK;
}

static tops_status add_file(Recording *recording, const char *path, const char *label,
                            tops_error *error) {
    SCOPED_ARENA(scratch);
    Names demos;
    json_t *problem;
    TRY(switch_file(recording, path, error));
    TRY(list_demos(&scratch, recording->data, &demos, error));
    TRY(read_rate(recording, error));
    TRY(h5_read_json(&scratch, recording->data, "problem_info", &problem, error));
    const char *task =
        task_text(recording->arena, json_object_get(problem, "language_instruction"));
    TRY(make_room(recording, demos.count, error));
    for (int64_t i = 0; i < demos.count; i++)
        TRY(error_context(add_demo(recording, label, demos.items[i], task, error), error, "%s",
                          demos.items[i]));
    return TOPS_OK;
}

static tops_status add_folder(Recording *recording, const char *folder, tops_error *error) {
    Names files;
    TRY(list_hdf5_files(recording->arena, folder, &files, error));
    for (int64_t i = 0; i < files.count; i++) {
        const char *path = arena_format(recording->arena, "%s/%s", folder, files.items[i]);
        TRY(arena_check(recording->arena, error));
        TRY(error_context(add_file(recording, path, files.items[i], error), error, "%s",
                          files.items[i]));
    }
    return TOPS_OK;
}

static tops_status check_observations(const FieldList *fields, tops_error *error) {
    if (fields->count == 0)
        return FAIL(error, TOPS_ERROR_DATA, "every episode is empty");
    for (int i = 0; i < fields->count; i++)
        if (is_observation(fields->items[i].location))
            return TOPS_OK;
    return FAIL(error, TOPS_ERROR_DATA,
                "it has no observations (no demo has a group obs), so there is nothing to learn "
                "from. For a raw robosuite recording, extract them from the simulator states with "
                "robomimic's dataset_states_to_obs.py");
}

static tops_status read_episode(const Dataset *dataset, const Field *field, int64_t episode,
                                float *values, tops_error *error) {
    Recording *recording = dataset->reader;
    Place place = recording->places[episode];
    h5_silence();
    SCOPED_HANDLE demo = H5I_INVALID_HID;
    SCOPED_HANDLE array = H5I_INVALID_HID;
    int64_t frames;
    Shape shape;
    TRY(switch_file(recording, place.file, error));
    TRY(h5_open(recording->data, place.group, &demo, error));
    TRY(h5_open(demo, field->location, &array, error));
    TRY(h5_measure(array, &frames, &shape, error));
    if (frames != dataset->episodes[episode].frames)
        return FAIL(error, TOPS_ERROR_DATA,
                    "it has %" PRId64 " frames, but the actions have %" PRId64, frames,
                    dataset->episodes[episode].frames);
    if (!frame_shapes_equal(shape, field->shape))
        return FAIL(error, TOPS_ERROR_DATA, "a frame has the shape %s here, but %s earlier",
                    frame_shape_text(shape).text, frame_shape_text(field->shape).text);
    return h5_read(array, frames * shape_count(shape), values, error);
}

tops_status tops_reader_open(Arena *arena, Dataset *dataset, tops_error *error) {
    Recording *recording = NEW(arena, Recording, 1);
    TRY(arena_check(arena, error));
    recording->arena = arena;
    recording->dataset = dataset;
    recording->locations = arena_json(arena, json_object());
    arena_defer(arena, close_file, recording);
    TRY(arena_check(arena, error));
    dataset->reader = recording;
    dataset->read = read_episode;
    h5_silence();
    TRY(file_is_folder(dataset->path) ? add_folder(recording, dataset->path, error)
                                      : add_file(recording, dataset->path, "", error));
    TRY(check_observations(&recording->fields, error));
    return fields_publish(arena, &recording->fields, dataset, error);
}
