#include "policy/blend.h"

#include <math.h>
#include <string.h>

// A number that the demonstrations threw from one end of its range to the other in a tick: a
// gripper that is open or shut, or an angle that wraps. Halfway is something that nobody asked for.
static bool is_switch(const Envelope *envelope, int j) {
    return envelope->jump[j] >= 0.9f * (envelope->action.high[j] - envelope->action.low[j]);
}

// The mean of the heavier side of the divide. The newest vote settles a tie.
static float blend_number(const Vote *votes, int count, int j, float divide) {
    double sums[2] = {0}, weights[2] = {0};
    for (const Vote *vote = votes; vote < votes + count; vote++) {
        int side = vote->action[j] > divide;
        sums[side] += vote->weight * vote->action[j];
        weights[side] += vote->weight;
    }
    int side =
        weights[0] == weights[1] ? votes[count - 1].action[j] > divide : weights[1] > weights[0];
    return (float)(sums[side] / weights[side]);
}

// Written as the newest vote is, which was planned to follow on from the arm's last action.
static void blend_rotation(Rotation rotation, const Extent *extent, const Vote *votes, int count,
                           float *action) {
    int first = rotation.first;
    float sum[4] = {0}, six[SIX_D];
    for (const Vote *vote = votes; vote < votes + count; vote++)
        rotation_accumulate(rotation.kind, vote->action + first, vote->weight, sum);
    rotation_to_six(ROTATION_XYZW, sum, six);
    rotation_from_six(rotation.kind, six, extent->low + first, extent->high + first,
                      votes[count - 1].action + first, action + first);
}

void blend_actions(const Coding *coding, const Envelope *envelope, const Vote *votes, int count,
                   float *action) {
    if (count == 1) {
        memcpy(action, votes->action, coding->action_size * sizeof(float));
        return;
    }
    const Extent *extent = &envelope->action;
    for (CodePlace at = {0}; at.action < coding->action_size; at = coding_next(coding, at)) {
        const Rotation *rotation = coding_rotation_at(coding, at);
        int j = at.action;
        if (rotation)
            blend_rotation(*rotation, extent, votes, count, action);
        else if (is_switch(envelope, j))
            action[j] = blend_number(votes, count, j, (extent->low[j] + extent->high[j]) / 2);
        else
            action[j] = blend_number(votes, count, j, INFINITY);
    }
}
