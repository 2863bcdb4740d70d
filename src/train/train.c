// The four stages. In a team, every member runs this, and only the
// leader touches the run's folder.
#include "train/train.h"

#include "base/file.h"
#include "base/json.h"
#include "base/threads.h"
#include "policy/policy.h"
#include "train/bank.h"
#include "train/budget.h"
#include "train/export.h"
#include "train/settings.h"
#include "train/start.h"
#include "train/together.h"

#include <inttypes.h>
#include <math.h>

enum { UPDATES_A_LINE = 100 }; // of metrics

// Targets are a few units at most, so a network that gives nothing at all scores far below this.
#define DIVERGED_LOSS 1000.0

typedef struct {
    const TrainOptions *options;
    const Team *team;
    Lesson lesson;
    Trainer trainer;
    Run run;
    Position at;
    View agreed;           // at the last conference
    double clock_zero;     // the clock's reading when the run's own would have read 0
    double saved_at;       // on the run's clock
    double save_seconds;   // how long the last checkpoint took
    double update_seconds; // how long this process has spent on
    int64_t updates_made;  // this many updates
} Job;

static double now(const Job *job) {
    return clock_seconds() - job->clock_zero;
}

// `loss` is this member's part, if it has just made an update.
static void confer(Job *job, double loss) {
    bool stop = job->options->should_stop(job->options->context);
    job->agreed = together_view(job->team, (View){now(job), loss, stop});
}

// Takes the reference.
static tops_status log_line(Job *job, json_t *line, tops_error *error) {
    if (team_leads(job->team))
        return run_log(&job->run, line, error);
    json_decref(line);
    return TOPS_OK;
}

static tops_status save(Job *job, tops_error *error) {
    if (!team_leads(job->team))
        return TOPS_OK;
    job->at.seconds = now(job);
    job->at.metrics_bytes = job->run.metrics_bytes;
    TRY(checkpoint_save(&job->run, &job->trainer, &job->at, error));
    job->saved_at = now(job);
    job->save_seconds = job->saved_at - job->at.seconds;
    return TOPS_OK;
}

static bool checkpoint_is_due(const Job *job) {
    double interval = job->options->checkpoint_seconds;
    return now(job) - job->saved_at >= (interval ? interval : fmax(30, 50 * job->save_seconds));
}

static tops_status enter(Job *job, Stage stage, tops_error *error) {
    confer(job, 0);
    job->at.stage = stage;
    job->at.stage_updates = 0;
    job->at.stage_began = job->agreed.seconds;
    return save(job, error);
}

// When learning must end for the command to keep to its minutes. The last two files follow it.
static double deadline(const Job *job) {
    double budget = 60 * job->lesson.recipe.minutes;
    return budget - fmin(budget / 10, 0.5 + 40e-9 * (double)job->trainer.learner.state.cols);
}

static double stage_progress(const Job *job) {
    return budget_progress(&job->lesson.recipe, &job->at, job->agreed.seconds, deadline(job));
}

static void report(const Job *job, Stage stage, double done) {
    if (!team_leads(job->team))
        return;
    double rate = job->updates_made ? (double)job->updates_made / job->update_seconds : 0;
    double left = budget_seconds_left(&job->lesson.recipe, &job->at, now(job), rate);
    TrainProgress progress = {stage, done, job->at.updates, job->at.loss, rate, now(job), left};
    job->options->report(job->options->context, &progress);
}

static tops_status interrupted(const Job *job, tops_error *error) {
    return FAIL(error, TOPS_ERROR_INTERRUPTED,
                "stopped after %" PRId64 " updates: the same command resumes the run",
                job->at.updates);
}

static tops_status log_loss(Job *job, double progress, tops_error *error) {
    Position *at = &job->at;
    double rate =
        job->lesson.recipe.preset.optimiser.rate * cosine_rate(at->stage_updates - 1, progress);
    at->loss = at->loss_sum / (double)at->loss_count;
    at->loss_sum = 0;
    at->loss_count = 0;
    return log_line(job,
                    json_fields({"stage", json_string(stage_name(at->stage))},
                                {"updates", json_integer(at->updates)},
                                {"seconds", json_real(now(job))}, {"loss", json_real(at->loss)},
                                {"rate", json_real(rate)}),
                    error);
}

