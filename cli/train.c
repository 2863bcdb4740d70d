#include "commands.h"
#include "options.h"
#include "output.h"
#include "policies.h"

#include "base/json.h"
#include "base/launch.h"
#include "base/threads.h"
#include "train/train.h"

#include <inttypes.h>
#include <limits.h>
#include <signal.h>

static volatile sig_atomic_t stop_requested;

static void request_stop(int signal) {
    (void)signal;
    stop_requested = 1;
}

// The first signal asks for a checkpoint and a clean end. A second one acts as it usually does.
static void stop_cleanly_on_signals(void) {
    struct sigaction action = {.sa_handler = request_stop, .sa_flags = SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

static bool should_stop(void *context) {
    (void)context;
    return stop_requested;
}

static const char *plural(int64_t count) {
    return count == 1 ? "" : "s";
}

static void announce_data(const Trainer *trainer) {
    const Demos *demos = &trainer->lesson->demos;
    const Language *language = trainer->lesson->language;
    for (int i = 0; i < demos->warning_count; i++)
        say(stderr, "note     %s", demos->warnings[i]);
    say(stderr, "data     %" PRId64 " episode%s, %" PRId64 " frames, %d task%s", demos->count,
        plural(demos->count), demos->frames, demos->task_count, plural(demos->task_count));
    say(stderr, "state    %s (%d numbers)", demos->state.spec, demos->state.size);
    say(stderr, "cameras  %s", demos->camera_spec);
    for (int i = 0; i < demos->cache_count; i++)
        say(stderr, "cache    %s", demos->caches[i]);
    say(stderr, "action   %s (%d numbers, %d learned relative to the state)", demos->action.spec,
        demos->action.size, coding_relative_count(&trainer->coding));
    if (*demos->tasks[0])
        say(stderr, "text     %d wording%s, %s", language->wording_count,
            plural(language->wording_count), language->model ? language->model : "no text model");
}

static void announce(void *context, const Trainer *trainer, const Position *position) {
    (void)context;
    const Lesson *lesson = trainer->lesson;
    const Team *team = lesson->device.team;
    stop_cleanly_on_signals();
    if (!team_leads(team))
        return;
    announce_data(trainer);
    say(stderr, "network  %s (%.1fM parameters), method %s, on %s with %d thread%s",
        lesson->recipe.preset.name, (double)network_parameter_count(trainer->learner.network) / 1e6,
        lesson->recipe.method.name, lesson->device.backend->name, lesson->device.threads,
        plural(lesson->device.threads));
    if (team)
        say(stderr, "team     %d ranks share each batch of %d", team->size,
            lesson->recipe.pace.batch);
    if (position->stage == STAGE_DONE)
        say(stderr, "This run is already finished.");
    else if (position->updates)
        say(stderr, "Resuming after %" PRId64 " updates.", position->updates);
}

static void report(void *context, const TrainProgress *progress) {
    Stage *shown = context;
    if (progress->stage != *shown || progress_is_due())
        progress_show("%-12s %3.0f%%  update %" PRId64 "  loss %.4f  %.0f updates/s  %s left",
                      stage_name(progress->stage), 100 * progress->done, progress->updates,
                      progress->loss, progress->updates_per_second,
                      duration(progress->seconds_left).text);
    *shown = progress->stage;
}

tops_status command_train(Arena *arena, char **words, tops_error *error) {
    Stage shown = STAGE_WARM_UP;
    TrainOptions o = {.started = clock_seconds(),
                      .announce = announce,
                      .report = report,
                      .should_stop = should_stop,
                      .context = &shown};
    const Team *team;
    TRY(launch_join(&team, error)); // first, so that even wrong usage is reported once
    LessonOptions *lesson = &o.lesson;
    RecipeOptions *r = &lesson->recipe;
    DataArguments data;
    Texts rotations = {0};
    const Option own[] = {
        {"--out", "RUN", "the run's folder; the policy is RUN/policy.safetensors", .text = &o.out},
        {"--minutes", "M", "take this long, loading included", .real = &r->minutes, .least = 0.001,
         .most = 1e6},
        {"--steps", "N", "or make this many updates in all", .integer = &r->steps, .least = 2,
         .most = 1e12},
        {"--preset", "small|paper", "the network and its recipe (default: small)",
         .text = &r->preset},
        {"--method", "tops|fm", "TOPS (default), or standard flow matching", .text = &r->method},
        {"--init", "POLICY", "go on from this policy's weights", .text = &lesson->init},
        {"--forget", .help = "with --init: drop its tasks that the data lacks",
         .flag = &lesson->forget},
        {"--targets", "WAY", "learn position targets as relative (to the state) or absolute",
         .text = &data.description.targets},
        {"--rotation", "KIND:N", "learn the rotation at number N of the action in 6-D form",
         .texts = &rotations},
        {"--wordings", "FILE", "a CSV file of more ways to ask for each task",
         .text = &lesson->wordings},
        {"--text-model", "NAME|none", "a sentence encoder on the hub or in a folder",
         .text = &lesson->text_model},
        {"--vision-model", "NAME|none", "the same for the paper's ResNet-18",
         .text = &o.vision_model},
        {"--batch", "N", "samples in an update", .integer = &r->batch, .least = 1, .most = 65536},
        {"--horizon", "N", "actions in a chunk (default: 16)", .integer = &r->horizon, .least = 1,
         .most = MAX_CHUNK_SIZE},
        {"--rate", "R", "the peak learning rate", .real = &r->rate, .least = 1e-9, .most = 1e9},
        {"--seed", "N", "of all randomness (default: 0)", .integer = &r->seed, .most = MAX_SEED},
        {"--checkpoint-every", "S", "seconds between checkpoints (default: 30 or more)",
         .real = &o.checkpoint_seconds, .least = 0.001, .most = 1e6},
        {0},
    };
    DeviceArguments device;
    const Syntax syntax = {"train DATA... --out RUN",
                           "Learns one policy from the datasets. The same command again resumes.",
                           1,
                           INT_MAX,
                           {own, data_option_list(&data), device_option_list(&device)}};
    Arguments arguments;
    TRY(parse_arguments(arena, words, &syntax, &arguments, error));
    if (arguments.help)
        return TOPS_OK;
    if (!o.out)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "train needs --out RUN, the folder to write to");
    lesson->datasets = arguments.operands.items;
    lesson->dataset_count = arguments.operands.count;
    lesson->description = data_description(&data);
    lesson->description.rotations = rotations.items;
    lesson->description.rotation_count = rotations.count;
    if (lesson->init)
        lesson->init = policy_path(arena, lesson->init);
    if (!team_leads(team))
        lesson->description.data.report = NULL;
    if (!device.threads) // the machine's other ranks rest while one decodes
        lesson->decoding_threads = MIN(cores_available(), MAX_THREADS);
    device.team = team;
    TRY(device_chosen(&device, &lesson->device, error));

    TrainResult result;
    TRY(train(arena, &o, &result, error));
    if (!team_leads(team))
        return TOPS_OK;
    return print_result(json_fields({"policy", json_string(result.policy)},
                                    {"updates", json_integer(result.position.updates)},
                                    {"loss", json_real(result.position.loss)},
                                    {"seconds", json_real(result.position.seconds)}),
                        arguments.json, error);
}
