// Each task's source and schedule, with their diagnostics.
#include "report/sections.h"

#include "base/file.h"
#include "flow/constants.h"
#include "policy/coding.h"
#include "report/values.h"

enum { MOST_FITS = 40 }; // that are described; more tasks than this are sampled evenly

// What one run may spend on fitting schedules again, where a fit costs about D³. Each is under
// ten seconds of a core: the first runs out only on large matrices, which are quick for their size.
#define REFIT_BUDGET 3e10 // for the cost share, and the overlap with the Gaussian
#define SPLIT_BUDGET 1e10

// What the run keeps of the fit. Files that it lacks leave their parts empty.
typedef struct {
    const Flow *flow;
    int size;
    FlowSamples bank;
    Evidence evidence;
    int64_t *chunk_counts; // of each task
    TensorFile names;      // the policy, or else the file of chunks
} Fitted;

static tops_status read_samples(Subject *subject, const TensorFile *file, const char *name,
                                FlowSamples *samples, tops_error *error) {
    int size = chunk_size(&subject->network);
    Shape shape = SHAPE(-1);
    const void *tasks;
    TRY(tensors_find(file, "tasks", TENSOR_I32, &shape, &tasks, error));
    tops_samples dense = {shape.sizes[0], .tasks = tasks};
    TRY(tensors_floats(file, name, SHAPE(dense.count, size), &dense.values, error));
    for (int64_t n = 0; n < dense.count; n++)
        if (dense.tasks[n] < 0 || dense.tasks[n] >= subject->network.task_count)
            return FAIL(error, TOPS_ERROR_DATA, "the run has no task %d", dense.tasks[n]);
    return flow_samples(subject->arena, dense, size, samples, error);
}

static tops_status read_chunks(Subject *subject, Fitted *fitted, tops_error *error) {
    FlowSamples *chunks = &fitted->evidence.chunks;
    const void *episodes;
    TRY(read_samples(subject, &fitted->names, "chunks", chunks, error));
    TRY(tensors_find(&fitted->names, "episodes", TENSOR_I32, &SHAPE(chunks->count), &episodes,
                     error));
    fitted->evidence.episodes = episodes;
    for (int64_t n = 0; n < chunks->count; n++)
        fitted->chunk_counts[chunks->tasks[n]]++;
    return TOPS_OK;
}

static tops_status read_fitted(Subject *subject, const TensorFile *holder, Fitted *fitted,
                               tops_error *error) {
    Arena *arena = subject->arena;
    const Run *run = &subject->run;
    int task_count = subject->network.task_count;
    *fitted = (Fitted){.size = chunk_size(&subject->network),
                       .chunk_counts = NEW(arena, int64_t, task_count)};
    TRY(error_context(flow_load(arena, holder, fitted->size, task_count, &fitted->flow, error),
                      error, "%s", subject->policy ? run->policy : run->checkpoint));
    if (file_exists(run->bank)) {
        TensorFile file;
        TRY(tensors_open(arena, BANK_FORMAT, run->bank, &file, error));
        TRY(error_context(read_samples(subject, &file, "images", &fitted->bank, error), error, "%s",
                          run->bank));
    }
    if (file_exists(run->chunks)) {
        TRY(tensors_open(arena, CHUNKS_FORMAT, run->chunks, &fitted->names, error));
        TRY(error_context(read_chunks(subject, fitted, error), error, "%s", run->chunks));
    }
    if (subject->policy)
        fitted->names = *subject->policy;
    return TOPS_OK;
}

// A name for each number that the network learns of an action, or null if they are not known.
static json_t *code_names(const TensorFile *file, int code_size) {
    const json_t *names = json_object_get(file->config, "action_names");
    Shape table = SHAPE(-1, 2);
    const void *rotations;
    if (tensors_find(file, "coding.rotations", TENSOR_I32, &table, &rotations, NULL) != TOPS_OK)
        return json_null();
    Coding coding = {(int)json_array_size(names), code_size, (int)table.sizes[0],
                     .rotations = rotations};
    if (coding_size(coding.action_size, coding.rotations, coding.rotation_count) != code_size)
        return json_null();
    json_t *codes = json_array();
    for (CodePlace at = {0}; at.action < coding.action_size; at = coding_next(&coding, at)) {
        if (!coding_rotation_at(&coding, at))
            json_add(&codes, json_incref(json_array_get(names, at.action)));
        else
            for (int i = 0; i < SIX_D; i++)
                json_add(&codes,
                         json_sprintf("rotation:%d R%d%d", at.action, 1 + i / 3, 1 + i % 3));
    }
    return codes;
}

// One task for each fit, since the pooled tasks share theirs. Returns how many there are.
static int list_fits(const Flow *flow, int task_count, int *tasks, int *pooled_count) {
    int count = 0;
    for (int task = 0; task < task_count; task++)
        if (!flow_task(flow, task).pooled || ++*pooled_count == 1)
            tasks[count++] = task;
    return count;
}

typedef struct {
    double refits, splits;
} Budget;

static bool spend(double *budget, double price) {
    bool is_affordable = price <= *budget;
    *budget -= is_affordable ? price : 0;
    return is_affordable;
}