static tops_status update(Job *job, double progress, tops_error *error) {
    Position *at = &job->at;
    double began = clock_seconds(), loss;
    TRY(trainer_update(&job->trainer, at->updates, at->stage_updates, progress, &loss, error));
    confer(job, loss);
    loss = job->agreed.loss;
    if (!(loss < DIVERGED_LOSS))
        return FAIL(error, TOPS_ERROR_NUMERIC, "the loss is %g", loss);
    job->update_seconds += clock_seconds() - began;
    job->updates_made++;
    at->updates++;
    at->stage_updates++;
    at->loss_sum += loss;
    at->loss_count++;
    return TOPS_OK;
}

// The warm-up or the continuation, which differ only in the trainer's flow.
static tops_status learn(Job *job, tops_error *error) {
    double progress = stage_progress(job);
    while (progress < 1) {
        TRY(update(job, progress, error));
        double next = stage_progress(job);
        if (job->at.loss_count == UPDATES_A_LINE || next >= 1)
            TRY(log_loss(job, progress, error));
        progress = next;
        report(job, job->at.stage, progress);
        if (job->agreed.stop || checkpoint_is_due(job))
            TRY(save(job, error));
        if (job->agreed.stop)
            return interrupted(job, error);
    }
    return TOPS_OK;
}

static tops_status reverse(Job *job, Arena *arena, Bank *bank, tops_error *error) {
    TRY(bank_plan(arena, &job->trainer, job->at.updates, bank, error));
    // A short budget must be left for the continuation, even at the price of a smaller bank.
    double began = job->agreed.seconds;
    double end = job->lesson.recipe.minutes ? began + (deadline(job) - began) / 4 : INFINITY;
    while (bank->done < bank->images.count) {
        TRY(bank_advance(bank, error));
        confer(job, 0);
        if (job->agreed.seconds >= end)
            bank->images.count = bank->done;
        report(job, STAGE_REVERSAL, (double)bank->done / (double)bank->images.count);
        if (job->agreed.stop)
            return interrupted(job, error);
    }
    return TOPS_OK;
}

static tops_status keep_bank(Job *job, const Bank *bank, tops_error *error) {
    TRY(bank_save(bank, job->run.bank, error));
    return run_log(&job->run,
                   json_fields({"stage", json_string(stage_name(STAGE_REVERSAL))},
                               {"updates", json_integer(job->at.updates)},
                               {"seconds", json_real(now(job))},
                               {"images", json_integer(bank->images.count)}),
                   error);
}

static tops_status fit(Job *job, const Bank *bank, tops_error *error) {
    Trainer *trainer = &job->trainer;
    int tasks = trainer->network.task_count, pooled = 0;
    TRY(keep_bank(job, bank, error));
    report(job, STAGE_FIT, 0);
    TRY(bank_fit(bank, trainer, job->run.chunks, error));
    double expansions = 0;
    for (int task = 0; task < tasks; task++) {
        expansions += flow_task(trainer->flow, task).expansions;
        pooled += flow_task(trainer->flow, task).pooled;
    }
    return run_log(&job->run,
                   json_fields({"stage", json_string(stage_name(STAGE_FIT))},
                               {"updates", json_integer(job->at.updates)},
                               {"seconds", json_real(now(job))},
                               {"expansions", json_real(expansions / tasks)},
                               {"pooled_tasks", json_integer(pooled)}),
                   error);
}

// These two are short, so a run that stops in them repeats them from the end of the warm-up.
static tops_status reverse_and_fit(Job *job, tops_error *error) {
    SCOPED_ARENA(scratch);
    Bank bank;
    const float *average;
    TRY(reverse(job, &scratch, &bank, error));
    // The leader alone fits, since another machine or number of threads would give other bits.
    TRY(together_meet(job->team, team_leads(job->team) ? fit(job, &bank, error) : TOPS_OK, error));
    TRY(together_share_flow(&job->trainer, error));
    TRY(trainer_average(&job->trainer, &scratch, &average, error));
    return learner_start(&job->trainer.learner, average, error);
}

