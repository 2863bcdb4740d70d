// <tops/flow.h>: the checks and the allocations that the rest of this folder leaves to its callers.
#include "base/threads.h"
#include "flow/diagnostics.h"
#include "flow/entry.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

struct tops_flow {
    Arena arena; // holds this struct too
    const Flow *flow;
};

static tops_status check_given(bool given, const char *name, tops_error *error) {
    return given ? TOPS_OK : FAIL(error, TOPS_ERROR_ARGUMENT, "%s is NULL", name);
}

// An empty array may be NULL.
static tops_status check_array(const void *array, int64_t count, const char *name,
                               tops_error *error) {
    if (count < 0 || count > INT32_MAX)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "%s cannot have %" PRId64 " rows", name, count);
    return check_given(array || count == 0, name, error);
}

// The first value that is not finite, or NULL.
static const float *find_non_finite(const float *values, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        if (!isfinite(values[i]))
            return values + i;
    return NULL;
}

static tops_status check_chunks(const float *values, int64_t count, int size, const char *name,
                                tops_error *error) {
    TRY(check_array(values, count, name, error));
    const float *bad = find_non_finite(values, count * size);
    if (bad)
        return FAIL(error, TOPS_ERROR_DATA, "%s is not finite: row %td holds %g", name,
                    (bad - values) / size, *bad);
    return TOPS_OK;
}

static tops_status check_tasks(const tops_flow *flow, const int32_t *tasks, int64_t count,
                               tops_error *error) {
    TRY(check_given(flow, "flow", error));
    TRY(check_array(tasks, count, "tasks", error));
    for (int64_t n = 0; n < count; n++)
        if (tasks[n] < 0 || tasks[n] >= flow->flow->task_count)
            return FAIL(error, TOPS_ERROR_ARGUMENT, "there is no task %d: the tasks are 0 to %d",
                        tasks[n], flow->flow->task_count - 1);
    return TOPS_OK;
}

static tops_status index_rows(Arena *arena, tops_samples samples, int size, const char *name,
                              FlowSamples *indexed, tops_error *error) {
    TRY(check_array(samples.values, samples.count, name, error));
    TRY(check_array(samples.tasks, samples.count, "tasks", error));
    return flow_samples(arena, samples, size, indexed, error);
}

static tops_status choose_threads(int *threads, tops_error *error) {
    if (*threads < 0 || *threads > MAX_THREADS)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "threads must be 0 to %d, not %d", MAX_THREADS,
                    *threads);
    *threads = *threads ? *threads : cores_available();
    return TOPS_OK;
}

tops_status tops_flow_fit(int size, int task_count, tops_samples chunks,
                          tops_samples reverse_images, uint64_t seed, int threads, tops_flow **flow,
                          tops_error *error) {
    TRY(check_given(flow, "flow", error));
    *flow = NULL;
    TRY(flow_check_limits(size, task_count, error));
    TRY(choose_threads(&threads, error));
    SCOPED_ARENA(scratch);
    FlowSamples targets, bank;
    TRY(index_rows(&scratch, chunks, size, "chunks", &targets, error));
    TRY(index_rows(&scratch, reverse_images, size, "reverse_images", &bank, error));

    SCOPED_ARENA(arena);
    tops_flow *fitted = NEW(&arena, tops_flow, 1);
    TRY(arena_check(&arena, error));
    TRY(flow_fit(&arena, size, task_count, targets, bank, seed, threads, &fitted->flow, error));
    fitted->arena = arena;
    arena = (Arena){0};
    *flow = fitted;
    return TOPS_OK;
}

void tops_flow_free(tops_flow *flow) {
    if (flow)
        arena_free(&flow->arena);
}

tops_status tops_flow_sample_source(const tops_flow *flow, int64_t count, const int32_t *tasks,
                                    uint64_t seed, float *x0, tops_error *error) {
    TRY(check_tasks(flow, tasks, count, error));
    TRY(check_array(x0, count, "x0", error));
    for (int64_t n = 0; n < count; n++) {
        Rng rng = rng_child(rng_new(seed), n);
        flow_sample_source(flow->flow, tasks[n], &rng, x0 + n * flow->flow->size);
    }
    return TOPS_OK;
}

tops_status tops_flow_path(const tops_flow *flow, int64_t count, const int32_t *tasks,
                           const float *x0, const float *x1, const float *t, float *x_t, float *u_t,
                           tops_error *error) {
    TRY(check_tasks(flow, tasks, count, error));
    int size = flow->flow->size;
    TRY(check_chunks(x0, count, size, "x0", error));
    TRY(check_chunks(x1, count, size, "x1", error));
    TRY(check_array(t, count, "t", error));
    TRY(check_array(x_t, count, "x_t", error));
    TRY(check_array(u_t, count, "u_t", error));
    for (int64_t n = 0, at = 0; n < count; n++, at += size) {
        if (!(t[n] >= 0 && t[n] <= 1))
            return FAIL(error, TOPS_ERROR_ARGUMENT, "t must be in [0, 1], not %.9g", t[n]);
        flow_path(flow->flow, tasks[n], x0 + at, x1 + at, t[n], x_t + at, u_t + at);
    }
    return TOPS_OK;
}

// The caller's velocity field, and the batch that moves along it.
typedef struct {
    tops_velocity *velocity;
    void *context;
    int size;
    FlowBatch batch;
} Journey;

