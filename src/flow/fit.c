// Deciding which tasks get a fit of their own, and running the fits side by side.
#include "base/threads.h"
#include "flow/constants.h"
#include "flow/entry.h"

#include <inttypes.h>
#include <math.h>

enum { MIN_THREADED_SIZE = 512 }; // smaller matrices gain nothing from threads inside BLAS

// Samples in the order of their tasks.
typedef struct {
    Rows all;
    int64_t *starts; // (task_count + 1)
} Groups;

// One entry's fit. It has an arena and an error to itself, because it runs beside others.
typedef struct {
    Rows chunks, bank;
    Rng rng;
    Entry *entry;
    Arena *arena;
    tops_status status;
    tops_error error;
} Job;

static tops_status check_samples(FlowSamples samples, int size, int task_count, const char *name,
                                 tops_error *error) {
    for (int64_t n = 0; n < samples.count; n++) {
        if (samples.tasks[n] < 0 || samples.tasks[n] >= task_count)
            return FAIL(error, TOPS_ERROR_ARGUMENT,
                        "%s %" PRId64 " has task %d, but the tasks are 0 to %d", name, n,
                        samples.tasks[n], task_count - 1);
        for (int i = 0; i < size; i++)
            if (!(fabsf(samples.rows[n][i]) <= MAX_SAMPLE_MAGNITUDE))
                return FAIL(error, TOPS_ERROR_DATA,
                            "%s %" PRId64 " holds %g: values must be finite, and normalised to "
                            "about [-1, 1]",
                            name, n, samples.rows[n][i]);
    }
    return TOPS_OK;
}

static tops_status group_by_task(Arena *arena, FlowSamples samples, int size, int task_count,
                                 Groups *groups, tops_error *error) {
    const float **rows = NEW(arena, const float *, samples.count);
    int64_t *starts = NEW(arena, int64_t, task_count + 1);
    TRY(arena_check(arena, error));
    for (int64_t n = 0; n < samples.count; n++)
        starts[samples.tasks[n]]++;
    for (int task = 1; task <= task_count; task++)
        starts[task] += starts[task - 1];
    for (int64_t n = samples.count - 1; n >= 0; n--) // fills each group from its end to its start
        rows[--starts[samples.tasks[n]]] = samples.rows[n];
    *groups = (Groups){{size, samples.count, rows}, starts};
    return TOPS_OK;
}

static Rows rows_of_task(Groups groups, int task) {
    int64_t start = groups.starts[task];
    return (Rows){groups.all.size, groups.starts[task + 1] - start, groups.all.at + start};
}

static bool has_own_entry(Groups chunks, Groups bank, int task) {
    return rows_of_task(chunks, task).count >= MIN_TASK_ROWS &&
           (bank.all.count == 0 || rows_of_task(bank, task).count >= MIN_TASK_ROWS);
}

// An entry for each task that has enough rows, then one for all the other tasks, if there are any.
static int count_entries(Groups chunks, Groups bank, int task_count) {
    int own = 0;
    for (int task = 0; task < task_count; task++)
        own += has_own_entry(chunks, bank, task);
    return MIN(own + 1, task_count);
}

static void plan_jobs(Flow *flow, Groups chunks, Groups bank, Rng rng, Job *jobs) {
    int next = 0, last = flow->entry_count - 1;
    for (int task = 0; task < flow->task_count; task++) {
        bool own = has_own_entry(chunks, bank, task);
        int entry = flow->entry_of_task[task] = own ? next++ : last;
        flow->entries[entry].pooled = !own;
        jobs[entry].entry = &flow->entries[entry];
        jobs[entry].chunks = own ? rows_of_task(chunks, task) : chunks.all;
        jobs[entry].bank = own ? rows_of_task(bank, task) : bank.all;
        jobs[entry].rng = rng_child(rng, own ? task : MAX_TASKS);
    }
}

