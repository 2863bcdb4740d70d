// The whole job on the built-in tabletop. Each step says which command does the same.
#include "commands.h"
#include "options.h"
#include "output.h"
#include "tabletop.h"
#include "training.h"

#include "base/json.h"
#include "base/threads.h"
#include "report/page.h"
#include "text/encoder.h"

#include <string.h>

typedef struct {
    const char *folder, *data, *report, *text_model;
    Run run;
    bool cameras;
    int64_t episodes, rollouts, seed;
    double minutes;
    Device device;
} Demonstration;

static void heading(int step, const char *text) {
    say(stderr, "%s", "");
    say(stderr, "[%d/5] %s", step, text);
}

static tops_status record(const Demonstration *demo, tops_error *error) {
    heading(1, "Recording a scripted demonstrator on eight tasks (tops record)");
    return tabletop_record((RecordOptions){demo->data, demo->episodes, demo->cameras, demo->seed,
                                           .threads = demo->device.threads},
                           error);
}

// Before the clock starts, so that a slow download does not use up the minutes.
static tops_status fetch_text_model(const Demonstration *demo, tops_error *error) {
    SCOPED_ARENA(scratch);
    Encoder encoder;
    const char *model = demo->text_model ? demo->text_model : DEFAULT_TEXT_MODEL;
    if (strcmp(model, "none") == 0)
        return TOPS_OK;
    say(stderr, "Loading %s, which may first be downloaded.", model);
    return encoder_load(&scratch, model, device_on_host(demo->device).backend, &encoder, error);
}

static tops_status learn(const Demonstration *demo, tops_error *error) {
    SCOPED_ARENA(scratch);
    heading(2, "Training one policy for all of them (tops train)");
    TRY(fetch_text_model(demo, error));
    DataArguments defaults;
    data_option_list(&defaults);
    TrainOptions options = {.lesson = {&demo->data, 1, data_description(&defaults),
                                       .recipe = {.minutes = demo->minutes, .seed = demo->seed},
                                       .device = demo->device, .text_model = demo->text_model},
                            .out = demo->run.folder,
                            .started = clock_seconds()};
    TrainResult result;
    TRY(train_aloud(&scratch, options, &result, error));
    stop_at_once_on_signals();
    return TOPS_OK;
}

static tops_status evaluate(Arena *arena, const Demonstration *demo, bool swaps, json_t **results,
                            tops_error *error) {
    EvalOptions options = {demo->run.policy,   .swaps = swaps,   .episodes = demo->rollouts,
                           .seed = demo->seed, .videos = !swaps, .threads = demo->device.threads};
    Evaluation evaluation;
    const char *path;
    TRY(tabletop_evaluate(arena, options, &evaluation, error));
    evaluation_print(stderr, &evaluation);
    *results = evaluation.results;
    return evaluation_save(arena, &evaluation, demo->run.evaluations, &path, error);
}

static tops_status perform(Arena *arena, const Demonstration *demo, bool as_json,
                           tops_error *error) {
    double began = clock_seconds();
    json_t *results, *swapped, *shown;
    TRY(record(demo, error));
    TRY(learn(demo, error));
    heading(3, "Trying it on what it has not met (tops eval)");
    TRY(evaluate(arena, demo, false, &results, error));
    heading(4, "The control: the same layouts, with another task's instruction (tops eval --swap)");
    TRY(evaluate(arena, demo, true, &swapped, error));
    heading(5, "Writing the report (tops report)");
    TRY(page_write(arena, &demo->run.folder, 1, demo->report, demo->device.threads, &shown, error));
    say(stderr, "Open it in a browser. Then give an instruction of your own:");
    say(stderr, "    ./run tops eval %s --instruction \"pull the top drawer out\"",
        demo->run.folder);
    say(stderr, "%s", "");
    return print_result(
        json_fields({"success", json_incref(json_object_get(results, "success"))},
                    {"interval", json_incref(json_object_get(results, "interval"))},
                    {"episodes", json_incref(json_object_get(results, "episodes"))},
                    {"swapped_success", json_incref(json_object_get(swapped, "success"))},
                    {"seconds", json_real(clock_seconds() - began)},
                    {"policy", json_string(demo->run.policy)},
                    {"report", json_string(demo->report)}),
        as_json, error);
}

tops_status command_demo(Arena *arena, char **words, tops_error *error) {
    Demonstration demo = {.rollouts = USUAL_ROLLOUTS};
    const Option own[] = {
        {"--out", "DIR", "for the data, the run and the report (default: runs/demo)",
         .text = &demo.folder},
        {"--cameras", .help = "see the objects through cameras (in runs/demo-cameras)",
         .flag = &demo.cameras},
        {"--minutes", "M", "of training (default: 1, or 10 with cameras)", .real = &demo.minutes,
         .least = 0.001, .most = 1e6},
        {"--episodes", "N", "demonstrations a task (default: 250, or 100 with cameras)",
         .integer = &demo.episodes, .least = 1, .most = MOST_EPISODES},
        {"--rollouts", "N", "evaluations a task (default: 20)", .integer = &demo.rollouts,
         .least = 1, .most = MOST_EPISODES},
        {"--text-model", "NAME|none", "as for train; none needs no download",
         .text = &demo.text_model},
        {"--seed", "N", "of all randomness (default: 0)", .integer = &demo.seed, .most = MAX_SEED},
        {0}};
    DeviceArguments device;
    const Syntax syntax = {"demo",
                           "Records, trains, evaluates and reports on the built-in tabletop. The "
                           "same command again resumes.",
                           0,
                           0,
                           {own, device_option_list(&device)}};
    Arguments arguments;
    TRY(parse_arguments(arena, words, &syntax, &arguments, error));
    if (arguments.help)
        return TOPS_OK;
    TRY(device_chosen(&device, &demo.device, error));
    if (!demo.folder)
        demo.folder = demo.cameras ? "runs/demo-cameras" : "runs/demo";
    if (!demo.episodes)
        demo.episodes = demo.cameras ? 100 : USUAL_DEMONSTRATIONS;
    if (!demo.minutes)
        demo.minutes = demo.cameras ? 10 : 1;
    demo.data = arena_format(arena, "%s/data", demo.folder);
    demo.report = arena_format(arena, "%s/report.html", demo.folder);
    TRY(run_name(arena, arena_format(arena, "%s/tabletop", demo.folder), &demo.run, error));
    return perform(arena, &demo, arguments.json, error);
}
