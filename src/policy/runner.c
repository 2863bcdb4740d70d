// One caller's use of a policy: planning chunks, and playing them out tick by tick.
#include "policy/runner.h"

#include "nn/sampler.h"
#include "policy/observation.h"

#include <string.h>
#include <xxhash.h>

// What `step` carries from tick to tick, in the dataset's units.
typedef struct {
    int64_t ticks, chunks; // so far
    int wording;           // that the chunk was planned for
    int next;              // the row of `chunk` to play
    float *chunk;          // (H, A)
    Frames frames;         // of the last tick
    float *action;         // (A) of the last tick
} Episode;

struct tops_runner {
    Arena arena;
    const tops_policy *policy;
    uint64_t seed;
    Device device;
    bool takes_nearest;
    Observer observer;
    Selector *selector;
    Route route;
    Sampler sampler;
    Arena sampler_arena; // replaced with the route
    Episode episode;

    // Scratch for one call.
    Frames frames;
    float *chunk;  // (H, A)
    float *action; // (A)
};

static size_t action_bytes(const tops_policy *policy) {
    return policy->coding.action_size * sizeof(float);
}

static tops_status take_route(tops_runner *self, Route route, tops_error *error) {
    const tops_policy *policy = self->policy;
    SCOPED_ARENA(arena);
    Sampler sampler;
    TRY(sampler_create(&arena, self->device, &policy->network, 1, &policy->weights, route, &sampler,
                       error));
    // A rehearsal starts the threads or loads the kernels now, and not on the arm's first tick.
    *sampler.entries = flow_entry(policy->shared_flow, 0);
    TRY(sampler_run(&sampler, error));

    Arena replaced = self->sampler_arena;
    self->sampler_arena = arena;
    arena = replaced;
    self->sampler = sampler;
    self->route = route;
    return TOPS_OK;
}

static tops_status prepare(tops_runner *self, int threads, tops_error *error) {
    const tops_policy *policy = self->policy;
    const NetworkConfig *sizes = &policy->network;
    Arena *arena = &self->arena;
    self->observer = (Observer){
        policy, .workspace = NEW(arena, ResizeWorkspace, sizes->camera_count > 0)};
    self->episode.chunk = arena_alloc(arena, sizes->horizon, action_bytes(policy));
    self->episode.frames = frames_create(arena, sizes);
    self->episode.action = arena_alloc(arena, 1, action_bytes(policy));
    self->frames = frames_create(arena, sizes);
    self->chunk = arena_alloc(arena, sizes->horizon, action_bytes(policy));
    self->action = arena_alloc(arena, 1, action_bytes(policy));
    TRY(device_open(policy->backend, threads, &self->device, error));
    TRY(selector_create(arena, policy->language, self->device, &self->selector, error));
    return take_route(self, (Route){policy->solver, policy->solver_steps, false}, error);
}

tops_status tops_runner_create(const tops_policy *policy, int threads, uint64_t seed,
                               tops_runner **runner, tops_error *error) {
    if (!policy || !runner)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "the policy or the runner's address is NULL");
    Arena arena = {0};
    tops_runner *self = NEW(&arena, tops_runner, 1);
    TRY(arena_check(&arena, error));
    *self = (tops_runner){.arena = arena, .policy = policy, .seed = seed};
    tops_status status = prepare(self, threads, error);
    if (status == TOPS_OK)
        *runner = self;
    else
        tops_runner_destroy(self);
    return status;
}

void tops_runner_destroy(tops_runner *runner) {
    if (!runner)
        return;
    arena_free(&runner->sampler_arena);
    arena_free(&runner->arena);
}

tops_status tops_runner_set_solver(tops_runner *runner, tops_solver solver, int steps,
                                   tops_error *error) {
    if ((unsigned)solver > TOPS_SOLVER_MIDPOINT)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "there is no solver %d", (int)solver);
    if (steps < 1 || steps > MAX_SOLVER_STEPS)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "steps must be from 1 to %d, not %d",
                    MAX_SOLVER_STEPS, steps);
    return take_route(runner, (Route){solver, steps, false}, error);
}

int tops_runner_evaluations(const tops_runner *runner) {
    return solver_evaluations(runner->route.solver, runner->route.steps);
}

void tops_runner_set_seed(tops_runner *runner, uint64_t seed) {
    runner->seed = seed;
}

void tops_runner_reset(tops_runner *runner) {
    runner->episode.ticks = runner->episode.chunks = 0;
}

void tops_runner_set_nearest(tops_runner *runner, bool takes_nearest) {
    runner->takes_nearest = takes_nearest;
}

void runner_expect_resized(tops_runner *runner) {
    runner->observer.takes_resized = true;
}

tops_status tops_runner_select(tops_runner *runner, const char *instruction, int *task,
                               float *confidence, tops_error *error) {
    if (!runner || !task || !confidence)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "the runner, the task or the confidence is NULL");
    Choice choice;
    TRY(selector_choose(runner->selector, instruction, runner->takes_nearest, &choice, error));
    *task = choice.task;
    *confidence = choice.confidence;
    return TOPS_OK;
}

// The noise is drawn from what the call is given, so that `predict` needs no state and an episode
// replays. The chunk's number gives an arm that is stuck something new to try.
static void draw_source(tops_runner *self, int32_t task, int64_t chunk_number) {
    const NetworkConfig *sizes = &self->policy->network;
    uint64_t seen = XXH3_64bits_withSeed(self->frames.state,
                                         sizeof(float) * OBSERVED_FRAMES * sizes->state_size, task);
    seen =
        XXH3_64bits_withSeed(self->frames.pictures,
                             image_bytes(sizes) * sizes->camera_count * sizes->image_frames, seen);
    Rng rng = rng_child(rng_child(rng_new(self->seed), seen), chunk_number);
    flow_sample_source(self->policy->flow, task, &rng, self->sampler.start);
}

