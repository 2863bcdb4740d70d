// One episode of a policy on the tabletop.
#pragma once

#include "policy/policy.h"
#include "sim/station.h"

typedef enum {
    ENDED_IN_SUCCESS,
    ENDED_IN_OTHER_TASK,
    ENDED_OUT_OF_TIME,
    ENDED_IN_REFUSED_OBSERVATION,
    ENDED_IN_REFUSED_INSTRUCTION,
    ENDINGS,
} Ending;

typedef struct {
    int task;
    const char *instruction;
    Rng rng; // of the layout and the source samples
    bool is_filmed;

    Ending ending;
    Bytes film; // WebM, in the station's scratch; empty if the instruction was refused
} Rollout;

// Fails unless the tabletop has the policy's inputs and takes its actions.
tops_status rollout_check_fit(const tops_policy *policy, tops_error *error);

// It ends as soon as any task of the suite is done.
tops_status rollout_play(Station *station, const tops_policy *policy, tops_runner *runner,
                         Rollout *rollout, tops_error *error);