static tops_status checked_velocity(void *context, const float *x, float t, float *v,
                                    tops_error *error) {
    const Journey *journey = context;
    int64_t length = journey->batch.count * journey->size;
    for (int64_t i = 0; i < length; i++)
        v[i] = NAN; // so that what the callback leaves unwritten is not taken for a velocity
    tops_error cause = {"the velocity failed"}; // for a callback that gives no message
    tops_status status = journey->velocity(journey->context, x, t, v, &cause);
    if (status != TOPS_OK)
        return FAIL(error, status, "%s", cause.message);
    if (find_non_finite(v, length))
        return FAIL(error, TOPS_ERROR_NUMERIC, "the velocity at t = %g is not finite", t);
    return TOPS_OK;
}

// The batch moves in a copy, so a failure leaves the caller's arrays as they were.
static tops_status start_journey(Arena *arena, Journey *journey, int64_t count, const float *start,
                                 int steps, tops_error *error) {
    TRY(check_given(journey->velocity, "velocity", error));
    if (steps < 1)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "steps must be at least 1, not %d", steps);
    int64_t length = count * journey->size;
    float *x = NEW(arena, float, length),
          *workspace = NEW(arena, float, 2 * length);
    TRY(arena_check(arena, error));
    if (length > 0)
        memcpy(x, start, length * sizeof *x);
    journey->batch = (FlowBatch){count, x, workspace, checked_velocity, journey};
    return TOPS_OK;
}

static tops_status finish_journey(const Journey *journey, float *end, tops_error *error) {
    int64_t length = journey->batch.count * journey->size;
    if (find_non_finite(journey->batch.x, length))
        return FAIL(error, TOPS_ERROR_NUMERIC, "the velocity is too large: the result overflowed");
    if (length > 0)
        memcpy(end, journey->batch.x, length * sizeof *end);
    return TOPS_OK;
}

tops_status tops_flow_integrate(const tops_flow *flow, int64_t count, const int32_t *tasks,
                                const float *x0, tops_velocity *velocity, void *context,
                                tops_solver solver, int steps, float *x1, tops_error *error) {
    TRY(check_tasks(flow, tasks, count, error));
    TRY(check_chunks(x0, count, flow->flow->size, "x0", error));
    TRY(check_array(x1, count, "x1", error));
    if ((unsigned)solver > TOPS_SOLVER_MIDPOINT)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "there is no solver %d", (int)solver);
    SCOPED_ARENA(scratch);
    Journey journey = {.velocity = velocity, .context = context, .size = flow->flow->size};
    TRY(start_journey(&scratch, &journey, count, x0, steps, error));
    TRY(flow_integrate(flow->flow, tasks, solver, steps, journey.batch, error));
    return finish_journey(&journey, x1, error);
}

tops_status tops_reverse(int size, int64_t count, const float *x1, tops_velocity *velocity,
                         void *context, int steps, float *x0, tops_error *error) {
    TRY(flow_check_limits(size, 1, error));
    TRY(check_chunks(x1, count, size, "x1", error));
    TRY(check_array(x0, count, "x0", error));
    SCOPED_ARENA(scratch);
    Journey journey = {.velocity = velocity, .context = context, .size = size};
    TRY(start_journey(&scratch, &journey, count, x1, steps, error));
    TRY(flow_reverse(size, steps, journey.batch, error));
    return finish_journey(&journey, x0, error);
}

tops_status tops_flow_describe(const tops_flow *flow, int task, tops_flow_task *described,
                               tops_error *error) {
    TRY(check_tasks(flow, &task, 1, error));
    TRY(check_given(described, "described", error));
    *described = flow_task(flow->flow, task);
    return TOPS_OK;
}

tops_status tops_flow_source_moments(const tops_flow *flow, int task, double *mean,
                                     double *covariance, tops_error *error) {
    TRY(check_tasks(flow, &task, 1, error));
    TRY(check_given(mean, "mean", error));
    TRY(check_given(covariance, "covariance", error));
    source_moments(&flow_entry(flow->flow, task)->source, flow->flow->size, mean, covariance);
    return TOPS_OK;
}

tops_status tops_flow_diagnose(const tops_flow *flow, int task, tops_samples chunks,
                               const int32_t *episodes, uint64_t seed, int threads,
                               tops_flow_diagnostics *diagnostics, double *loadings,
                               tops_error *error) {
    TRY(check_tasks(flow, &task, 1, error));
    int size = flow->flow->size;
    TRY(check_chunks(chunks.values, chunks.count, size, "chunks", error));
    TRY(check_given(diagnostics, "diagnostics", error));
    TRY(check_given(loadings, "loadings", error));
    TRY(choose_threads(&threads, error));
    if (chunks.count == 0)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "there are no chunks to diagnose");
    SCOPED_ARENA(scratch);
    Evidence evidence = {.episodes = episodes};
    Diagnosis diagnosis;
    TRY(index_rows(&scratch, chunks, size, "chunks", &evidence.chunks, error));
    TRY(flow_diagnose(&scratch, flow->flow, task, evidence, seed, threads, &diagnosis, error));
    *diagnostics = diagnosis.figures;
    memcpy(loadings, diagnosis.loadings, size * sizeof *loadings);
    return TOPS_OK;
}