static void observe(const tops_runner *self, Choice choice) {
    const tops_policy *policy = self->policy;
    const NetworkConfig *sizes = &policy->network;
    const Observations *seen = &self->sampler.observations;
    preprocess_state(sizes, &policy->envelope.state, self->frames.state, seen->state);
    const uint8_t *picture = self->frames.pictures;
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

static const float *present_state(const tops_runner *self) {
    return self->frames.state + (OBSERVED_FRAMES - 1L) * self->policy->network.state_size;
}

// From the sampler's start, under `frames`, to `chunk`. `before` is the last action sent, if
// any.
static tops_status plan(tops_runner *self, Choice choice, const float *before, tops_error *error) {
    const tops_policy *policy = self->policy;
    const Coding *coding = &policy->coding;
    observe(self, choice);
    TRY(sampler_run(&self->sampler, error));
    float *action = self->chunk;
    for (int64_t row = 0; row < policy->network.horizon; row++, action += coding->action_size) {
        coding_decode(coding, &policy->envelope, present_state(self),
                      row ? action - coding->action_size : before,
                      self->sampler.end + row * coding->size, action);
        if (!all_finite(action, coding->action_size))
            return FAIL(error, TOPS_ERROR_NUMERIC, "the network's output is not finite");
        extent_clamp(&policy->envelope.action, action);
    }
    return TOPS_OK;
}

tops_status tops_runner_predict(tops_runner *runner, const tops_input *inputs, int count,
                                const char *instruction, const float *source, float *chunk,
                                tops_error *error) {
    if (!runner || !chunk)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "the runner or the chunk is NULL");
    const tops_policy *policy = runner->policy;
    int size = chunk_size(&policy->network);
    Choice choice;
    TRY(selector_choose(runner->selector, instruction, runner->takes_nearest, &choice, error));
    TRY(observation_read(&runner->observer, inputs, count, NULL, &runner->frames, error));
    if (!source)
        draw_source(runner, choice.task, 0);
    else if (all_finite(source, size))
        memcpy(runner->sampler.start, source, size * sizeof(float));
    else
        return FAIL(error, TOPS_ERROR_ARGUMENT, "the source sample is not finite");
    TRY(plan(runner, choice, NULL, error));
    memcpy(chunk, runner->chunk, policy->network.horizon * action_bytes(policy));
    return TOPS_OK;
}

// Refuses an arm for which no action keeps to the limits.
static tops_status check_arm(const tops_runner *self, tops_error *error) {
    const tops_policy *policy = self->policy;
    const Envelope *envelope = &policy->envelope;
    const float *state = present_state(self), *last = self->episode.action;
    int j = self->episode.ticks ? envelope_find_strayed(envelope, state, last)
                                : envelope_find_unreachable(envelope, state);
    if (j < 0)
        return TOPS_OK;
    int i = envelope->follows[j];
    if (self->episode.ticks)
        return FAIL(
            error, TOPS_ERROR_OBSERVATION,
            "%s is %g, far from the %g that it was last sent to: if the arm was moved or a new "
            "episode has begun, call reset",
            policy->state_names[i], state[i], last[j]);
    return FAIL(error, TOPS_ERROR_OBSERVATION,
                "%s is %g, too far from its demonstrated targets (%g to %g) to start without a "
                "jump: move the arm nearer",
                policy->state_names[i], state[i], envelope->action.low[j],
                envelope->action.high[j]);
}

// Where the limits disagree, the later ones win.
static void limit_motion(const tops_runner *self, float *action) {
    const Envelope *envelope = &self->policy->envelope;
    envelope_limit_lead(envelope, present_state(self), action);
    extent_clamp(&envelope->action, action);
    if (self->episode.ticks)
        envelope_limit_jump(envelope, self->episode.action, action);
}

tops_status tops_runner_step(tops_runner *runner, const tops_input *inputs, int count,
                             const char *instruction, float *action, tops_error *error) {
    if (!runner || !action)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "the runner or the action is NULL");
    const tops_policy *policy = runner->policy;
    Episode *episode = &runner->episode;
    Choice choice;
    TRY(selector_choose(runner->selector, instruction, runner->takes_nearest, &choice, error));
    TRY(observation_read(&runner->observer, inputs, count, episode->ticks ? &episode->frames : NULL,
                         &runner->frames, error));

    TRY(check_arm(runner, error));

    if (episode->ticks == 0 || episode->next == policy->executed ||
        choice.wording != episode->wording) {
        draw_source(runner, choice.task, episode->chunks);
        TRY(plan(runner, choice, episode->ticks ? episode->action : NULL, error));
        memcpy(episode->chunk, runner->chunk, policy->network.horizon * action_bytes(policy));
        episode->wording = choice.wording;
        episode->next = 0;
    }
    memcpy(runner->action, episode->chunk + (int64_t)episode->next * policy->coding.action_size,
           action_bytes(policy));
    limit_motion(runner, runner->action);

    episode->chunks += episode->next == 0;
    episode->next++;
    episode->ticks++;
    Frames spare = episode->frames;
    episode->frames = runner->frames;
    runner->frames = spare;
    memcpy(episode->action, runner->action, action_bytes(policy));
    memcpy(action, runner->action, action_bytes(policy));
    return TOPS_OK;
}
