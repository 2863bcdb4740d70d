// Times whole policy calls and whole training updates, batch making included.
#include "commands.h"
#include "options.h"
#include "output.h"
#include "policies.h"

#include "base/json.h"
#include "base/threads.h"
#include "train/export.h"

#include <math.h>
#include <stdlib.h>

// Without a policy: a two-finger arm, at the size of the paper's actions.
static const NetworkConfig usual_sizes = {
    .state_size = 8, .action_size = 10, .task_count = 1, .horizon = 16};

typedef struct {
    Device device;
    double seconds; // for each measurement
    int64_t batch;
    bool calls_only;
} Settings;

// Smooth random motion, with a name for each number.
static Signal invent_signal(Arena *arena, const char *key, int size, int64_t frames, Rng rng) {
    float *values = NEW(arena, float, frames *size);
    const char **names = NEW(arena, const char *, size);
    const Part *part =
        arena_copy(arena, &(Part){.key = key, .shape = SHAPE(size)}, 1, sizeof(Part));
    if (arena->failed)
        return (Signal){0};
    rng_normals(&rng, values, frames * size);
    for (int64_t i = size; i < frames * size; i++)
        values[i] = 0.95f * values[i - size] + 0.3f * values[i];
    for (int i = 0; i < size; i++)
        names[i] = key;
    return (Signal){key, 1, part, size, names, values};
}

// One task is enough: more change neither a call's work nor an update's.
static tops_status invent_trainer(Arena *arena, const char *preset, const NetworkConfig *sizes,
                                  const Settings *settings, Trainer *trainer, tops_error *error) {
    enum { FRAMES = 1024 };
    static const Demo demo = {.frames = FRAMES};
    static const char *const task = "";
    Demos *demos = NEW(arena, Demos, 1);
    TRY(arena_check(arena, error));
    *demos = (Demos){invent_signal(arena, "state", sizes->state_size, FRAMES, rng_new(1)),
                     invent_signal(arena, "action", sizes->action_size, FRAMES, rng_new(2)),
                     FRAMES,
                     1,
                     &demo,
                     .task_count = 1,
                     .tasks = &task};
    TRY(arena_check(arena, error));
    Recipe recipe;
    RecipeOptions options = {preset, .batch = settings->batch, .horizon = sizes->horizon};
    TRY(recipe_choose(&options, &recipe, error));
    TRY(trainer_create(arena, demos, &recipe, settings->device, trainer, error));
    // A fitted flow, so that samples cost what they do in the continuation, the dearer stage.
    FlowSamples chunks = trainer->windows.chunks;
    return flow_fit(arena, chunk_size(sizes), 1, chunks, chunks, 0, settings->device.threads,
                    &trainer->flow, error);
}

typedef tops_status Work(void *context, int64_t repeat, tops_error *error);

typedef struct {
    double median, p99; // milliseconds
} Timing;

