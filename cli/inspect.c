#include "inspect.h"

#include "commands.h"
#include "options.h"
#include "output.h"
#include "policies.h"

#include "base/file.h"
#include "base/json.h"
#include "train/checkpoint.h"

#include <fnmatch.h>

static json_t *describe_tasks(const tops_policy *policy) {
    json_t *tasks = json_array();
    for (int i = 0; i < policy->network.task_count; i++) {
        FlowTask flow = flow_task(policy->flow, i);
        json_add(&tasks, json_fields({"task", json_string(tops_policy_task(policy, i))},
                                     {"components", json_integer(flow.components)},
                                     {"rank", json_integer(flow.rank)},
                                     {"expansions", json_integer(flow.expansions)},
                                     {"pooled", json_boolean(flow.pooled)}));
    }
    return tasks;
}

json_t *describe_actions(const Envelope *envelope, const char *const *names,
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

tops_status command_inspect(Arena *arena, char **words, tops_error *error) {
    InspectOptions o = {0};
    const Option own[] = {
        {"--check-frames", .help = "decode every frame, not only the first of each episode",
         .flag = &o.check_frames},
        {"--sheet", "FILE.png", "write a contact sheet of frames", .text = &o.sheet},
        {0},
    };
    DataArguments data;
    const Syntax syntax = {
        "inspect PATH",
        "Describes a dataset, and what training would use of it; or a run; or a policy.",
        1,
        1,
        {own, data_option_list(&data)}};
    Arguments arguments;
    TRY(parse_arguments(arena, words, &syntax, &arguments, error));
    if (arguments.help)
        return TOPS_OK;
    const char *path = arguments.operands.items[0];
    Run run;
    TRY(run_name(arena, path, &run, error));
    bool is_run = file_exists(run.metrics) && file_exists(run.config);
    bool is_policy = file_exists(run.policy) || tensors_recognise(path);
    if ((is_run || is_policy) && (o.sheet || o.check_frames))
        return FAIL(error, TOPS_ERROR_ARGUMENT, "--sheet and --check-frames are for datasets");
    // A slip such as `--sheet demos.hdf5` must not cost the user that file.
    if (o.sheet && fnmatch("*.png", o.sheet, FNM_CASEFOLD) != 0)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "--sheet needs a name that ends in .png, not '%s'",
                    o.sheet);
    if (is_run)
        return inspect_run(arena, &run, arguments.json, error);
    if (is_policy)
        return inspect_policy(arena, path, arguments.json, error);
    o.data = data_description(&data).data;
    TRY(orientation_named(data.description.orientation, &o.orientation, error));
    o.json = arguments.json;
    return inspect_dataset(arena, path, &o, error);
}
