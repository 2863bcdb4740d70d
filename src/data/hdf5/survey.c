// Finding the fields and the length of each episode.
#include "data/hdf5/recording.h"

static tops_status add_field(Recording *recording, Field field, FieldReader reader,
                             tops_error *error) {
    Arena *arena = recording->arena;
    if (json_object_get(recording->locations, field.location))
        return TOPS_OK;
    arena->failed |= json_object_set_new_nocheck(recording->locations, field.location, json_null());
    field.key = arena_format(arena, "%s", field.key);
    field.location = arena_format(arena, "%s", field.location);
    if (field.problem)
        field.problem = arena_format(arena, "%s", field.problem);
    field.reader = arena_copy(arena, &reader, 1, sizeof reader);
    TRY(arena_check(arena, error));
    return fields_add(&recording->fields, field, error);
}

// A walk over one episode. Every one is walked, so that a key missing from the first is still
// known.
typedef struct {
    Recording *recording;
    int64_t frames; // of the action, or else of the first array; -1 until then
    int depth, group_count;
} Survey;

static tops_status survey_group(Survey *survey, hid_t group, const char *prefix, tops_error *error);

// Returns the number of frames and clears the field's problem, or returns -1.
static int64_t measure(const Layout *layout, hid_t array, Field *field, FieldReader *reader,
                       tops_error *problem) {
    int64_t frames = 0;
    reader->is_compressed = layout->holds_pictures && layout->holds_pictures(field->location) &&
                            h5_holds_records(array, &frames);
    if (!reader->is_compressed && h5_measure(array, &frames, &field->shape, problem) != TOPS_OK)
        return -1;
    field->problem = NULL;
    reader->camera = (Camera){.stored = field->shape, .holds_bytes = h5_holds_bytes(array)};
    return MIN(frames, MAX_FRAMES);
}

// An array that cannot be read is listed with its problem, which matters only if it is chosen.
static tops_status survey_member(Survey *survey, hid_t group, const char *name,
                                 const char *location, tops_error *error) {
    Recording *recording = survey->recording;
    const Layout *layout = recording->layout;
    if (survey->frames >= 0 && json_object_get(recording->locations, location))
        return TOPS_OK;
    SCOPED_HANDLE member = H5I_INVALID_HID;
    tops_error problem;
    bool is_open = h5_open(group, name, &member, &problem) == TOPS_OK;
    if (is_open && h5_is_group(member))
        return survey_group(survey, member, location, error);

    Field field = {.shape = SHAPE(1), .location = location, .problem = problem.message};
    FieldReader reader = {.first_episode = recording->dataset->episode_count};
    int64_t frames = is_open ? measure(layout, member, &field, &reader, &problem) : -1;
    if (!layout->name_field(&field))
        return TOPS_OK;
    if (reader.is_compressed)
        field.role = FIELD_CAMERA;
    else if (is_open && field.problem && field.role != FIELD_CAMERA)
        field.role = FIELD_OTHER; // text, for one, is never a default
    if (survey->frames < 0)
        survey->frames = frames;
    return add_field(recording, field, reader, error);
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

static tops_status survey_episode(Recording *recording, hid_t group, int64_t *frames,
                                  tops_error *error) {
    Survey survey = {.recording = recording, .frames = -1};
    SCOPED_HANDLE action = H5I_INVALID_HID;
    Shape shape;
    if (h5_open(group, recording->layout->action, &action, NULL) == TOPS_OK)
        h5_measure(action, &survey.frames, &shape, NULL);
    // The arrays of an empty episode often have no meaningful shape.
    if (survey.frames != 0)
        TRY(survey_group(&survey, group, "", error));
    *frames = MAX(survey.frames, 0);
    return TOPS_OK;
}

static tops_status make_room(Recording *recording, tops_error *error) {
    int64_t count = recording->dataset->episode_count;
    if (count == MAX_EPISODES)
        return FAIL(error, TOPS_ERROR_UNSUPPORTED, "there are more than %d episodes", MAX_EPISODES);
    if (count < recording->capacity)
        return TOPS_OK;
    recording->capacity = 2 * count + 1;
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

tops_status recording_add_episode(Recording *recording, const char *group, Episode episode,
                                  tops_error *error) {
    SCOPED_HANDLE opened = H5I_INVALID_HID;
    TRY(h5_open(recording->file, group, &opened, error));
    if (!h5_is_group(opened))
        return FAIL(error, TOPS_ERROR_DATA, "it is not a group");
    TRY(survey_episode(recording, opened, &episode.frames, error));
    TRY(make_room(recording, error));
    recording->places[recording->dataset->episode_count] = (Place){recording->open_path, group};
    recording->episodes[recording->dataset->episode_count++] = episode;
    return TOPS_OK;
}
