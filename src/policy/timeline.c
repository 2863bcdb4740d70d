#include "policy/timeline.h"

#include "policy/blend.h"

#include <math.h>
#include <string.h>

static tops_status check_execution(tops_execution execution, int horizon, tops_error *error) {
    int executed = execution.executed, longest = MIN(executed, horizon - executed);
    if (executed < 1 || executed > horizon)
        return FAIL(error, TOPS_ERROR_ARGUMENT,
                    "executed must be from 1 to %d, the actions in a chunk, not %d", horizon,
                    executed);
    if (execution.delay < 0 || execution.delay > longest)
        return FAIL(error, TOPS_ERROR_ARGUMENT,
                    "delay must be from 0 to %d, not %d: it cannot exceed executed (%d), and the "
                    "two together cannot exceed the %d actions in a chunk",
                    longest, execution.delay, executed, horizon);
    if (!isfinite(execution.decay))
        return FAIL(error, TOPS_ERROR_ARGUMENT, "decay must be finite, not %g", execution.decay);
    return TOPS_OK;
}

tops_status timeline_create(Arena *arena, const tops_policy *policy, tops_execution execution,
                            Timeline *timeline, tops_error *error) {
    int horizon = policy->network.horizon;
    if (execution.executed == 0)
        execution.executed = policy->executed;
    TRY(check_execution(execution, horizon, error));
    int capacity = (int)divide_up(horizon, execution.executed);
    *timeline = (Timeline){policy, execution, capacity,
                           arena_alloc(arena, (int64_t)capacity * horizon, action_bytes(policy)),
                           NEW(arena, Vote, capacity)};
    return arena_check(arena, error);
}

bool timeline_plans_at(const Timeline *timeline, int64_t tick) {
    return tick > 0 && tick % timeline->execution.executed == 0;
}

bool timeline_receives_at(const Timeline *timeline, int64_t tick) {
    return timeline_plans_at(timeline, tick - timeline->execution.delay);
}

static int64_t newest_chunk(const Timeline *self, int64_t tick) {
    return MAX(tick - self->execution.delay, 0) / self->execution.executed;
}

static float *row_of(const Timeline *self, int64_t chunk, int64_t row) {
    const tops_policy *policy = self->policy;
    return self->chunks +
           (chunk % self->capacity * policy->network.horizon + row) * policy->coding.action_size;
}

void timeline_receive(const Timeline *timeline, int64_t tick, const float *chunk) {
    memcpy(row_of(timeline, newest_chunk(timeline, tick), 0), chunk,
           timeline->policy->network.horizon * action_bytes(timeline->policy));
}

static Vote vote_of(const Timeline *self, int64_t chunk, int64_t tick, double weight) {
    return (Vote){row_of(self, chunk, tick - chunk * self->execution.executed), weight};
}

// Every chunk that has a row for this tick, weighted as in ACT (Zhao et al., 2023).
static int gather_ensemble(const Timeline *self, int64_t tick) {
    int64_t expired = MAX(tick - self->policy->network.horizon + 1, 0);
    int64_t oldest = divide_up(expired, self->execution.executed);
    int count = (int)(newest_chunk(self, tick) - oldest + 1);
    double decay = self->execution.decay;
    int heaviest = decay < 0 ? count - 1 : 0; // it gets a weight of 1, so that none overflows
    for (int i = 0; i < count; i++)
        self->votes[i] = vote_of(self, oldest + i, tick, exp(-decay * (i - heaviest)));
    return count;
}

// The newest chunk. One that was planned while the arm moved on fades in, for as long as the chunk
// before it lasts.
static int gather_newest(const Timeline *self, int64_t tick) {
    int executed = self->execution.executed, delay = self->execution.delay, count = 0;
    int64_t newest = newest_chunk(self, tick), played = tick - newest * executed - delay;
    int fade = MIN(executed, self->policy->network.horizon - executed - delay);
    if (delay > 0 && newest > 0 && played < fade)
        self->votes[count++] = vote_of(self, newest - 1, tick, (double)(fade - played));
    self->votes[count] = vote_of(self, newest, tick, count ? (double)played + 1 : 1);
    return count + 1;
}

void timeline_action(const Timeline *timeline, int64_t tick, float *action) {
    int count = timeline->execution.ensemble ? gather_ensemble(timeline, tick)
                                             : gather_newest(timeline, tick);
    blend_actions(&timeline->policy->coding, &timeline->policy->envelope, timeline->votes, count,
                  action);
}
