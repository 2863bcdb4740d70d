// Evaluating a policy: which rollouts to play, with which instructions, and what they come to.
#include "base/json.h"
#include "policy/runner.h"
#include "sim/figures.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    Arena *arena;
    const EvalOptions *options;
    tops_policy *policy;
    tops_solver solver;
    int steps;
    Rollout *rollouts;
    int64_t count;
    Progress progress;
} Trial;

static tops_status open_runner(Arena *arena, const Trial *trial, tops_runner **runner,
                               tops_error *error) {
    TRY(runner_open(arena, trial->policy, 1, 0, runner, error));
    tops_runner_set_nearest(*runner, trial->options->takes_nearest);
    return tops_runner_set_solver(*runner, trial->solver, trial->steps, error);
}

// The policy's number for a task of the tabletop, which a renamed task keeps as a wording.
static int policy_task(const tops_policy *policy, int task) {
    const Language *language = policy->language;
    for (int i = 0; i < language->wording_count; i++)
        if (strcmp(language->wordings[i].text, tasks[task].wordings[0]) == 0)
            return language->wordings[i].task;
    return NO_TASK;
}

// Without --task, the instruction says which table to set.
static tops_status choose_tasks(const Trial *trial, bool chosen[TASKS], tops_error *error) {
    const EvalOptions *options = trial->options;
    if (options->task) {
        int task;
        TRY(task_named(options->task, &task, error));
        chosen[task] = true;
        return TOPS_OK;
    }
    int selected = NO_TASK, count = 0;
    if (options->instruction) {
        SCOPED_ARENA(scratch);
        tops_runner *runner;
        float confidence;
        TRY(open_runner(&scratch, trial, &runner, error));
        TRY(tops_runner_select(runner, options->instruction, &selected, &confidence, error));
    }
    for (int task = 0; task < TASKS; task++) {
        int own = policy_task(trial->policy, task);
        count += chosen[task] = options->instruction ? own == selected : own != NO_TASK;
    }
    if (count == 0)
        return FAIL(error, TOPS_ERROR_DATA,
                    "the policy's tasks are not the tabletop's: name one of those with --task");
    return TOPS_OK;
}

// A policy with no text model takes only the wordings that it was taught.
static const char *instruction_for(const Trial *trial, int task, int64_t number) {
    const Task *told = &tasks[trial->options->swaps ? task_neighbour(task) : task];
    if (trial->options->instruction)
        return trial->options->instruction;
    return trial->policy->language->model ? told->unseen[(task + number) % UNSEEN_WORDINGS]
                                          : told->wordings[0];
}

// It names whatever sets this evaluation apart from the usual one.
static const char *title_of(const Trial *trial) {
    const EvalOptions *o = trial->options;
    Arena *arena = trial->arena;
    const char *task = tasks[trial->rollouts[0].task].wordings[0];
    const char *title =
        trial->policy->language->model ? "unseen layouts and wordings" : "unseen layouts";
    if (o->swaps)
        title = "instructions swapped between tasks";
    if (o->instruction)
        title = arena_format(arena, "“%s”, judged as “%s”", o->instruction, task);
    else if (o->task)
        title = arena_format(arena, "%s, only “%s”", title, task);
    if (title && (o->solver || o->steps))
        title = arena_format(arena, "%s, %s solver, steps %d", title, solver_name(trial->solver),
                             trial->steps);
    if (title && o->seed)
        title = arena_format(arena, "%s, seed %" PRId64, title, o->seed);
    return title ? arena_format(arena, "Tabletop: %s%s", title,
                                o->takes_nearest ? ", no refusals" : "")
                 : NULL;
}

