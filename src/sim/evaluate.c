// Evaluating a policy: which rollouts to play, with which instructions, and what they come to.
#include "base/json.h"
#include "policy/runner.h"
#include "sim/figures.h"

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
    return trial->policy->language->model ? told->unseen[number % UNSEEN_WORDINGS]
                                          : told->wordings[0];
}

static const char *title_of(const Trial *trial) {
    const EvalOptions *options = trial->options;
    if (options->instruction)
        return arena_format(trial->arena, "Tabletop: “%s”", options->instruction);
    if (options->swaps)
        return "Tabletop: instructions swapped between tasks";
    return trial->policy->language->model ? "Tabletop: unseen layouts and wordings"
                                          : "Tabletop: unseen layouts";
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

static void gather_films(const Trial *trial, Evaluation *evaluation) {
    Film *films = NEW(trial->arena, Film, trial->count);
    for (const Rollout *r = trial->rollouts; films && r < trial->rollouts + trial->count; r++)
        if (r->film.size)
            films[evaluation->film_count++] = (Film){tasks[r->task].wordings[0], r->instruction,
                                                     r->ending == ENDED_IN_SUCCESS, r->film};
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
        {"control", json_boolean(options->swaps)});
}

static tops_status open_policy(Trial *trial, TensorFile *file, tops_error *error) {
    const EvalOptions *options = trial->options;
    TRY(policy_open_file(trial->arena, options->policy, options->device, file, &trial->policy,
                         error));
    TRY(error_context(rollout_check_fit(trial->policy, error), error,
                      "%s was not trained on what `tops record` writes", options->policy));
    trial->steps = options->steps ? (int)options->steps : trial->policy->solver_steps;
    trial->solver = trial->policy->solver;
    return options->solver ? solver_named(options->solver, &trial->solver, error) : TOPS_OK;
}

tops_status tops_sim_evaluate(Arena *arena, const EvalOptions *options, Evaluation *evaluation,
                              tops_error *error) {
    Trial trial = {arena, options};
    TensorFile file;
    TRY(open_policy(&trial, &file, error));
    TRY(plan_rollouts(&trial, error));
    trial.progress = (Progress){options->report, trial.count};
    TRY(stations_run(options->threads, trial.count, play, &trial, error));
    *evaluation =
        (Evaluation){arena_json(arena, settings_of(&trial)), file.checksum, title_of(&trial)};
    json_t *figures = figures_of(trial.rollouts, trial.count, options->episodes);
    arena->failed |= json_object_update_new(evaluation->results, figures) != 0;
    gather_films(&trial, evaluation);
    return arena_check(arena, error);
}
