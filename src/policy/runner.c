// One caller's use of a policy: planning chunks, and playing them out tick by tick.
#include "nn/evaluator.h"
#include "policy/observation.h"

#include <string.h>
#include <xxhash.h>

// What `step` carries from tick to tick, in the dataset's units.
typedef struct {
    int64_t ticks, chunks; // so far
    int32_t task;
    int next;      // the row of `chunk` to play
    float *chunk;  // (H, A)
    float *state;  // (S) of the last tick
    float *action; // (A) of the last tick
} Episode;

struct tops_runner {
    Arena arena;
    const tops_policy *policy;
    uint64_t seed;
    tops_solver solver;
    int solver_steps;
    Evaluator evaluator;
    Episode episode;

    // Scratch for one call.
    float *frames, *normalised; // (OBSERVED_FRAMES, S)
    float *x, *workspace;       // (D) and (2, D)
    float *action;              // (A)
    int32_t *folded_text;
};

static tops_status prepare(tops_runner *self, int threads, tops_error *error) {
    const tops_policy *policy = self->policy;
    const NetworkConfig *sizes = &policy->network;
    Arena *arena = &self->arena;
    self->episode.chunk = NEW(arena, float, chunk_size(sizes));
    self->episode.state = NEW(arena, float, sizes->state_size);
    self->episode.action = NEW(arena, float, sizes->action_size);
    self->frames = NEW(arena, float, OBSERVED_FRAMES * sizes->state_size);
    self->normalised = NEW(arena, float, OBSERVED_FRAMES * sizes->state_size);
    self->x = NEW(arena, float, chunk_size(sizes));
    self->workspace = NEW(arena, float, 2 * chunk_size(sizes));
    self->action = NEW(arena, float, sizes->action_size);
    self->folded_text = NEW(arena, int32_t, SELECTOR_WORKSPACE);
    Device device;
    TRY(device_open(policy->backend, threads, &device, error));
    TRY(evaluator_create(arena, device, sizes, 1, &policy->weights, &self->evaluator, error));

    // A rehearsal starts the threads now, and not on the arm's first tick.
    TRY(evaluator_observe(&self->evaluator, self->normalised, &(int32_t){0}, error));
    return evaluator_velocity(&self->evaluator, self->x, 0, self->workspace, error);
}

tops_status tops_runner_create(const tops_policy *policy, int threads, uint64_t seed,
                               tops_runner **runner, tops_error *error) {
    if (!policy || !runner)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "the policy or the runner's address is NULL");
    Arena arena = {0};
    tops_runner *self = NEW(&arena, tops_runner, 1);
    TRY(arena_check(&arena, error));
    *self = (tops_runner){.arena = arena,
                          .policy = policy,
                          .seed = seed,
                          .solver = policy->solver,
                          .solver_steps = policy->solver_steps};
    tops_status status = prepare(self, threads, error);
    if (status == TOPS_OK)
        *runner = self;
    else
        tops_runner_destroy(self);
    return status;
}

void tops_runner_destroy(tops_runner *runner) {
    if (runner)
        arena_free(&runner->arena);
}

tops_status tops_runner_set_solver(tops_runner *runner, tops_solver solver, int steps,
                                   tops_error *error) {
    if ((unsigned)solver > TOPS_SOLVER_MIDPOINT)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "there is no solver %d", (int)solver);
    if (steps < 1 || steps > MAX_SOLVER_STEPS)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "steps must be from 1 to %d, not %d",
                    MAX_SOLVER_STEPS, steps);
    runner->solver = solver;
    runner->solver_steps = steps;
    return TOPS_OK;
}

int tops_runner_evaluations(const tops_runner *runner) {
    return solver_evaluations(runner->solver, runner->solver_steps);
}

void tops_runner_set_seed(tops_runner *runner, uint64_t seed) {
    runner->seed = seed;
}

void tops_runner_reset(tops_runner *runner) {
    runner->episode.ticks = runner->episode.chunks = 0;
}

// The noise is drawn from what the call is given, so that `predict` needs no state and an episode
// replays. The chunk's number gives an arm that is stuck something new to try.
static void draw_source(tops_runner *self, int32_t task, int64_t chunk_number) {
    size_t bytes = sizeof(float) * OBSERVED_FRAMES * self->policy->network.state_size;
    Rng rng = rng_child(rng_new(self->seed), XXH3_64bits_withSeed(self->frames, bytes, task));
    rng = rng_child(rng, chunk_number);
    flow_sample_source(self->policy->flow, task, &rng, self->x);
}

