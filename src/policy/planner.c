#include "policy/planner.h"

#include "nn/sampler.h"
#include "policy/worker.h"

#include <string.h>
#include <xxhash.h>

// A plan in the background. It has its own copy of everything that the caller may change meanwhile.
typedef struct {
    Request request;
    float *embedding, *before;
    float *chunk;
    tops_status status;
    tops_error error;
} Errand;

struct Planner {
    const tops_policy *policy;
    Device device;
    Route route;
    Sampler sampler;
    Arena sampler_arena; // replaced with the route
    float *chunk;

    Worker *worker; // or NULL. While it is busy, the sampler and the errand are its own.
    Arena worker_arena;
    Errand errand;
    int64_t late_plans;
};

// Returns whether it had to wait.
static bool settle(Planner *self) {
    return self->worker && worker_wait(self->worker);
}

// A rehearsal starts the threads or loads the kernels now, and not on the arm's first tick.
static tops_status rehearse(const tops_policy *policy, const Sampler *sampler, tops_error *error) {
    *sampler->entries = flow_entry(policy->shared_flow, 0);
    return sampler_run(sampler, error);
}

tops_status planner_set_solver(Planner *planner, tops_solver solver, int steps, tops_error *error) {
    const tops_policy *policy = planner->policy;
    Route route = {solver, steps, false};
    SCOPED_ARENA(arena);
    Sampler sampler;
    settle(planner);
    TRY(sampler_create(&arena, planner->device, &policy->network, 1, &policy->weights, route,
                       &sampler, error));
    TRY(rehearse(policy, &sampler, error));
    arena_swap(&arena, &planner->sampler_arena);
    planner->sampler = sampler;
    planner->route = route;
    return TOPS_OK;
}

static void release(void *handle) {
    Planner *self = handle;
    arena_free(&self->worker_arena); // first, since it may be using the sampler
    arena_free(&self->sampler_arena);
}

tops_status planner_create(Arena *arena, const tops_policy *policy, Device device,
                           Planner **planner, tops_error *error) {
    const NetworkConfig *sizes = &policy->network;
    Planner *self = NEW(arena, Planner, 1);
    TRY(arena_check(arena, error));
    self->policy = policy;
    self->device = device;
    self->chunk = arena_alloc(arena, sizes->horizon, action_bytes(policy));
    self->errand.request.frames = frames_create(arena, sizes);
    self->errand.embedding = NEW(arena, float, sizes->text_size);
    self->errand.before = arena_alloc(arena, 1, action_bytes(policy));
    self->errand.chunk = arena_alloc(arena, sizes->horizon, action_bytes(policy));
    *planner = arena_defer(arena, release, self);
    TRY(arena_check(arena, error));
    return planner_set_solver(self, policy->solver, policy->solver_steps, error);
}

int planner_evaluations(const Planner *planner) {
    return solver_evaluations(planner->route.solver, planner->route.steps);
}

// The noise is drawn from what the call is given, so that `predict` needs no state and an episode
// replays. The chunk's number gives an arm that is stuck something new to try.
static void draw_source(const Planner *self, const Request *request) {
    const NetworkConfig *sizes = &self->policy->network;
    int32_t task = request->choice.task;
    uint64_t seen = XXH3_64bits_withSeed(request->frames.state, frames_state_bytes(sizes), task);
    seen = XXH3_64bits_withSeed(request->frames.pictures, frames_picture_bytes(sizes), seen);
    Rng rng = rng_child(rng_child(rng_new(request->seed), seen), request->number);
    flow_sample_source(self->policy->flow, task, &rng, self->sampler.start);
}

