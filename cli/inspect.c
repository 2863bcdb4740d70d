#include "commands.h"
#include "options.h"
#include "output.h"
#include "policies.h"

#include "base/file.h"
#include "base/json.h"
#include "train/checkpoint.h"
#include "train/measure.h"

static json_t *describe_tasks(const tops_policy *policy) {
    json_t *tasks = json_array();
    for (int i = 0; i < policy->selector.count; i++) {
        FlowTask flow = flow_task(policy->flow, i);
        json_add(&tasks, json_fields({"task", json_string(policy->selector.tasks[i])},
                                     {"components", json_integer(flow.components)},
                                     {"rank", json_integer(flow.rank)},
                                     {"expansions", json_integer(flow.expansions)},
                                     {"pooled", json_boolean(flow.pooled)}));
    }
    return tasks;
}

static json_t *describe_actions(const Envelope *envelope, const char *const *names,
                                const char *const *state_names) {
    json_t *actions = json_array();
    for (int j = 0; j < envelope->action.size; j++) {
        int32_t i = envelope->follows[j];
        json_add(&actions,
                 json_fields({"name", json_string(names[j])},
                             {"range", json_pack("[f,f]", envelope->action.low[j],
                                                 envelope->action.high[j])},
                             {"largest_jump", json_real(envelope->jump[j])},
                             {"target_for", i < 0 ? json_null() : json_string(state_names[i])}));
    }
    return actions;
}

static tops_status inspect_policy(Arena *arena, const char *path, bool json, tops_error *error) {
    tops_policy *policy;
    TRY(open_policy(arena, path, NULL, &policy, error));
    json_t *result = json_fields({"kind", json_string("policy")},
                                 {"version", json_integer(POLICY_FORMAT.version)});
    json_object_update(result, policy->config);
    json_object_update_new(
        result, json_fields({"actions", describe_actions(&policy->envelope, policy->action_names,
                                                         policy->state_names)},
                            {"flows", describe_tasks(policy)}));
    return print_result(result, json, error);
}

static tops_status inspect_run(Arena *arena, const Run *run, bool json, tops_error *error) {
    json_t *config;
    Position at = {.stage = file_exists(run->policy) ? STAGE_DONE : STAGE_WARM_UP};
    TRY(run_read_config(arena, run, &config, error));
    if (file_exists(run->checkpoint))
        TRY(checkpoint_load(run, NULL, &at, error));
    json_t *result =
        json_fields({"kind", json_string("run")}, {"stage", json_string(stage_name(at.stage))},
                    {"updates", json_integer(at.updates)}, {"loss", json_real_or_null(at.loss)},
                    {"seconds", json_real(at.seconds)},
                    {"policy", file_exists(run->policy) ? json_string(run->policy) : json_null()});
    json_object_update(result, config);
    return print_result(result, json, error);
}

static json_t *describe_stored(const Dataset *dataset) {
    static const char *const roles[] = {[FIELD_ACTION] = "action",
                                        [FIELD_STATE] = "state",
                                        [FIELD_OBJECT] = "object",
                                        [FIELD_CAMERA] = "camera",
                                        [FIELD_OTHER] = "other"};
    json_t *keys = json_object(), *cameras = json_array(), *tasks = json_array();
    for (const Field *field = dataset->fields; field < dataset->fields + dataset->field_count;
         field++) {
        char text[160];
        int length = snprintf(text, sizeof text, "%s (", roles[field->role]);
        for (int axis = 0; axis < field->shape.rank; axis++)
            length += snprintf(text + length, sizeof text - length, "%s%lld", axis ? ", " : "",
                               (long long)field->shape.sizes[axis]);
        json_object_set_new(keys, field->key, json_sprintf("%s)", text));
        if (field->role == FIELD_CAMERA)
            json_add(&cameras, json_string(field->key));
    }
    json_auto_t *seen = json_object();
    int64_t frames = 0;
    for (const Episode *e = dataset->episodes; e < dataset->episodes + dataset->episode_count;
         e++) {
        frames += e->frames;
        if (!json_object_get(seen, e->task))
            json_add(&tasks, json_string(e->task));
        json_object_set_new(seen, e->task, json_true());
    }
    return json_fields({"kind", json_string("dataset")}, {"format", json_string(dataset->format)},
                       {"episodes", json_integer(dataset->episode_count)},
                       {"frames", json_integer(frames)}, {"fps", json_real_or_null(dataset->fps)},
                       {"tasks", tasks}, {"cameras", cameras}, {"keys", keys});
}

static void note_constants(json_t **notes, const Signal *signal, const Extent *extent) {
    for (int i = 0; i < signal->size; i++)
        if (extent->low[i] == extent->high[i])
            json_add(notes, json_sprintf("%s is always %g", signal->names[i], extent->low[i]));
}

// What `tops train` would make of the dataset, given the same options.
static tops_status add_training(Arena *arena, const char *path, DataOptions options, json_t *result,
                                tops_error *error) {
    bool drops_cameras = !options.cameras && json_array_size(json_object_get(result, "cameras"));
    if (drops_cameras)
        options.cameras = "none";
    Demos demos;
    Envelope envelope;
    TRY(demos_load(arena, &path, 1, &options, &demos, error));
    TRY(envelope_measure(arena, &demos, &envelope, error));

    json_t *notes = json_texts(demos.warnings, demos.warning_count);
    if (drops_cameras)
        json_add(&notes,
                 json_string("this version learns from state alone: train with --cameras none"));
    note_constants(&notes, &demos.state, &envelope.state);
    note_constants(&notes, &demos.action, &envelope.action);
    json_t *training = json_fields(
        {"episodes", json_integer(demos.count)}, {"frames", json_integer(demos.frames)},
        {"tasks", json_texts(demos.tasks, demos.task_count)},
        {"state", json_string(demos.state.spec)}, {"state_dim", json_integer(demos.state.size)},
        {"action", json_string(demos.action.spec)},
        {"actions", describe_actions(&envelope, demos.action.names, demos.state.names)});
    arena->failed |=
        json_object_update_new(result, json_fields({"action_dim", json_integer(demos.action.size)},
                                                   {"training", training}, {"notes", notes}));
    return arena_check(arena, error);
}

// A dataset that cannot train is still described, because that helps to put it right.
static tops_status inspect_dataset(Arena *arena, const char *path, DataOptions options, bool json,
                                   tops_error *error) {
    const Dataset *dataset;
    TRY(dataset_open(arena, path, &dataset, error));
    json_t *result = arena_json(arena, describe_stored(dataset));
    TRY(arena_check(arena, error));
    tops_status status = add_training(arena, path, options, result, error);
    if (status != TOPS_ERROR_ARGUMENT)
        TRY(print_result(json_incref(result), json, error));
    return status;
}

tops_status command_inspect(Arena *arena, char **words, tops_error *error) {
    DataArguments data;
    const Syntax syntax = {
        "inspect PATH",
        "Describes a dataset, and what training would use of it; or a run; or a policy.",
        1,
        1,
        {data_option_list(&data)}};
    Arguments arguments;
    TRY(parse_arguments(arena, words, &syntax, &arguments, error));
    if (arguments.help)
        return TOPS_OK;
    const char *path = arguments.operands.items[0];
    Run run;
    TRY(run_name(arena, path, &run, error));
    if (file_exists(run.metrics) && file_exists(run.config))
        return inspect_run(arena, &run, arguments.json, error);
    if (file_exists(run.policy) || tensors_recognise(path))
        return inspect_policy(arena, path, arguments.json, error);
    return inspect_dataset(arena, path, data_options(&data), arguments.json, error);
}
