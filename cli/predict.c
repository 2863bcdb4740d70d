// Open-loop error: the policy's chunks against the recorded actions, wherever `step` would plan.
#include "commands.h"
#include "options.h"
#include "output.h"
#include "policies.h"

#include "base/json.h"
#include "base/threads.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

typedef struct {
    const tops_policy *policy;
    tops_runner *runner;
    Demos demos;
    const char **instructions; // for each of the demonstrations' tasks
    double *sums;              // (tasks + 1, A) of absolute errors; the last row is of all tasks
    int64_t *counts;           // (tasks + 1) actions compared
    float *chunk;
} Comparison;

static json_t *recorded(const tops_policy *policy, const char *option) {
    return json_object_get(json_object_get(policy->config, "data"), option);
}

// Reads the data as training did, except where the user says otherwise.
static DataOptions choose_options(const tops_policy *policy, const DataArguments *arguments) {
    DataOptions options = data_options(arguments);
    if (!options.state)
        options.state = json_string_value(recorded(policy, "state"));
    if (!options.action)
        options.action = json_string_value(recorded(policy, "action"));
    if (!options.cameras)
        options.cameras = json_string_value(recorded(policy, "cameras"));
    if (arguments->action_shift < 0)
        options.action_shift = (int)json_integer_value(recorded(policy, "action_shift"));
    if (!options.task_count && policy->selector.count == 1 &&
        json_array_size(recorded(policy, "task"))) {
        options.tasks = policy->selector.tasks;
        options.task_count = 1;
    }
    return options;
}

// Unlike the option, a recorded renaming need not apply to this dataset.
static const char *renamed(const tops_policy *policy, const char *task) {
    size_t index, length = strlen(task);
    json_t *entry;
    json_array_foreach (recorded(policy, "rename"), index, entry) {
        const char *rename = json_string_value(entry);
        if (rename && strncmp(rename, task, length) == 0 && rename[length] == '=')
            return rename + length + 1;
    }
    return task;
}

static tops_status prepare(Arena *arena, Comparison *c, tops_error *error) {
    const NetworkConfig *sizes = &c->policy->network;
    int tasks = c->demos.task_count;
    if (c->demos.action.size != sizes->action_size)
        return FAIL(error, TOPS_ERROR_DATA,
                    "the data's actions have %d numbers, and the policy's have %d",
                    c->demos.action.size, sizes->action_size);
    if (!*c->demos.tasks[0] && sizes->task_count > 1)
        return FAIL(error, TOPS_ERROR_DATA,
                    "the data has no task text, and the policy has %d tasks: say which with --task",
                    sizes->task_count);
    c->instructions = NEW(arena, const char *, tasks);
    c->sums = NEW(arena, double, (tasks + 1L) * sizes->action_size);
    c->counts = NEW(arena, int64_t, tasks + 1);
    c->chunk = NEW(arena, float, chunk_size(sizes));
    TRY(arena_check(arena, error));
    bool takes_text = *c->policy->selector.tasks[0];
    for (int task = 0; task < tasks && takes_text; task++)
        c->instructions[task] = renamed(c->policy, c->demos.tasks[task]);
    return TOPS_OK;
}

static tops_status compare_episode(Comparison *c, const Demo *demo, tops_error *error) {
    int size = c->demos.action.size;
    for (int64_t frame = 0; frame < demo->frames; frame += c->policy->executed) {
        SCOPED_ARENA(scratch);
        tops_input *inputs;
        TRY(recorded_inputs(&scratch, &c->demos, demo, frame, &inputs, error));
        TRY(error_context(tops_runner_predict(c->runner, inputs, c->demos.state.part_count,
                                              c->instructions[demo->task], NULL, c->chunk, error),
                          error, "episode %td, frame %" PRId64, demo - c->demos.demos, frame));
        const float *actions = c->demos.action.values + (demo->start + frame) * size;
        int64_t rows = MIN(c->policy->network.horizon, demo->frames - frame);
        const int64_t totals[] = {demo->task, c->demos.task_count};
        for (int t = 0; t < LENGTH(totals); t++) {
            for (int64_t i = 0; i < rows * size; i++)
                c->sums[totals[t] * size + i % size] += fabsf(c->chunk[i] - actions[i]);
            c->counts[totals[t]] += rows;
        }
    }
    return TOPS_OK;
}

// The mean error in each coordinate, and over all of them on the network's scale of -1 to 1.
static json_t *describe_errors(const Comparison *c, int64_t row, const char *key, json_t *value) {
    int size = c->demos.action.size;
    json_t *errors = json_array();
    double scaled = 0;
    for (int j = 0; j < size; j++) {
        double mean = c->sums[row * size + j] / (double)c->counts[row];
        scaled += mean / c->policy->envelope.action.scale[j] / size;
        json_add(&errors, json_real(mean));
    }
    return json_fields({key, value}, {"error", json_real(scaled)}, {"coordinate_errors", errors});
}

static json_t *describe(const Comparison *c) {
    json_t *tasks = json_array();
    for (int task = 0; task < c->demos.task_count; task++)
        json_add(&tasks, describe_errors(c, task, "task", json_string(c->demos.tasks[task])));
    json_t *result =
        describe_errors(c, c->demos.task_count, "episodes", json_integer(c->demos.count));
    json_object_update_new(result, json_fields({"coordinates", json_texts(c->policy->action_names,
                                                                          c->demos.action.size)},
                                               {"tasks", tasks}));
    return result;
}

tops_status command_predict(Arena *arena, char **words, tops_error *error) {
    int64_t seed = 0;
    const Option own[] = {
        {"--seed", "N", "of the source samples (default: 0)", .integer = &seed, .most = MAX_SEED},
        {0}};
    DataArguments data;
    DeviceArguments device;
    const Syntax syntax = {"predict POLICY DATA...",
                           "Mean absolute error of the policy's chunks against recorded actions.",
                           2,
                           INT32_MAX,
                           {own, data_option_list(&data), device_option_list(&device)}};
    Arguments arguments;
    TRY(parse_arguments(arena, words, &syntax, &arguments, error));
    if (arguments.help)
        return TOPS_OK;

    tops_policy *policy;
    Texts paths = arguments.operands;
    TRY(open_policy(arena, paths.items[0], device.name, &policy, error));
    Comparison c = {.policy = policy};
    DataOptions options = choose_options(policy, &data);
    TRY(demos_load(arena, paths.items + 1, paths.count - 1, &options, &c.demos, error));
    TRY(open_runner(arena, policy, (int)device.threads, seed, &c.runner, error));
    TRY(prepare(arena, &c, error));

    double began = clock_seconds();
    for (int64_t done = 1; done <= c.demos.count; done++) {
        TRY(compare_episode(&c, &c.demos.demos[done - 1], error));
        double rate = (double)done / (clock_seconds() - began);
        if (progress_is_due())
            progress_show("episode %" PRId64 " of %" PRId64 "  %.1f episodes/s  %s left", done,
                          c.demos.count, rate,
                          duration((double)(c.demos.count - done) / rate).text);
    }
    return print_result(describe(&c), arguments.json, error);
}