static tops_status fit_entry(Job *job) {
    Entry *entry = job->entry;
    entry->source = source_gaussian();
    if (job->bank.count > 0)
        TRY(source_fit(job->arena, job->bank, job->rng, &entry->source, &job->error));
    return schedule_fit(job->arena, &entry->source, job->chunks, &entry->schedule, &job->error);
}

static void fit_entries(const void *context, int64_t begin, int64_t end) {
    Job *jobs = *(Job *const *)context;
    for (int64_t k = begin; k < end; k++)
        jobs[k].status = fit_entry(&jobs[k]);
}

static void release_arena(void *arena) {
    arena_free(arena);
}

static tops_status run_jobs(Arena *arena, const Flow *flow, Job *jobs, int threads,
                            tops_error *error) {
    Arena *arenas = NEW(arena, Arena, flow->entry_count);
    for (int k = 0; arenas && k < flow->entry_count; k++)
        jobs[k].arena = arena_defer(arena, release_arena, &arenas[k]);
    TRY(arena_check(arena, error));

    int side_by_side = linalg_reserve(MIN(MAX(threads, 1), flow->entry_count));
    if (side_by_side == 0)
        return FAIL(error, TOPS_ERROR_MEMORY, "out of memory for the fit");
    // OpenBLAS uses one thread inside a parallel region, and OpenMP's setting for a lone job.
    SCOPED_LIBRARY_THREADS(
        flow->size >= MIN_THREADED_SIZE && flow->entry_count == 1 ? MAX(threads, 1) : 1);
    parallel_for(side_by_side, flow->entry_count, fit_entries, &jobs);

    for (int task = 0; task < flow->task_count; task++) {
        const Job *job = &jobs[flow->entry_of_task[task]];
        if (job->status != TOPS_OK)
            return FAIL(error, job->status, "cannot fit task %d: %s", task, job->error.message);
    }
    return TOPS_OK;
}

// γ comes from the entries that some chunk uses, so an unused task number changes no other task.
static tops_status set_rho(Arena *arena, Flow *flow, Groups chunks, tops_error *error) {
    SCOPED_ARENA(scratch);
    const Schedule **used = NEW(&scratch, const Schedule *, flow->entry_count);
    TRY(arena_check(&scratch, error));
    int used_count = 0;
    for (int task = 0; task < flow->task_count; task++) {
        int entry = flow->entry_of_task[task];
        if (rows_of_task(chunks, task).count > 0 && !used[entry]) {
            used[entry] = &flow->entries[entry].schedule;
            used_count++; // only the last entry can be unused, so these are the first ones
        }
    }
    double gamma;
    TRY(schedule_gamma(used, used_count, &gamma, error));
    for (int k = 0; k < flow->entry_count; k++)
        TRY(schedule_set_rho(arena, &flow->entries[k].schedule, gamma, error));
    return TOPS_OK;
}

tops_status flow_fit(Arena *arena, int size, int task_count, FlowSamples chunks,
                     FlowSamples reverse_images, uint64_t seed, int threads, const Flow **flow,
                     tops_error *error) {
    if (chunks.count < 1)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "there are no chunks to fit");
    TRY(flow_check_limits(size, task_count, error));
    TRY(check_samples(chunks, size, task_count, "chunk", error));
    TRY(check_samples(reverse_images, size, task_count, "reverse image", error));

    SCOPED_ARENA(scratch);
    Groups targets, bank;
    TRY(group_by_task(&scratch, chunks, size, task_count, &targets, error));
    TRY(group_by_task(&scratch, reverse_images, size, task_count, &bank, error));
    Flow *fitted;
    TRY(flow_new(arena, size, task_count, count_entries(targets, bank, task_count), &fitted,
                 error));
    Job *jobs = NEW(&scratch, Job, fitted->entry_count);
    TRY(arena_check(&scratch, error));

    plan_jobs(fitted, targets, bank, rng_new(seed), jobs);
    TRY(run_jobs(arena, fitted, jobs, threads, error));
    TRY(set_rho(arena, fitted, targets, error));
    *flow = fitted;
    return TOPS_OK;
}