// Takes `x` from a source sample to a chunk in the dataset's units, under `frames`.
static tops_status plan(tops_runner *self, int32_t task, tops_error *error) {
    const tops_policy *policy = self->policy;
    const NetworkConfig *sizes = &policy->network;
    for (int at = 0; at < OBSERVED_FRAMES * sizes->state_size; at += sizes->state_size)
        extent_normalise(&policy->envelope.state, self->frames + at, self->normalised + at);
    TRY(evaluator_observe(&self->evaluator, self->normalised, &task, error));
    FlowBatch batch = {1, self->x, self->workspace, evaluator_velocity, &self->evaluator};
    TRY(flow_integrate(policy->flow, &task, self->solver, self->solver_steps, batch, error));
    if (!all_finite(self->x, chunk_size(sizes)))
        return FAIL(error, TOPS_ERROR_NUMERIC, "the network's output is not finite");
    for (int at = 0; at < chunk_size(sizes); at += sizes->action_size)
        extent_restore(&policy->envelope.action, self->x + at);
    return TOPS_OK;
}

tops_status tops_runner_predict(tops_runner *runner, const tops_input *inputs, int count,
                                const char *instruction, const float *source, float *chunk,
                                tops_error *error) {
    if (!runner || !chunk)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "the runner or the chunk is NULL");
    const tops_policy *policy = runner->policy;
    int size = chunk_size(&policy->network);
    int32_t task;
    TRY(selector_choose(&policy->selector, instruction, runner->folded_text, &task, error));
    TRY(observation_read(policy, inputs, count, NULL, runner->frames, error));
    if (!source)
        draw_source(runner, task, 0);
    else if (all_finite(source, size))
        memcpy(runner->x, source, size * sizeof(float));
    else
        return FAIL(error, TOPS_ERROR_ARGUMENT, "the source sample is not finite");
    TRY(plan(runner, task, error));
    memcpy(chunk, runner->x, size * sizeof(float));
    return TOPS_OK;
}

static tops_status limit_motion(const tops_runner *self, const float *state, float *action,
                                tops_error *error) {
    const tops_policy *policy = self->policy;
    const Envelope *envelope = &policy->envelope;
    if (self->episode.ticks > 0) {
        envelope_limit_jump(envelope, self->episode.action, action);
        return TOPS_OK;
    }
    int j = envelope_limit_start(envelope, state, action);
    if (j < 0)
        return TOPS_OK;
    return FAIL(error, TOPS_ERROR_OBSERVATION,
                "%s is %g, too far from its demonstrated targets (%g to %g) to start without a "
                "jump: move the arm nearer",
                policy->state_names[envelope->follows[j]], state[envelope->follows[j]],
                envelope->action.low[j], envelope->action.high[j]);
}

tops_status tops_runner_step(tops_runner *runner, const tops_input *inputs, int count,
                             const char *instruction, float *action, tops_error *error) {
    if (!runner || !action)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "the runner or the action is NULL");
    const tops_policy *policy = runner->policy;
    const NetworkConfig *sizes = &policy->network;
    Episode *episode = &runner->episode;
    const float *state = runner->frames + (OBSERVED_FRAMES - 1) * sizes->state_size;
    size_t action_bytes = sizes->action_size * sizeof(float);
    int32_t task;
    TRY(selector_choose(&policy->selector, instruction, runner->folded_text, &task, error));
    TRY(observation_read(policy, inputs, count, episode->ticks ? episode->state : NULL,
                         runner->frames, error));

    if (episode->ticks == 0 || episode->next == policy->executed || task != episode->task) {
        draw_source(runner, task, episode->chunks);
        TRY(plan(runner, task, error));
        memcpy(episode->chunk, runner->x, sizes->horizon * action_bytes);
        episode->task = task;
        episode->next = 0;
    }
    memcpy(runner->action, episode->chunk + episode->next * sizes->action_size, action_bytes);
    TRY(limit_motion(runner, state, runner->action, error)); // can fail only on the first tick

    episode->chunks += episode->next == 0;
    episode->next++;
    episode->ticks++;
    memcpy(episode->state, state, sizes->state_size * sizeof(float));
    memcpy(episode->action, runner->action, action_bytes);
    memcpy(action, runner->action, action_bytes);
    return TOPS_OK;
}
