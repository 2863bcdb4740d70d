#include "commands.h"
#include "options.h"
#include "output.h"
#include "policies.h"
#include "tabletop.h"

#include "train/run.h"

#include <string.h>

// NULL unless the file is a run's own policy.
static const char *evaluations_beside(Arena *arena, const char *policy) {
    const char *name = basename(policy);
    const char *folder =
        name == policy ? "." : arena_format(arena, "%.*s", (int)(name - policy - 1), policy);
    Run run;
    if (!folder || run_name(arena, folder, &run, NULL) != TOPS_OK)
        return NULL;
    bool is_own = file_exists(run.config) && strcmp(name, basename(run.policy)) == 0;
    return is_own ? run.evaluations : NULL;
}

tops_status command_eval(Arena *arena, char **words, tops_error *error) {
    EvalOptions o = {.episodes = USUAL_ROLLOUTS, .videos = -1};
    const char *out = NULL;
    const Option own[] = {
        {"--episodes", "N", "a task (default: 20)", .integer = &o.episodes, .least = 1,
         .most = MOST_EPISODES},
        {"--instruction", "TEXT", "say this, at the table of the task that it selects",
         .text = &o.instruction},
        {"--task", "TEXT", "only this task, whatever the instruction selects", .text = &o.task},
        {"--swap", .help = "as a control, give each task the instructions of another",
         .flag = &o.swaps},
        {"--nearest", .help = "take the nearest task in place of a refusal",
         .flag = &o.takes_nearest},
        {"--solver", "NAME", "schedule, euler or midpoint, in place of the policy's own",
         .text = &o.solver},
        {"--steps", "N", "of the solver, in place of the policy's own", .integer = &o.steps,
         .least = 1, .most = MAX_SOLVER_STEPS},
        {"--seed", "N", "of the layouts and the source samples (default: 0)", .integer = &o.seed,
         .most = MAX_SEED},
        {"--out", "FOLDER", "for the results and videos (default: RUN/evaluations)", .text = &out},
        {"--videos", "N", "film each task's first episodes (default: 1)", .integer = &o.videos,
         .most = 100},
        {0}};
    DeviceArguments device;
    const Syntax syntax = {"eval POLICY",
                           "Runs the policy on the built-in tabletop, with layouts and wordings "
                           "that no recording has.",
                           1,
                           1,
                           {own, device_option_list(&device)}};
    Arguments arguments;
    TRY(parse_arguments(arena, words, &syntax, &arguments, error));
    if (arguments.help)
        return TOPS_OK;
    o.policy = policy_path(arena, arguments.operands.items[0]);
    out = out ? out : evaluations_beside(arena, o.policy);
    if (o.swaps && o.instruction)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "give --swap or --instruction, not both");
    if (o.instruction && !text_is_utf8(o.instruction))
        return FAIL(error, TOPS_ERROR_ARGUMENT, "--instruction is not UTF-8");
    if (o.videos > 0 && !out)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "--videos needs --out FOLDER, or a run's policy");
    if (o.videos < 0)
        o.videos = out != NULL;
    Device chosen;
    TRY(device_chosen(&device, &chosen, error));
    o.device = device.name;
    o.threads = chosen.threads;

    Evaluation evaluation;
    TRY(tabletop_evaluate(arena, o, &evaluation, error));
    // First, so that a folder that cannot be written loses nothing.
    if (arguments.json)
        TRY(print_result(json_incref(evaluation.results), true, error));
    else
        evaluation_print(stdout, &evaluation);
    if (!out)
        return TOPS_OK;
    const char *path;
    TRY(evaluation_save(arena, &evaluation, out, &path, error));
    say(stderr, "Saved as %s%s.", path, evaluation.film_count ? ", with videos beside it" : "");
    return TOPS_OK;
}
