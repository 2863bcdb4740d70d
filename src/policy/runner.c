// One caller's use of a policy: its settings, its episode, and the checks on each tick.
#include "policy/runner.h"

#include "policy/planner.h"
#include "policy/timeline.h"

#include <string.h>

// What `step` carries from tick to tick, in the dataset's units.
typedef struct {
    int64_t ticks, chunks; // so far
    int64_t position;      // the next tick on the timeline; 0 starts it afresh
    int wording;           // that the timeline's chunks were planned for
    Frames frames;         // of the last tick
    float *action;         // (A) of the last tick
} Episode;

struct tops_runner {
    Arena arena;
    const tops_policy *policy;
    uint64_t seed;
    bool takes_nearest;
    Observer observer;
    Selector *selector;
    Planner *planner;
    Timeline timeline;
    Arena timeline_arena; // replaced with the execution
    Episode episode;

    // Scratch for one call.
    Frames frames;
    float *action; // (A)
};

static tops_status prepare(tops_runner *self, int threads, tops_error *error) {
    const tops_policy *policy = self->policy;
    const NetworkConfig *sizes = &policy->network;
    Arena *arena = &self->arena;
    self->observer = (Observer){
        policy, .workspace = NEW(arena, ResizeWorkspace, sizes->camera_count > 0)};
    self->episode.frames = frames_create(arena, sizes);
    self->episode.action = arena_alloc(arena, 1, action_bytes(policy));
    self->frames = frames_create(arena, sizes);
    self->action = arena_alloc(arena, 1, action_bytes(policy));
    Device device;
    TRY(device_open(policy->backend, threads, &device, error));
    TRY(selector_create(arena, policy->language, device, &self->selector, error));
    TRY(planner_create(arena, policy, device, &self->planner, error));
    return tops_runner_set_execution(self, (tops_execution){0}, error);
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
    arena_free(&runner->timeline_arena);
    arena_free(&runner->arena);
}

tops_status tops_runner_set_solver(tops_runner *runner, tops_solver solver, int steps,
                                   tops_error *error) {
    if ((unsigned)solver > TOPS_SOLVER_MIDPOINT)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "there is no solver %d", (int)solver);
    if (steps < 1 || steps > MAX_SOLVER_STEPS)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "steps must be from 1 to %d, not %d",
                    MAX_SOLVER_STEPS, steps);
    return planner_set_solver(runner->planner, solver, steps, error);
}

int tops_runner_evaluations(const tops_runner *runner) {
    return planner_evaluations(runner->planner);
}

tops_status tops_runner_set_execution(tops_runner *runner, tops_execution execution,
                                      tops_error *error) {
    if (!runner)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "the runner is NULL");
    SCOPED_ARENA(arena);
    Timeline timeline;
    TRY(timeline_create(&arena, runner->policy, execution, &timeline, error));
    if (execution.delay > 0)
        TRY(planner_allow_background(runner->planner, error));
    arena_swap(&arena, &runner->timeline_arena);
    runner->timeline = timeline;
    runner->episode.position = 0;
    return TOPS_OK;
}

int64_t tops_runner_late_plans(const tops_runner *runner) {
    return planner_late_plans(runner->planner);
}

void tops_runner_set_seed(tops_runner *runner, uint64_t seed) {
    runner->seed = seed;
}

void tops_runner_reset(tops_runner *runner) {
    runner->episode.ticks = runner->episode.chunks = runner->episode.position = 0;
}

void tops_runner_set_nearest(tops_runner *runner, bool takes_nearest) {
    runner->takes_nearest = takes_nearest;
}

void runner_expect_resized(tops_runner *runner) {
    runner->observer.takes_resized = true;
}

void runner_expect_flipped(tops_runner *runner, Flips flips) {
    runner->observer.flips = flips;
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

tops_status tops_runner_predict(tops_runner *runner, const tops_input *inputs, int count,
                                const char *instruction, const float *source, float *chunk,
                                tops_error *error) {
    if (!runner || !chunk)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "the runner or the chunk is NULL");
    const tops_policy *policy = runner->policy;
    Request request = {runner->frames, .seed = runner->seed, .source = source};
    TRY(selector_choose(runner->selector, instruction, runner->takes_nearest, &request.choice,
                        error));
    TRY(observation_read(&runner->observer, inputs, count, NULL, &runner->frames, error));
    if (source && !all_finite(source, chunk_size(&policy->network)))
        return FAIL(error, TOPS_ERROR_ARGUMENT, "the source sample is not finite");
    const float *planned;
    TRY(planner_plan(runner->planner, &request, &planned, error));
    memcpy(chunk, planned, policy->network.horizon * action_bytes(policy));
    return TOPS_OK;
}

static const float *present_state(const tops_runner *self) {
    return frames_present(&self->frames, &self->policy->network);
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

// Gives the timeline the chunk that is due at `position`, and begins the next if it is time.
static tops_status supply_chunks(tops_runner *self, Choice choice, int64_t position,
                                 tops_error *error) {
    Episode *episode = &self->episode;
    const Timeline *timeline = &self->timeline;
    Request request = {self->frames, choice, self->seed, episode->chunks,
                       .before = episode->ticks ? episode->action : NULL};
    bool plans_ahead = timeline->execution.delay > 0;
    const float *chunk;
    if (position == 0 || (!plans_ahead && timeline_plans_at(timeline, position))) {
        TRY(planner_plan(self->planner, &request, &chunk, error));
        timeline_receive(timeline, position, chunk);
        episode->chunks++;
        return TOPS_OK;
    }
    if (timeline_receives_at(timeline, position)) {
        tops_status status = planner_collect(self->planner, &chunk, error);
        if (status != TOPS_OK) {
            episode->position = 0; // as without a delay, the next call plans from what it is given
            return status;
        }
        timeline_receive(timeline, position, chunk);
    }
    if (timeline_plans_at(timeline, position)) {
        planner_begin(self->planner, &request);
        episode->chunks++;
    }
    return TOPS_OK;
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

    int64_t position = choice.wording == episode->wording ? episode->position : 0;
    TRY(supply_chunks(runner, choice, position, error));
    timeline_action(&runner->timeline, position, runner->action);
    limit_motion(runner, runner->action);

    episode->wording = choice.wording;
    episode->position = position + 1;
    episode->ticks++;
    Frames spare = episode->frames;
    episode->frames = runner->frames;
    runner->frames = spare;
    memcpy(episode->action, runner->action, action_bytes(policy));
    memcpy(action, runner->action, action_bytes(policy));
    return TOPS_OK;
}

static void close_runner(void *runner) {
    tops_runner_destroy(runner);
}

tops_status runner_open(Arena *arena, const tops_policy *policy, int threads, uint64_t seed,
                        tops_runner **runner, tops_error *error) {
    TRY(tops_runner_create(policy, threads, seed, runner, error));
    arena_defer(arena, close_runner, *runner);
    return arena_check(arena, error);
}