static tops_status write_policy(const Job *job, tops_error *error) {
    SCOPED_ARENA(scratch);
    TensorFile file;
    TRY(trainer_export(&job->trainer, job->at.updates, &scratch, &file, error));
    return tensors_save(&file, POLICY_FORMAT, job->run.policy, error);
}

static tops_status run_stages(Job *job, tops_error *error) {
    if (job->at.stage == STAGE_WARM_UP) {
        TRY(learn(job, error));
        TRY(enter(job, job->lesson.recipe.method.fits_flow ? STAGE_REVERSAL : STAGE_DONE, error));
    }
    if (job->at.stage == STAGE_REVERSAL) {
        TRY(reverse_and_fit(job, error));
        TRY(enter(job, STAGE_CONTINUATION, error));
    }
    if (job->at.stage == STAGE_CONTINUATION) {
        TRY(learn(job, error));
        TRY(enter(job, STAGE_DONE, error));
    }
    return team_leads(job->team) ? write_policy(job, error) : TOPS_OK;
}

static tops_status open_run(Job *job, Arena *arena, json_t *settings, tops_error *error) {
    const TrainOptions *options = job->options;
    Run *run = &job->run;
    bool resumes = file_exists(run->checkpoint);
    if (!resumes) // this may download, and so fail: better before the folder is taken
        TRY(trainer_start(&job->trainer, options->vision_model, error));
    TRY(run_claim(arena, run, settings, options->lesson.datasets, options->lesson.dataset_count,
                  error));
    if (resumes || file_exists(run->checkpoint))
        TRY(checkpoint_load(run, &job->trainer, &job->at, error));
    else if (file_exists(run->policy))
        return FAIL(
            error, TOPS_ERROR_DATA,
            "%s is finished, and its checkpoint is gone: choose another --out to train again",
            run->folder);
    else
        job->at.stage_began = clock_seconds() - options->started;
    job->clock_zero = options->started - job->at.seconds;
    job->saved_at = now(job);
    return run_open_metrics(arena, run, job->at.metrics_bytes, error);
}

// Brings every member to where the run stands.
static tops_status join_run(Job *job, Arena *arena, tops_error *error) {
    const TrainOptions *options = job->options;
    json_t *settings = arena_json(arena, settings_describe(&job->trainer, options->vision_model));
    TRY(run_name(arena, options->out, &job->run, error));
    TRY(together_check_settings(job->team, settings, error));
    confer(job, 0);
    if (job->lesson.recipe.minutes && job->agreed.seconds >= deadline(job))
        return FAIL(error, TOPS_ERROR_DATA, "loading took %.2g s, all of --minutes: give it more",
                    job->agreed.seconds);
    tops_status status = team_leads(job->team) ? open_run(job, arena, settings, error) : TOPS_OK;
    TRY(together_meet(job->team, status, error));
    TRY(together_share_state(&job->trainer, &job->at, error));
    confer(job, 0); // a resumed run's clock has been set
    return TOPS_OK;
}

tops_status train(Arena *arena, const TrainOptions *options, TrainResult *result,
                  tops_error *error) {
    Job job = {options, options->lesson.device.team, .clock_zero = options->started};
    TRY(together_prepare(arena, &options->lesson, &job.lesson, error));
    TRY(trainer_create(arena, &job.lesson, &job.trainer, error));
    TRY(join_run(&job, arena, error));
    options->announce(options->context, &job.trainer, &job.at);

    tops_status status = run_stages(&job, error);
    if (status == TOPS_ERROR_NUMERIC) {
        error_context(status, error, "training diverged after %" PRId64 " updates", job.at.updates);
        error_append(error, ". Try a lower --rate, in a new --out");
    }
    *result = (TrainResult){job.run.policy, job.at};
    return status;
}
