#include "training.h"

#include "output.h"

#include "base/threads.h"

#include <inttypes.h>
#include <signal.h>

static volatile sig_atomic_t stop_requested;

static void request_stop(int signal) {
    (void)signal;
    stop_requested = 1;
}

void stop_at_once_on_signals(void) {
    signal(SIGINT, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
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

typedef struct {
    Stage stage;
    double forecast_at; // when to say how long the run will take, or 0
} Shown;

static void announce_budget(const Recipe *recipe, Shown *shown) {
    enum { SECONDS_TO_JUDGE = 3 };
    if (recipe->most_minutes)
        say(stderr,
            "budget   %" PRId64
            " updates for this much data, within %g minutes (see --minutes, --steps)",
            recipe->steps, recipe->most_minutes);
    if (recipe->steps)
        shown->forecast_at = clock_seconds() + SECONDS_TO_JUDGE;
}

static void announce(void *context, const Trainer *trainer, const Position *position) {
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
    announce_budget(&lesson->recipe, context);
    if (position->stage == STAGE_DONE)
        say(stderr, "This run is already finished.");
    else if (position->updates)
        say(stderr, "Resuming after %" PRId64 " updates.", position->updates);
}

static void report(void *context, const TrainProgress *progress) {
    Shown *shown = context;
    if (shown->forecast_at && clock_seconds() >= shown->forecast_at && progress->seconds_left > 0) {
        say(stderr, "time     about %s more on this machine",
            duration(progress->seconds_left).text);
        shown->forecast_at = 0;
    }
    if (progress->stage != shown->stage || progress_is_due())
        progress_show("%-12s %3.0f%%  update %" PRId64 "  loss %.4f  %.0f updates/s  %s left",
                      stage_name(progress->stage), 100 * progress->done, progress->updates,
                      progress->loss, progress->updates_per_second,
                      duration(progress->seconds_left).text);
    shown->stage = progress->stage;
}

tops_status train_aloud(Arena *arena, TrainOptions options, TrainResult *result,
                        tops_error *error) {
    Shown shown = {.stage = STAGE_WARM_UP};
    options.announce = announce;
    options.report = report;
    options.should_stop = should_stop;
    options.context = &shown;
    return train(arena, &options, result, error);
}
