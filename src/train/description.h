// What the user says about their data. A policy records it, so that `predict` and `--init` read
// the data as training did.
#pragma once

#include "data/demos.h"
#include "policy/policy.h"

// Zero values are options that were not given.
typedef struct {
    DataOptions data;
    bool shift_given, holdout_given; // for these two, 0 is a choice
    const char *orientation;
    const char *targets;          // "relative" or "absolute"
    const char *const *rotations; // each as "axis-angle:3"
    int rotation_count;
} Description;

// Fills in what was not given from the policy, and borrows from it.
tops_status description_inherit(Arena *arena, Description *description, const tops_policy *policy,
                                tops_error *error);

json_t *description_to_json(const Description *description, const Demos *demos);

// Fails unless the demonstrations have the policy's inputs and as many numbers in an action.
tops_status check_demos_fit(const Demos *demos, const tops_policy *policy, tops_error *error);
