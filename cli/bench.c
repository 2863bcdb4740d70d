// Times whole policy calls and whole training updates, batch making included.
#include "commands.h"
#include "invent.h"
#include "options.h"
#include "output.h"
#include "policies.h"

#include "base/json.h"
#include "base/threads.h"
#include "train/batch.h"
#include "train/export.h"
#include "train/lesson.h"
#include "train/start.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    Device device;
    double seconds; // for each measurement
    int64_t batch, cameras;
    bool calls_only;
} Settings;

typedef tops_status Work(void *context, int64_t repeat, tops_error *error);

typedef struct {
    double mean, median, p99; // milliseconds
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
    double total = 0;
    for (int64_t i = 0; i < count; i++)
        total += times[i];
    qsort(times, count, sizeof(double), compare_times);
    *timing = (Timing){total / (double)count, times[count / 2],
                       times[(int64_t)ceil(0.99 * (double)count) - 1]};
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
                               tops_policy_task(call->policy, 0), NULL, call->chunk, error);
}

static tops_status time_calls(const tops_policy *policy, const Settings *settings, json_t *row,
                              tops_error *error) {
    SCOPED_ARENA(arena);
    Call call = {policy,
                 .inputs =
                     arena_copy(&arena, policy->inputs, policy->input_count, sizeof(tops_input)),
                 .state = NEW(&arena, float, policy->network.state_size),
                 .chunk = NEW(&arena, float, chunk_size(&policy->network))};
    TRY(runner_open(&arena, policy, settings->device.threads, 0, &call.runner, error));
    const float *state = call.state;
    for (tops_input *input = call.inputs; input < call.inputs + policy->input_count; input++) {
        bool is_camera = input->type == TOPS_UINT8;
        input->data = is_camera ? (const void *)invent_pixels(&arena, input_size(input)) : state;
        state += is_camera ? 0 : input_size(input);
    }
    TRY(arena_check(&arena, error));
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
    int batch = trainer->lesson->recipe.pace.batch;
    TRY(time_work(one_update, trainer, settings->seconds, &timing, error));
    json_object_update_new(
        row, json_fields(
                 {"batch", json_integer(batch)},
                 {"draws", json_integer(trainer->lesson->recipe.pace.draws)},
                 {"update_ms", json_real(timing.median)}, {"update_p99_ms", json_real(timing.p99)},
                 {"samples_per_second", json_integer(lround(1000 * batch / timing.median))}));
    return TOPS_OK;
}

static tops_status invent_trainer(Arena *arena, const char *preset, const NetworkConfig *sizes,
                                  const Settings *settings, Trainer *trainer, tops_error *error) {
    Lesson *lesson;
    RecipeOptions recipe = {preset, .batch = settings->batch, .horizon = sizes->horizon};
    TRY(invent_lesson(arena, &recipe, sizes, settings->device, &lesson, error));
    TRY(trainer_create(arena, lesson, trainer, error));
    TRY(trainer_start(trainer, "none", error));

    // A fitted flow, so that samples cost what they do in the continuation, the dearer stage.
    Sample *samples;
    int64_t count;
    float *values;
    FlowSamples chunks;
    TRY(samples_spread(arena, &lesson->demos, lesson->demos.frames, &samples, &count, error));
    TRY(batch_chunks(trainer, arena, samples, count, &values, &chunks, error));
    const Flow *flow;
    TRY(flow_fit(arena, chunk_size(sizes), 1, chunks, chunks, 0, settings->device.threads, &flow,
                 error));
    return trainer_set_flow(trainer, flow, error);
}

// A policy that has made one update, so that no layer is still all zeros, costs what any other
// does.
static tops_status invent_policy(Arena *arena, Trainer *trainer, tops_policy **policy,
                                 tops_error *error) {
    TensorFile file;
    TRY(one_update(trainer, 0, error));
    TRY(trainer_export(trainer, 1, arena, &file, error));
    TRY(policy_from_tensors(&file, trainer->learner.backend, policy, error));
    return policy_keep(arena, *policy, error);
}

