// The check-up of a dataset: what it stores, what training would use, and what looks wrong.
#include "inspect.h"
#include "output.h"

#include "base/json.h"
#include "data/fields.h"
#include "data/reader.h"
#include "train/measure.h"

#include <string.h>

static json_t *describe_field(const Field *field) {
    return json_fields({"role", json_string(field_role_name(field->role))},
                       {"shape", json_integers(field->shape.sizes, field->shape.rank)},
                       {"problem", json_any_text(field->problem)});
}

static json_t *describe_stored(Arena *arena, const Dataset *dataset) {
    json_t *keys = json_object(), *cameras = json_array(), *tasks = json_array();
    for (const Field *field = dataset->fields; field < dataset->fields + dataset->field_count;
         field++) {
        arena->failed |= json_object_set_new(keys, field->key, describe_field(field));
        if (field->role == FIELD_CAMERA && !field->problem)
            json_add(&cameras, json_string(field->key));
    }
    json_t *counts = json_object();
    int64_t frames = 0;
    for (const Episode *e = dataset->episodes; e < dataset->episodes + dataset->episode_count;
         e++) {
        frames += e->frames;
        if (e->frames > 0 && count_one_more(arena, counts, episode_task(e)) == 0)
            json_add(&tasks, json_string(episode_task(e)));
    }
    return json_fields({"kind", json_string("dataset")}, {"format", json_string(dataset->format)},
                       {"episodes", json_integer(dataset->episode_count)},
                       {"frames", json_integer(frames)}, {"fps", json_real_or_null(dataset->fps)},
                       {"tasks", tasks}, {"task_episodes", counts}, {"cameras", cameras},
                       {"keys", keys});
}

static json_t *describe_action_size(Arena *arena, const Dataset *dataset, const char *option) {
    Selection action;
    bool is_known = keys_choose_action(arena, dataset, option, &action, NULL) == TOPS_OK;
    return is_known ? json_integer(action.signal.size) : json_null();
}

static json_t *describe_training(const Demos *demos, const Envelope *envelope) {
    json_t *cameras = json_array();
    for (int i = 0; i < demos->camera_count; i++)
        json_add(&cameras, json_string(demos->cameras[i].key));
    int64_t trimmed = 0;
    for (int64_t i = 0; i < demos->count; i++)
        trimmed += demos->demos[i].skipped;
    return json_fields(
        {"episodes", json_integer(demos->count)}, {"frames", json_integer(demos->frames)},
        {"idle_frames", json_integer(trimmed)},
        {"tasks", json_texts(demos->tasks, demos->task_count)},
        {"wordings", json_integer(demos->wording_count)}, {"cameras", cameras},
        {"state", json_string(demos->state.spec)}, {"state_dim", json_integer(demos->state.size)},
        {"action", json_string(demos->action.spec)},
        {"actions", describe_actions(envelope, demos->action.names, demos->state.names)});
}

typedef struct {
    json_t *training; // NULL if it would be refused
    json_t *notes;    // what looks wrong, but may be right
    json_t *problems; // what stops training
    int64_t episodes_seen;
} Findings;

// Messages about a dataset begin with its path, which here goes without saying.
static json_t *without_path(const char *message, const char *path) {
    size_t length = strlen(path);
    bool has_path = strncmp(message, path, length) == 0 && strncmp(message + length, ": ", 2) == 0;
    return json_any_text(message + (has_path ? length + 2 : 0));
}

// What `tops train` would make of the dataset, given the same options. No cache is made.
static tops_status try_training(const char *path, DataOptions options, Findings *findings,
                                tops_error *error) {
    SCOPED_ARENA(scratch);
    Demos demos;
    Envelope envelope;
    options.image_side = 0;
    TRY(demos_load(&scratch, &path, 1, &options, &demos, error));
    TRY(envelope_measure(&scratch, &demos, &envelope, error));
    findings->training = describe_training(&demos, &envelope);
    for (int i = 0; i < demos.warning_count; i++)
        json_add(&findings->notes, without_path(demos.warnings[i], path));
    note_odd_numbers(&findings->notes, &demos, &envelope);
    return findings->training ? TOPS_OK : FAIL(error, TOPS_ERROR_MEMORY, "out of memory");
}

// Options that do not fit the dataset leave no camera, and training has then said why.
static Footage find_footage(Arena *arena, const Dataset *dataset, const DataOptions *options) {
    Footage footage = {.dataset = dataset};
    if (episodes_parse(options->episodes, &footage.episodes, NULL) != TOPS_OK ||
        episodes_fit(dataset, &footage.episodes, NULL) != TOPS_OK ||
        keys_choose_cameras(arena, dataset, options->cameras, &footage.cameras, NULL) != TOPS_OK)
        return (Footage){.dataset = dataset};
    return footage;
}

static json_t *describe_findings(const Findings *findings, bool every_frame) {
    return json_fields({"training", findings->training ? findings->training : json_null()},
                       {"notes", findings->notes}, {"problems", findings->problems},
                       {"decoded", json_fields({"episodes", json_integer(findings->episodes_seen)},
                                               {"every_frame", json_boolean(every_frame)})});
}

tops_status inspect_dataset(Arena *arena, const char *path, const InspectOptions *options,
                            tops_error *error) {
    const Dataset *dataset;
    TRY(dataset_open(arena, path, &dataset, error));
    json_t *result = arena_json(arena, describe_stored(arena, dataset));
    Footage footage = find_footage(arena, dataset, &options->data);

    Findings findings = {.notes = json_array(), .problems = json_array()};
    tops_status status = try_training(path, options->data, &findings, error);
    if (status != TOPS_OK) {
        for (size_t i = 0; i < json_array_size(dataset->warnings); i++)
            json_add(&findings.notes, json_incref(json_array_get(dataset->warnings, i)));
        json_add(&findings.problems, without_path(error->message, path));
    }
    if (footage.cameras.count > 0 && status != TOPS_ERROR_ARGUMENT)
        findings.episodes_seen = check_footage(&footage, options->check_frames, &findings.problems);
    arena->failed |= json_object_set_new(
        result, "action_dim", describe_action_size(arena, dataset, options->data.action));
    arena->failed |=
        json_object_update_new(result, describe_findings(&findings, options->check_frames));
    TRY(arena_check(arena, error));
    if (status == TOPS_ERROR_ARGUMENT)
        return status;

    if (options->json)
        TRY(print_result(json_incref(result), true, error));
    else
        print_checkup(result);
    if (options->sheet && (status == TOPS_OK || footage.cameras.count > 0))
        TRY(error_context(write_sheet(&footage, options->orientation, options->sheet, error), error,
                          "%s", path));
    const char *first = json_string_value(json_array_get(findings.problems, 0));
    return first ? FAIL(error, TOPS_ERROR_DATA, "%s: %s", path, first) : TOPS_OK;
}
