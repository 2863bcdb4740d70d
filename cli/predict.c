// Open-loop error: the policy's chunks against the recorded actions, wherever `step` would plan.
#include "commands.h"
#include "options.h"
#include "output.h"
#include "policies.h"

#include "base/json.h"
#include "base/threads.h"
#include "policy/runner.h"
#include "train/samples.h"
#include "train/seen.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

typedef struct {
    const tops_policy *policy;
    tops_runner *runner;
    Demos demos;
    bool held_out;
    double *sums;    // (tasks + 1, A) of absolute errors; the last row is of all tasks
    int64_t *counts; // (tasks + 1) actions compared

    // For one call.
    tops_input *inputs;
    float *state, *chunk;
    uint8_t *pictures;
} Comparison;

// Reads the data as training did, except where the user says otherwise.
static tops_status load(Arena *arena, Comparison *c, Texts paths, Description description,
                        tops_error *error) {
    const tops_policy *policy = c->policy;
    DataOptions *options = &description.data;
    Orientation orientation;
    TRY(description_inherit(arena, &description, policy, error));
    TRY(orientation_named(description.orientation, &orientation, error));
    if (orientation != policy->orientation)
        return FAIL(error, TOPS_ERROR_DATA, "the policy learned from pictures that are not %s",
                    description.orientation);
    c->held_out = options->holdout > 0;
    options->holdout = 0;
    options->mix = true; // the policy itself refuses what is far from its demonstrations
    const json_t *given_tasks = json_object_get(json_object_get(policy->config, "data"), "task");
    if (!options->task_count && policy->network.task_count == 1 && json_array_size(given_tasks)) {
        options->tasks = &policy->language->wordings[0].text;
        options->task_count = 1;
    }
    return demos_load(arena, paths.items, paths.count, options, &c->demos, error);
}

static tops_status leave_out_seen(Arena *arena, const TensorFile *file, Demos *demos,
                                  tops_error *error) {
    SCOPED_ARENA(scratch);
    SeenEpisodes seen;
    TRY(seen_load(&scratch, file, &seen, error));
    Demo *unseen = NEW(arena, Demo, demos->count);
    TRY(arena_check(arena, error));
    int64_t count = 0;
    for (const Demo *demo = demos->demos; demo < demos->demos + demos->count; demo++)
        if (!seen_has(seen, demos, demo))
            unseen[count++] = *demo;
    demos->demos = unseen;
    demos->count = count;
    return count ? TOPS_OK
                 : FAIL(error, TOPS_ERROR_DATA,
                        "the policy learned from every one of these episodes: pass --holdout 0 to "
                        "compare them anyway");
}

static tops_status prepare(Arena *arena, Comparison *c, tops_error *error) {
    const NetworkConfig *sizes = &c->policy->network;
    TRY(check_demos_fit(&c->demos, c->policy, error));
    if (!*c->demos.tasks[0] && sizes->task_count > 1)
        return FAIL(error, TOPS_ERROR_DATA,
                    "the data has no task text, and the policy has %d tasks: say which with --task",
                    sizes->task_count);
    runner_expect_resized(c->runner);
    c->sums = NEW(arena, double, (c->demos.task_count + 1L) * c->demos.action.size);
    c->counts = NEW(arena, int64_t, c->demos.task_count + 1);
    c->inputs = NEW(arena, tops_input, c->policy->input_count);
    c->state = NEW(arena, float, (int64_t)OBSERVED_FRAMES * sizes->state_size);
    c->pictures = NEW(arena, uint8_t, OBSERVED_FRAMES * image_bytes(sizes) * sizes->camera_count);
    c->chunk = NEW(arena, float, chunk_size(sizes));
    return arena_check(arena, error);
}

// Each input is the recorded frame, with the one before it as history.
static void fill_inputs(const Comparison *c, Sample sample) {
    const Demos *demos = &c->demos;
    tops_input *input = c->inputs;
    float *state = c->state;
    int64_t first = 0, side = demos->image_side;
    for (int i = 0; i < demos->state.part_count; i++, input++) {
        const Part *part = &demos->state.parts[i];
        int64_t size = shape_count(part->shape);
        *input =
            (tops_input){part->key, state, TOPS_FLOAT32, part->shape.rank + 1, {OBSERVED_FRAMES}};
        memcpy(input->shape + 1, part->shape.sizes, part->shape.rank * sizeof(int64_t));
        for (int back = OBSERVED_FRAMES - 1; back >= 0; back--)
            state = mempcpy(state, sample_state(demos, sample_before(sample, back)) + first,
                            size * sizeof(float));
        first += size;
    }
    uint8_t *pictures = c->pictures;
    for (int i = 0; i < demos->camera_count; i++, input++) {
        *input = (tops_input){
            demos->cameras[i].key, pictures, TOPS_UINT8, 4, {OBSERVED_FRAMES, side, side, 3}};
        for (int back = OBSERVED_FRAMES - 1; back >= 0; back--)
            pictures = mempcpy(pictures, sample_picture(demos, sample_before(sample, back), i),
                               3 * side * side);
    }
}

static tops_status compare_episode(Comparison *c, const Demo *demo, tops_error *error) {
    int size = c->demos.action.size;
    bool takes_text = *tops_policy_task(c->policy, 0);
    const char *instruction = takes_text ? c->demos.wordings[demo->wording].text : NULL;
    for (int64_t frame = 0; frame < demo->frames; frame += c->policy->executed) {
        fill_inputs(c, (Sample){demo, frame});
        TRY(error_context(tops_runner_predict(c->runner, c->inputs, c->policy->input_count,
                                              instruction, NULL, c->chunk, error),
                          error, "episode %" PRId64 ", frame %" PRId64, demo->episode,
                          demo->skipped + frame));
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
        if (c->counts[task])
            json_add(&tasks, describe_errors(c, task, "task", json_string(c->demos.tasks[task])));
    json_t *result =
        describe_errors(c, c->demos.task_count, "episodes", json_integer(c->demos.count));
    json_object_update_new(result, json_fields({"held_out", json_boolean(c->held_out)},
                                               {"coordinates", json_texts(c->policy->action_names,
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
    TensorFile file;
    TRY(policy_open_file(arena, policy_path(arena, paths.items[0]), device.name, &file, &policy,
                         error));
    TRY(policy_keep(arena, policy, error));
    Comparison c = {.policy = policy};
    data.description.data.threads = (int)device.threads;
    TRY(load(arena, &c, (Texts){paths.items + 1, paths.count - 1}, data_description(&data), error));
    if (c.held_out)
        TRY(leave_out_seen(arena, &file, &c.demos, error));
    TRY(runner_open(arena, policy, (int)device.threads, seed, &c.runner, error));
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
