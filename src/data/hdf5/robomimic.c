// The layout of robomimic, MimicGen, Isaac Lab and LIBERO: /data/demo_N/{actions, obs/KEY}.
#include "data/hdf5/recording.h"

#include <stdlib.h>
#include <string.h>

static bool is_observation(const char *location) {
    return strncmp(location, "obs", 3) == 0 && (location[3] == '/' || location[3] == '\0');
}

// Beside the observations lie rewards, simulator states and the like: only actions are of use.
static bool name_field(Field *field) {
    FieldRole role = guess_role(field->location, field->shape);
    field->role = is_observation(field->location) || role == FIELD_ACTION ? role : FIELD_OTHER;
    field->key = field->location + (strncmp(field->location, "obs/", 4) == 0 ? 4 : 0);
    return true;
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

static tops_status add_demo(Recording *recording, hid_t data, const char *label, const char *name,
                            const char *file_task, tops_error *error) {
    Arena *arena = recording->arena;
    SCOPED_ARENA(scratch);
    SCOPED_HANDLE demo = H5I_INVALID_HID;
    json_t *about;
    TRY(h5_open(data, name, &demo, error));
    TRY(h5_read_json(&scratch, demo, "ep_meta", &about, error));
    const char *own_task = task_text(arena, json_object_get(about, "lang"));
    const char *named = task_text(arena, json_object_get(about, "task"));
    const char *group = arena_format(arena, "data/%s", name);
    Episode episode = {.name = arena_format(arena, "%s%s%s", label, *label ? ":" : "", name)};
    TRY(arena_check(arena, error));
    episode.task = *own_task ? own_task : file_task;
    episode.label = *named ? named : NULL;
    return recording_add_episode(recording, group, episode, error);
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

static tops_status read_rate(Recording *recording, const json_t *arguments, tops_error *error) {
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

// A list that does not have a text for each number is passed over.
static tops_status name_actions(Recording *recording, const json_t *arguments, tops_error *error) {
    const json_t *list = json_object_get(arguments, "action_names");
    int count = (int)json_array_size(list);
    Field *field = recording->fields.items, *end = field + recording->fields.count;
    while (field < end && strcmp(field->location, recording->layout->action) != 0)
        field++;
    if (field == end || shape_count(field->shape) != count)
        return TOPS_OK;
    const char **names = NEW(recording->arena, const char *, count);
    for (int i = 0; names && i < count; i++) {
        if (!json_is_string(json_array_get(list, i)))
            return TOPS_OK;
        names[i] = arena_format(recording->arena, "%s", json_string_value(json_array_get(list, i)));
    }
    TRY(arena_check(recording->arena, error));
    if (field->names)
        return check_same_order(field->names, names, count, error);
    field->names = names;
    return TOPS_OK;
}

static tops_status add_episodes(Recording *recording, const char *label, tops_error *error) {
    SCOPED_ARENA(scratch);
    SCOPED_HANDLE data = H5I_INVALID_HID;
    Names demos;
    json_t *arguments, *problem;
    TRY(h5_open(recording->file, "data", &data, error));
    if (!h5_is_group(data))
        return FAIL(error, TOPS_ERROR_DATA, "/data is not a group, so it is not robomimic-style");
    TRY(list_demos(&scratch, data, &demos, error));
    TRY(h5_read_json(&scratch, data, "env_args", &arguments, error));
    TRY(read_rate(recording, arguments, error));
    TRY(h5_read_json(&scratch, data, "problem_info", &problem, error));
    const char *task =
        task_text(recording->arena, json_object_get(problem, "language_instruction"));
    for (int64_t i = 0; i < demos.count; i++)
        TRY(error_context(add_demo(recording, data, label, demos.items[i], task, error), error,
                          "%s", demos.items[i]));
    return name_actions(recording, arguments, error);
}

// LIBERO stores the pose of the hand whole, and again in two halves.
static bool repeats_another(const Recording *recording, const char *location) {
    return (strcmp(location, "obs/ee_pos") == 0 || strcmp(location, "obs/ee_ori") == 0) &&
           json_object_get(recording->locations, "obs/ee_states");
}

static tops_status finish(Recording *recording, tops_error *error) {
    bool has_observations = false;
    for (int i = 0; i < recording->fields.count; i++) {
        Field *field = &recording->fields.items[i];
        has_observations |= is_observation(field->location);
        if (repeats_another(recording, field->location))
            field->role = FIELD_OTHER;
    }
    if (has_observations)
        return TOPS_OK;
    return FAIL(error, TOPS_ERROR_DATA,
                "it has no observations (no demo has a group obs), so there is nothing to learn "
                "from. For a raw robosuite recording, extract them from the simulator states with "
                "robomimic's dataset_states_to_obs.py");
}

const Layout robomimic_layout = {.name = "robomimic-style",
                                 .action = "actions",
                                 .add_episodes = add_episodes,
                                 .name_field = name_field,
                                 .finish = finish};