// As much of the evidence as there is time for.
static Evidence afford(const Fitted *fitted, int task, Budget *budget) {
    Evidence evidence = fitted->evidence;
    double size = fitted->size,
           rows = (double)(flow_task(fitted->flow, task).pooled ? evidence.chunks.count
                                                                : fitted->chunk_counts[task]);
    double two_fits = 2 * size * size * (size + rows / 32); // a covariance is quick for its size
    if (!spend(&budget->refits, two_fits))
        return (Evidence){0};
    if (!spend(&budget->splits, TOPS_FLOW_SPLITS * two_fits))
        evidence.episodes = NULL;
    return evidence;
}

static json_t *describe_risk(tops_risk risk) {
    return json_fields({"linear", json_figure(risk.linear)},
                       {"scheduled", json_figure(risk.scheduled)},
                       {"optimal", json_figure(risk.optimal)});
}

static json_t *describe_figures(const Fitted *fitted, int task, const Diagnosis *diagnosis) {
    FlowTask fit = flow_task(fitted->flow, task);
    const tops_flow_diagnostics *figures = &diagnosis->figures;
    const char *text =
        json_string_value(json_array_get(json_object_get(fitted->names.config, "tasks"), task));
    return json_fields(
        {"number", json_integer(task)}, {"task", json_text_or_null(text)},
        {"pooled", json_boolean(fit.pooled)}, {"components", json_integer(fit.components)},
        {"rank", json_integer(fit.rank)}, {"expansions", json_integer(fit.expansions)},
        {"cost_share", json_figure(figures->cost_share)},
        {"isotropic_overlap", json_figure(figures->isotropic_overlap)},
        {"split_overlaps", json_figures(figures->split_overlaps, TOPS_FLOW_SPLITS)},
        {"risk", describe_risk(figures->risk)},
        {"expansion_risk", describe_risk(figures->expansion_risk)},
        {"loadings", json_figures(diagnosis->loadings, fitted->size)});
}

static json_t *describe_drawings(const Fitted *fitted, int task, const Diagnosis *diagnosis) {
    FlowTask fit = flow_task(fitted->flow, task);
    return json_fields(
        {"spectrum", json_floats(fit.spectrum, fitted->size)},
        {"rho", json_floats(fit.rho, fit.expansions)},
        {"costs", json_figures(diagnosis->costs, diagnosis->cost_count)},
        {"linear_risk", json_figures(diagnosis->linear_risk, RISK_STEPS)},
        {"scheduled_risk", json_figures(diagnosis->scheduled_risk, RISK_STEPS)},
        {"clouds", describe_clouds(fitted->flow, fitted->size, task, fitted->bank)},
        {"stretch", describe_stretch(fitted->flow, fitted->size, task, fitted->evidence.chunks)});
}

static tops_status describe_fits(Subject *subject, const Fitted *fitted, const int *tasks,
                                 int count, int threads, json_t *fits, tops_error *error) {
    Budget budget = {REFIT_BUDGET, SPLIT_BUDGET};
    int shown = MIN(count, MOST_FITS), refitted = 0, split = 0;
    for (int i = 0; i < shown; i++) {
        SCOPED_ARENA(scratch);
        int task = tasks[i * count / shown];
        Evidence evidence = afford(fitted, task, &budget);
        refitted += evidence.chunks.count > 0;
        split += evidence.episodes != NULL;
        Diagnosis diagnosis;
        TRY(error_context(
            flow_diagnose(&scratch, fitted->flow, task, evidence, 0, threads, &diagnosis, error),
            error, "%s", subject->run.chunks));
        json_t *fit = json_fields({"figures", describe_figures(fitted, task, &diagnosis)},
                                  {"drawings", describe_drawings(fitted, task, &diagnosis)});
        json_push(subject->arena, fits, fit);
    }
    if (shown < count)
        subject_note(subject, "The diagnostics show an even sample of %d of the %d fitted tasks.",
                     shown, count);
    if (fitted->evidence.chunks.count > 0 && split < shown)
        subject_note(subject,
                     "To keep the report quick, the cost share covers %d/%d of the tasks shown, "
                     "and the half-splits %d/%d.",
                     refitted, shown, split, shown);
    return TOPS_OK;
}

tops_status describe_flow(Subject *subject, const TensorFile *holder, int threads, json_t **flow,
                          tops_error *error) {
    Arena *arena = subject->arena;
    const NetworkConfig *network = &subject->network;
    int *tasks = NEW(arena, int, network->task_count), pooled_count = 0;
    json_t *fits = arena_json(arena, json_array());
    TRY(arena_check(arena, error));
    Fitted fitted;
    TRY(read_fitted(subject, holder, &fitted, error));
    int count = list_fits(fitted.flow, network->task_count, tasks, &pooled_count);
    TRY(describe_fits(subject, &fitted, tasks, count, threads, fits, error));
    *flow = arena_json(arena,
                       json_fields({"size", json_integer(fitted.size)},
                                   {"horizon", json_integer(network->horizon)},
                                   {"coordinates", code_names(&fitted.names, network->action_size)},
                                   {"source_deviation", json_real(SOURCE_DEVIATION)},
                                   {"pooled_tasks", json_integer(pooled_count)},
                                   {"reverse_images", json_integer(fitted.bank.count)},
                                   {"chunks", json_integer(fitted.evidence.chunks.count)},
                                   {"fits", json_incref(fits)}));
    return arena_check(arena, error);
}