static tops_status plan_rollouts(Trial *trial, tops_error *error) {
    const EvalOptions *options = trial->options;
    bool chosen[TASKS] = {0};
    TRY(choose_tasks(trial, chosen, error));
    trial->rollouts = NEW(trial->arena, Rollout, TASKS * options->episodes);
    TRY(arena_check(trial->arena, error));
    for (int task = 0; task < TASKS; task++)
        for (int64_t number = 0; chosen[task] && number < options->episodes; number++)
            trial->rollouts[trial->count++] =
                (Rollout){task, instruction_for(trial, task, number),
                          episode_rng(options->seed, FOR_EVALUATION, task, number),
                          .is_filmed = number < options->videos};
    return TOPS_OK;
}

static tops_status play(void *context, Station *station, int64_t item, tops_error *error) {
    Trial *trial = context;
    Rollout *rollout = &trial->rollouts[item];
    tops_runner *runner;
    TRY(open_runner(&station->scratch, trial, &runner, error));
    TRY(rollout_play(station, trial->policy, runner, rollout, error));
    Bytes *film = &rollout->film;
    if (film->size) {
#pragma omp critical(keep_film)
        film->data = arena_copy(trial->arena, film->data, film->size, 1);
    }
    progress_add(&trial->progress, 1);
    return TOPS_OK;
}

// Each task's first, then each one's second, since a report shows only so many.
static void gather_films(const Trial *trial, Evaluation *evaluation) {
    int64_t episodes = trial->options->episodes;
    Film *films = NEW(trial->arena, Film, trial->count);
    for (int64_t number = 0; films && number < episodes; number++)
        for (int64_t i = number; i < trial->count; i += episodes) {
            const Rollout *r = &trial->rollouts[i];
            if (r->film.size)
                films[evaluation->film_count++] = (Film){tasks[r->task].wordings[0], r->instruction,
                                                         r->ending == ENDED_IN_SUCCESS, r->film};
        }
    evaluation->films = films;
}

static json_t *settings_of(const Trial *trial) {
    const EvalOptions *options = trial->options;
    return json_fields(
        {"simulator", json_string("tabletop")}, {"seed", json_integer(options->seed)},
        {"solver", json_string(solver_name(trial->solver))}, {"steps", json_integer(trial->steps)},
        {"evaluations", json_integer(solver_evaluations(trial->solver, trial->steps))},
        {"nearest", json_boolean(options->takes_nearest)},
        {"instruction", json_text_or_null(options->instruction)},
        {"variant", json_boolean(options->task || options->instruction || options->solver ||
                                 options->steps || options->takes_nearest)},
        {"control", json_boolean(options->swaps)});
}

static tops_status open_policy(Trial *trial, TensorFile *file, tops_error *error) {
    const EvalOptions *options = trial->options;
    TRY(policy_open_file(trial->arena, options->policy, options->device, file, &trial->policy,
                         error));
    TRY(policy_keep(trial->arena, trial->policy, error));
    TRY(error_context(rollout_check_fit(trial->policy, error), error,
                      "%s was not trained on what `tops record` writes", options->policy));
    trial->steps = options->steps ? (int)options->steps : trial->policy->solver_steps;
    trial->solver = trial->policy->solver;
    return options->solver ? solver_named(options->solver, &trial->solver, error) : TOPS_OK;
}

tops_status tops_sim_evaluate(Arena *arena, const EvalOptions *options, Evaluation *evaluation,
                              tops_error *error) {
    Trial trial = {arena, .options = options};
    TensorFile file;
    TRY(open_policy(&trial, &file, error));
    TRY(plan_rollouts(&trial, error));
    trial.progress = (Progress){options->report, .count = trial.count};
    TRY(stations_run(options->threads, trial.count, play, &trial, error));
    *evaluation = (Evaluation){arena_json(arena, settings_of(&trial)), file.checksum,
                               .title = title_of(&trial)};
    json_t *figures = figures_of(trial.rollouts, trial.count, options->episodes);
    arena->failed |= json_object_update_new(evaluation->results, figures) != 0;
    gather_films(&trial, evaluation);
    return arena_check(arena, error);
}
