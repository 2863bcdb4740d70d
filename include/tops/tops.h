// Runs a trained policy in a control loop.
//
//     tops_policy *policy = NULL;
//     tops_runner *runner = NULL;
//     tops_error error;
//     if (tops_policy_open("run/policy.safetensors", "cpu", &policy, &error) ||
//         tops_runner_create(policy, 2, 0, &runner, &error))
//         return report(error.message);
//
//     float joints[6], action[6];
//     tops_input input = {"state", joints, TOPS_FLOAT32, 1, {6}};
//     while (read_arm(joints)) {
//         if (tops_runner_step(runner, &input, 1, "open the top drawer", action, &error))
//             return stop_arm(error.message);
//         move_arm(action);
//     }
//     tops_runner_destroy(runner);
//     tops_policy_close(policy);
//
// Text is UTF-8. A call that fails leaves its outputs, and the runner's episode, as they were.
#ifndef TOPS_TOPS_H
#define TOPS_TOPS_H

#include <stdbool.h>
#include <stdint.h>
#include <tops/error.h>
#include <tops/flow.h>

TOPS_API const char *tops_version(void);

// A policy is immutable: any number of threads may use it at once. What its functions return by
// pointer lives as long as it does, and an index out of range gives NULL.
typedef struct tops_policy tops_policy;

// `device` is "cpu", "cuda", or "auto" or NULL for the best one.
TOPS_API tops_status tops_policy_open(const char *path, const char *device, tops_policy **policy,
                                      tops_error *error);
TOPS_API void tops_policy_close(tops_policy *policy); // after its runners; accepts NULL

typedef enum { TOPS_FLOAT32, TOPS_FLOAT64, TOPS_UINT8 } tops_type;

enum { TOPS_MAX_RANK = 5 };

// One key of an observation: a dense, row-major array. It is one frame, or has a leading axis of
// consecutive frames, oldest first. State is float32 or float64. A picture is uint8 RGB,
// (height, width, 3), oriented as in the dataset and of any size with the same aspect ratio.
typedef struct {
    const char *key;
    const void *data;
    tops_type type;
    int rank;
    int64_t shape[TOPS_MAX_RANK];
} tops_input;

// What the policy needs: the key, the type and the shape of one recorded frame, with no data.
TOPS_API int tops_policy_input_count(const tops_policy *policy);
TOPS_API const tops_input *tops_policy_input(const tops_policy *policy, int index);

TOPS_API int tops_policy_action_size(const tops_policy *policy); // A
TOPS_API int tops_policy_horizon(const tops_policy *policy);     // H, the actions in a chunk
TOPS_API const char *tops_policy_action_name(const tops_policy *policy, int index);
TOPS_API int tops_policy_task_count(const tops_policy *policy);
TOPS_API const char *tops_policy_task(const tops_policy *policy, int index);
TOPS_API double tops_policy_fps(const tops_policy *policy);         // 0 if the dataset did not say
TOPS_API const char *tops_policy_config(const tops_policy *policy); // all of it, as JSON

// A runner serves one caller at a time. It allocates nothing after it is created, except to set its
// solver or execution, and to read a wording that neither it nor the policy has met before.
typedef struct tops_runner tops_runner;

// `threads` is 0 for every core.
TOPS_API tops_status tops_runner_create(const tops_policy *policy, int threads, uint64_t seed,
                                        tops_runner **runner, tops_error *error);
TOPS_API void tops_runner_destroy(tops_runner *runner); // accepts NULL

// In place of the policy's own solver and steps.
TOPS_API tops_status tops_runner_set_solver(tops_runner *runner, tops_solver solver, int steps,
                                            tops_error *error);
TOPS_API int tops_runner_evaluations(const tops_runner *runner); // of the network, for each chunk
TOPS_API void tops_runner_set_seed(tops_runner *runner, uint64_t seed);

// How `step` plays chunks. All zeros is the default. See docs/execution.md.
typedef struct {
    // The ticks from one plan to the next, up to H. 0 is the policy's own.
    int executed;
    // Above 0, chunks are planned on another thread while the last one plays. Each takes over this
    // many ticks after its observation, at the row for that tick, and fades in. `step` waits for
    // one that is late, so the actions never depend on timing. At most `executed` and H - executed.
    int delay;
    // Temporal ensembling: each action is a mean over all the chunks that reach its tick, in which
    // each chunk weighs exp(-decay) times as much as the one before it.
    bool ensemble;
    double decay;
} tops_execution;

// Within an episode, the next `step` plans afresh and the limits on motion carry on.
TOPS_API tops_status tops_runner_set_execution(tops_runner *runner, tops_execution execution,
                                               tops_error *error);

// How often `step` has waited for a plan that outlasted the delay, since the runner was created.
TOPS_API int64_t tops_runner_late_plans(const tops_runner *runner);

// For benchmarks: an instruction that would be refused selects the nearest task instead.
TOPS_API void tops_runner_set_nearest(tops_runner *runner, bool takes_nearest);

// The task that an instruction selects, and how surely, from 0 to 1. The answer is remembered, so
// calling this before the control loop keeps the text model out of it.
TOPS_API tops_status tops_runner_select(tops_runner *runner, const char *instruction, int *task,
                                        float *confidence, tops_error *error);

// Begins a new episode.
TOPS_API void tops_runner_reset(tops_runner *runner);

// Call once each tick. Writes the next action (A), in the dataset's units. It keeps the previous
// frame and the chunks, and plans as its execution says, or at once if the instruction comes to
// mean another known wording. Inputs that the policy does not need are ignored, and none is read
// after the call returns. `instruction` may be NULL if there is one task. A plan that fails in the
// background fails the call at which it is due, and the next call plans afresh.
TOPS_API tops_status tops_runner_step(tops_runner *runner, const tops_input *inputs, int count,
                                      const char *instruction, float *action, tops_error *error);

// Writes a whole chunk (H, A), which depends only on the arguments and the seed. A single frame
// stands for its own past. `source` is NULL, or a source sample to start from: H rows of the
// network's action size, which is A unless the policy codes rotations.
TOPS_API tops_status tops_runner_predict(tops_runner *runner, const tops_input *inputs, int count,
                                         const char *instruction, const float *source, float *chunk,
                                         tops_error *error);

#endif