// Of the policy if there is one, and otherwise of the preset.
static tops_status bench(tops_policy *policy, const char *preset, const Settings *settings,
                         json_t **rows, tops_error *error) {
    SCOPED_ARENA(arena);
    // An arm with two fingers, at the size of the paper's actions.
    NetworkConfig usual = {
        .horizon = 16, .state_size = 8, .camera_count = (int)settings->cameras, .action_size = 10};
    const NetworkConfig *sizes = policy ? &policy->network : &usual;
    json_t *row = arena_json(&arena, json_fields({"preset", json_string(preset)},
                                                 {"cameras", json_integer(sizes->camera_count)}));
    Trainer trainer;
    say(stderr, "Timing %s", preset);
    if (!policy || !settings->calls_only)
        TRY(invent_trainer(&arena, preset, sizes, settings, &trainer, error));
    if (!settings->calls_only)
        TRY(time_updates(&trainer, settings, row, error));
    if (!policy)
        TRY(invent_policy(&arena, &trainer, &policy, error));
    TRY(time_calls(policy, settings, row, error));
    json_add(rows, json_incref(row));
    return TOPS_OK;
}

typedef struct {
    Trainer trainer;
    uint8_t *pictures; // of one batch
} Loader;

static void write_crops(const void *context, int64_t begin, int64_t end) {
    const Loader *loader = context;
    const NetworkConfig *sizes = &loader->trainer.network;
    for (int64_t i = begin; i < end; i++)
        crop_write(
            loader->trainer.learner.batch.crops[i % sizes->camera_count][i / sizes->camera_count],
            sizes->image_side, loader->pictures + i * image_bytes(sizes));
}

// An update makes the crops itself, but they are part of what a loader does.
static tops_status one_batch(void *context, int64_t repeat, tops_error *error) {
    (void)error;
    Loader *loader = context;
    batch_draw(&loader->trainer, repeat);
    parallel_for(loader->trainer.lesson->device.threads, loader->trainer.pictures.slots,
                 write_crops, loader);
    return TOPS_OK;
}

// Batches as `paper` takes them, which is the most that any preset asks of the data.
static tops_status bench_data(Arena *arena, const char *path, const Settings *settings, bool json,
                              tops_error *error) {
    DataArguments defaults;
    data_option_list(&defaults);
    LessonOptions options = {&path,
                             1,
                             data_description(&defaults),
                             {"paper", .batch = settings->batch},
                             device_on_host(settings->device),
                             .text_model = "none"};
    Lesson lesson;
    Loader loader;
    Timing timing;
    double began = clock_seconds();
    TRY(lesson_prepare(arena, &options, &lesson, error));
    double loading = clock_seconds() - began;
    TRY(trainer_create(arena, &lesson, &loader.trainer, error));
    loader.pictures =
        arena_alloc(arena, loader.trainer.pictures.slots, image_bytes(&loader.trainer.network));
    TRY(arena_check(arena, error));
    TRY(time_work(one_batch, &loader, settings->seconds, &timing, error));
    double rate = 1000 * lesson.recipe.pace.batch / timing.mean;
    return print_result(json_fields({"threads", json_integer(settings->device.threads)},
                                    {"load_seconds", json_real(loading)},
                                    {"batch_samples_per_second", json_integer(lround(rate))}),
                        json, error);
}

tops_status command_bench(Arena *arena, char **words, tops_error *error) {
    Settings settings = {.seconds = 2};
    const char *data = NULL;
    const Option own[] = {
        {"--seconds", "S", "for each measurement (default: 2)", .real = &settings.seconds,
         .least = 0.001, .most = 3600},
        {"--batch", "N", "samples in an update (default: the preset's)", .integer = &settings.batch,
         .least = 1, .most = 65536},
        {"--cameras", "N", "of the presets, when no policy is given (default: 0)",
         .integer = &settings.cameras, .most = MAX_CAMERAS},
        {"--data", "DATASET", "time loading this dataset and drawing batches from it instead",
         .text = &data},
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

    if (data)
        return arguments.operands.count
                   ? FAIL(error, TOPS_ERROR_ARGUMENT, "give a policy or --data, not both")
                   : bench_data(arena, data, &settings, arguments.json, error);

    json_auto_t *rows = json_array();
    tops_policy *policy = NULL;
    if (arguments.operands.count) {
        const char *where = settings.device.backend->gpu ? "cuda" : device.name;
        TRY(open_policy(arena, arguments.operands.items[0], where, &policy, error));
        TRY(bench(policy, policy->preset, &settings, &rows, error));
    }
    for (int i = 0; preset_name(i) && !policy; i++)
        TRY(bench(NULL, preset_name(i), &settings, &rows, error));
    return print_result(json_fields({"device", json_string(settings.device.backend->name)},
                                    {"threads", json_integer(settings.device.threads)},
                                    {"results", json_incref(rows)}),
                        arguments.json, error);
}
