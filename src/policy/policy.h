// A policy in memory, and its file. See docs/policy-file.md.
#pragma once

#include "flow/flow.h"
#include "nn/network.h"
#include "nn/passes.h"
#include "policy/coding.h"
#include "policy/preprocess.h"
#include "text/language.h"

#include <tops/tops.h>

#define POLICY_FORMAT ((FileFormat){"tops-policy", 1})

enum { MAX_SOLVER_STEPS = 1000 };

struct tops_policy {
    Arena arena;
    json_t *config;
    const char *config_text;
    const char *preset;

    int input_count;
    const tops_input *inputs; // the parts of the state, as they lie in a frame; then the cameras
    const char *const *state_names, *const *action_names;
    double fps;
    int executed; // actions of each chunk that `step` uses, unless told otherwise
    tops_solver solver;
    int solver_steps;
    int reads_own_wording; // the network is given the instruction itself, not its nearest wording

    Envelope envelope;
    Coding coding;
    Orientation orientation;
    const Language *language;
    const Flow *flow, *shared_flow;
    NetworkConfig network;
    const Backend *backend;
    Weights weights;
};

// The policy keeps nothing of the file but a reference to its configuration. With no back end, it
// takes the one that suits its network.
tops_status policy_from_tensors(const TensorFile *file, const Backend *backend,
                                tops_policy **policy, tops_error *error);

// As tops_policy_open, and the file stays open as long as the arena.
tops_status policy_open_file(Arena *arena, const char *path, const char *device, TensorFile *file,
                             tops_policy **policy, tops_error *error);

// Closes the policy when the arena is freed.
tops_status policy_keep(Arena *arena, tops_policy *policy, tops_error *error);

static inline const tops_input *policy_cameras(const tops_policy *policy) {
    return policy->inputs + policy->input_count - policy->network.camera_count;
}

static inline size_t action_bytes(const tops_policy *policy) {
    return policy->coding.action_size * sizeof(float);
}

// The numbers in one frame of one of the policy's inputs.
int input_size(const tops_input *input);