static void observe(const Planner *self, const Frames *frames, Choice choice) {
    const tops_policy *policy = self->policy;
    const NetworkConfig *sizes = &policy->network;
    const Observations *seen = &self->sampler.observations;
    preprocess_state(sizes, &policy->envelope.state, frames->state, seen->state);
    const uint8_t *picture = frames->pictures;
    for (int camera = 0; camera < sizes->camera_count; camera++)
        for (int frame = 0; frame < sizes->image_frames; frame++, picture += image_bytes(sizes))
            crop_write((Crop){picture, policy->orientation, 0, 0}, sizes->image_side,
                       self->sampler.images[camera] + frame * image_bytes(sizes));
    *seen->task = (float)choice.task;
    if (sizes->text_size)
        memcpy(seen->text,
               policy->reads_own_wording
                   ? choice.embedding
                   : policy->language->embeddings + (int64_t)choice.wording * sizes->text_size,
               sizes->text_size * sizeof(float));
    *self->sampler.entries = flow_entry(policy->shared_flow, choice.task);
}

static tops_status plan(const Planner *self, const Request *request, float *chunk,
                        tops_error *error) {
    const tops_policy *policy = self->policy;
    const Coding *coding = &policy->coding;
    if (request->source)
        memcpy(self->sampler.start, request->source, chunk_size(&policy->network) * sizeof(float));
    else
        draw_source(self, request);
    observe(self, &request->frames, request->choice);
    TRY(sampler_run(&self->sampler, error));
    float *action = chunk;
    for (int64_t row = 0; row < policy->network.horizon; row++, action += coding->action_size) {
        coding_decode(coding, &policy->envelope, frames_present(&request->frames, &policy->network),
                      row ? action - coding->action_size : request->before,
                      self->sampler.end + row * coding->size, action);
        if (!all_finite(action, coding->action_size))
            return FAIL(error, TOPS_ERROR_NUMERIC, "the network's output is not finite");
        extent_clamp(&policy->envelope.action, action);
    }
    return TOPS_OK;
}

tops_status planner_plan(Planner *planner, const Request *request, const float **chunk,
                         tops_error *error) {
    settle(planner);
    *chunk = planner->chunk;
    return plan(planner, request, planner->chunk, error);
}

static void rehearse_errand(void *handle) {
    Planner *self = handle;
    self->errand.status = rehearse(self->policy, &self->sampler, &self->errand.error);
}

static void run_errand(void *handle) {
    Planner *self = handle;
    Errand *errand = &self->errand;
    errand->status = plan(self, &errand->request, errand->chunk, &errand->error);
}

static tops_status errand_status(const Errand *errand, tops_error *error) {
    if (errand->status == TOPS_OK)
        return TOPS_OK;
    return FAIL(error, errand->status, "planning in the background failed: %s",
                errand->error.message);
}

tops_status planner_allow_background(Planner *planner, tops_error *error) {
    if (planner->worker)
        return TOPS_OK;
    SCOPED_ARENA(arena);
    Worker *worker;
    TRY(worker_create(&arena, &worker, error));
    worker_post(worker, rehearse_errand, planner); // OpenMP gives each thread a pool of its own
    worker_wait(worker);
    TRY(errand_status(&planner->errand, error));
    arena_swap(&arena, &planner->worker_arena);
    planner->worker = worker;
    return TOPS_OK;
}

void planner_begin(Planner *planner, const Request *request) {
    const NetworkConfig *sizes = &planner->policy->network;
    Errand *errand = &planner->errand;
    settle(planner);
    Request copy = *request;
    copy.frames = errand->request.frames;
    memcpy(copy.frames.state, request->frames.state, frames_state_bytes(sizes));
    memcpy(copy.frames.pictures, request->frames.pictures, frames_picture_bytes(sizes));
    copy.before = memcpy(errand->before, request->before, action_bytes(planner->policy));
    if (copy.choice.embedding)
        copy.choice.embedding =
            memcpy(errand->embedding, request->choice.embedding, sizes->text_size * sizeof(float));
    errand->request = copy;
    worker_post(planner->worker, run_errand, planner);
}

tops_status planner_collect(Planner *planner, const float **chunk, tops_error *error) {
    planner->late_plans += settle(planner);
    *chunk = planner->errand.chunk;
    return errand_status(&planner->errand, error);
}

int64_t planner_late_plans(const Planner *planner) {
    return planner->late_plans;
}
