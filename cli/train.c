#include "commands.h"
#include "options.h"
#include "output.h"

#include "base/json.h"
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

static void announce(void *context, const Trainer *trainer, const Position *position) {
    (void)context;
    const Demos *demos = trainer->demos;
    const Recipe *recipe = &trainer->recipe;
    say(stderr, "data     %" PRId64 " episodes, %" PRId64 " frames, %d task%s", demos->count,
        demos->frames, demos->task_count, demos->task_count == 1 ? "" : "s");
    for (int i = 0; i < demos->warning_count; i++)
        say(stderr, "warning  %s", demos->warnings[i]);
    say(stderr, "state    %s (%d numbers)", demos->state.spec, demos->state.size);
    say(stderr, "action   %s (%d numbers)", demos->action.spec, demos->action.size);
    say(stderr, "network  %s (%.1fM parameters), method %s, on %s with %d thread%s",
        recipe->preset.name, (double)network_parameter_count(trainer->learner.network) / 1e6,
        recipe->method.name, trainer->device.backend->name, trainer->device.threads,
        trainer->device.threads == 1 ? "" : "s");
    if (position->stage == STAGE_DONE)
        say(stderr, "This run is already finished.");
    else if (position->updates)
        say(stderr, "Resuming after %" PRId64 " updates.", position->updates);
    stop_cleanly_on_signals();
}

static bool report(void *context, const TrainProgress *progress) {
    Stage *shown = context;
    if (progress->stage != *shown || progress_is_due())
        progress_show("%-12s %3.0f%%  update %" PRId64 "  loss %.4f  %.0f updates/s  %s left",
                      stage_name(progress->stage), 100 * progress->done, progress->updates,
                      progress->loss, progress->updates_per_second,
                      duration(progress->seconds_left).text);
    *shown = progress->stage;
    return !stop_requested;
}

tops_status command_train(Arena *arena, char **words, tops_error *error) {
    Stage shown = STAGE_WARM_UP;
    TrainOptions o = {
        .started = clock_seconds(), .announce = announce, .report = report, .context = &shown};
    RecipeOptions *r = &o.recipe;
    const Option own[] = {
        {"--out", "RUN", "the run's folder; the policy is RUN/policy.safetensors", .text = &o.out},
        {"--minutes", "M", "take this long, loading included", .real = &r->minutes, .least = 0.001,
         .most = 1e6},
        {"--steps", "N", "or make this many updates in all", .integer = &r->steps, .least = 2,
         .most = 1e12},
        {"--preset", "small|paper", "the network and its recipe (default: small)",
         .text = &r->preset},
        {"--method", "tops|fm", "TOPS (default), or standard flow matching", .text = &r->method},
        {"--batch", "N", "samples in an update", .integer = &r->batch, .least = 1, .most = 65536},
        {"--horizon", "N", "actions in a chunk (default: 16)", .integer = &r->horizon, .least = 1,
         .most = MAX_CHUNK_SIZE},
        {"--rate", "R", "the peak learning rate", .real = &r->rate, .least = 1e-9, .most = 1e9},
        {"--seed", "N", "of all randomness (default: 0)", .integer = &r->seed, .most = MAX_SEED},
        {"--checkpoint-every", "S", "seconds between checkpoints (default: 30 or more)",
         .real = &o.checkpoint_seconds, .least = 0.001, .most = 1e6},
        {0},
    };
    DataArguments data;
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
    o.datasets = arguments.operands.items;
    o.dataset_count = arguments.operands.count;
    o.data = data_options(&data);
    TRY(device_chosen(&device, &o.device, error));

    TrainResult result;
    TRY(train(arena, &o, &result, error));
    return print_result(json_fields({"policy", json_string(result.policy)},
                                    {"updates", json_integer(result.position.updates)},
                                    {"loss", json_real(result.position.loss)},
                                    {"seconds", json_real(result.position.seconds)}),
                        arguments.json, error);
}