static int compare_times(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static tops_status time_work(Work *work, void *context, double seconds, Timing *timing,
                             tops_error *error) {
    enum { WARM_UPS = 3, FEWEST = 5, MOST = 1000000 };
    SCOPED_ARENA(scratch);
    double *times = NEW(&scratch, double, MOST);
    TRY(arena_check(&scratch, error));
    for (int i = 0; i < WARM_UPS; i++)
        TRY(work(context, i, error));
    int64_t count = 0;
    for (double end = clock_seconds() + seconds;
         count < FEWEST || (count < MOST && clock_seconds() < end); count++) {
        double began = clock_seconds();
        TRY(work(context, WARM_UPS + count, error));
        times[count] = 1000 * (clock_seconds() - began);
    }
    qsort(times, count, sizeof(double), compare_times);
    *timing = (Timing){times[count / 2], times[(int64_t)ceil(0.99 * (double)count) - 1]};
    return TOPS_OK;
}

static tops_status one_update(void *trainer, int64_t repeat, tops_error *error) {
    double loss;
    return trainer_update(trainer, repeat, repeat, 0, &loss, error);
}

typedef struct {
    const tops_policy *policy;
    tops_runner *runner;
    tops_input *inputs;
    float *state, *chunk;
} Call;

// Each call sees another state from the demonstrated range.
static tops_status one_call(void *context, int64_t repeat, tops_error *error) {
    const Call *call = context;
    const Extent *extent = &call->policy->envelope.state;
    Rng rng = rng_new(repeat);
    for (int i = 0; i < extent->size; i++)
        call->state[i] =
            extent->low[i] + (float)rng_uniform(&rng) * (extent->high[i] - extent->low[i]);
    return tops_runner_predict(call->runner, call->inputs, call->policy->input_count,
                               call->policy->selector.tasks[0], NULL, call->chunk, error);
}

static tops_status time_calls(const tops_policy *policy, const Settings *settings, json_t *row,
                              tops_error *error) {
    SCOPED_ARENA(arena);
    Call call = {policy,
                 .inputs =
                     arena_copy(&arena, policy->inputs, policy->input_count, sizeof(tops_input)),
                 .state = NEW(&arena, float, policy->network.state_size),
                 .chunk = NEW(&arena, float, chunk_size(&policy->network))};
    TRY(open_runner(&arena, policy, settings->device.threads, 0, &call.runner, error));
    for (int i = 0, first = 0; i < policy->input_count; first += input_size(&call.inputs[i++]))
        call.inputs[i].data = call.state + first;
    Timing timing;
    TRY(time_work(one_call, &call, settings->seconds, &timing, error));
    json_object_update_new(
        row,
        json_fields({"evaluations", json_integer(tops_runner_evaluations(call.runner))},
                    {"call_ms", json_real(timing.median)}, {"call_p99_ms", json_real(timing.p99)}));
    return TOPS_OK;
}

static tops_status time_updates(Trainer *trainer, const Settings *settings, json_t *row,
                                tops_error *error) {
    Timing timing;
    int batch = trainer->recipe.preset.batch;
    TRY(time_work(one_update, trainer, settings->seconds, &timing, error));
    json_object_update_new(
        row,
        json_fields({"batch", json_integer(batch)}, {"update_ms", json_real(timing.median)},
                    {"update_p99_ms", json_real(timing.p99)},
                    {"samples_per_second", json_integer(lround(1000 * batch / timing.median))}));
    return TOPS_OK;
}

// `policy` is NULL to time one that has barely trained, which costs the same.
static tops_status bench_preset(const char *preset, tops_policy *policy, const Settings *settings,
                                json_t **rows, tops_error *error) {
    SCOPED_ARENA(arena);
    Trainer trainer;
    json_t *row = arena_json(&arena, json_fields({"preset", json_string(preset)}));
    say(stderr, "Timing %s", preset);
    if (!policy || !settings->calls_only)
        TRY(invent_trainer(&arena, preset, policy ? &policy->network : &usual_sizes, settings,
                           &trainer, error));
    if (!settings->calls_only)
        TRY(time_updates(&trainer, settings, row, error));
    if (!policy) {
        TensorFile file;
        TRY(one_update(&trainer, 0, error)); // so that no layer is still all zeros
        TRY(trainer_export(&trainer, &(DataOptions){0}, 0, &arena, &file, error));
        TRY(policy_from_tensors(&file, settings->device.backend, &policy, error));
        TRY(keep_policy(&arena, policy, error));
    }
    TRY(time_calls(policy, settings, row, error));
    json_add(rows, json_incref(row));
    return TOPS_OK;
}

static tops_status bench_file(Arena *arena, const char *path, const char *device,
                              const Settings *settings, json_t **rows, tops_error *error) {
    tops_policy *policy;
    const char *preset;
    TRY(open_policy(arena, path, device, &policy, error));
    if (json_unpack(policy->config, "{s:{s:s}}", "training", "preset", &preset) != 0)
        return FAIL(error, TOPS_ERROR_DATA, "%s does not name its preset", path);
    return bench_preset(preset, policy, settings, rows, error);
}

tops_status command_bench(Arena *arena, char **words, tops_error *error) {
    Settings settings = {.seconds = 2};
    const Option own[] = {
        {"--seconds", "S", "for each measurement (default: 2)", .real = &settings.seconds,
         .least = 0.001, .most = 3600},
        {"--batch", "N", "samples in an update (default: the preset's)", .integer = &settings.batch,
         .least = 1, .most = 65536},
        {"--calls-only", .help = "do not time training", .flag = &settings.calls_only},
        {0},
    };
    DeviceArguments device;
    const Syntax syntax = {
        "bench [POLICY]",
        "Times policy calls and training updates, of a policy or of each preset.",
        0,
        1,
        {own, device_option_list(&device)}};
    Arguments arguments;
    TRY(parse_arguments(arena, words, &syntax, &arguments, error));
    if (arguments.help)
        return TOPS_OK;
    TRY(device_chosen(&device, &settings.device, error));

    json_auto_t *rows = json_array();
    if (arguments.operands.count)
        TRY(bench_file(arena, arguments.operands.items[0], device.name, &settings, &rows, error));
    for (int i = 0; preset_name(i) && !arguments.operands.count; i++)
        TRY(bench_preset(preset_name(i), NULL, &settings, &rows, error));
    return print_result(json_fields({"device", json_string(settings.device.backend->name)},
                                    {"threads", json_integer(settings.device.threads)},
                                    {"results", json_incref(rows)}),
                        arguments.json, error);
}
