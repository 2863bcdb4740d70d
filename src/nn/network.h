// The velocity networks v(x, t, observation, task).
#pragma once

#include "base/image.h"
#include "nn/inbox.h"

enum { OBSERVED_FRAMES = 2 };
#define NORM_EPSILON 1e-6f
#define TEXT_LAYER "text"
#define TASK_VECTORS "tasks" // the parameter with a row for each task

// Each has a camera encoder of its own: a light CNN for the MLP, and ResNet-18 for the DiT.
typedef enum { ARCHITECTURE_MLP, ARCHITECTURE_DIT } Architecture;

typedef struct {
    Architecture architecture;
    int width, hidden; // of the residual stream, and inside each block's MLP
    int depth;         // blocks that run in every evaluation
    int encoder_depth; // MLP: blocks that see only the observation, and run once a call
    int heads;         // DiT
    int motion_gain;   // if set, the earlier frame of state is given as this many times the change
    int state_gates;   // MLP: if 1, the task scales each number of the state
    int image_side, image_frames; // each camera's latest frames, as squares
    int horizon;

    // Set by the data. With cameras there may be no state, and without a text model no text.
    int state_size, camera_count, text_size, task_count, action_size;
} NetworkConfig;

static inline int chunk_size(const NetworkConfig *config) {
    return config->horizon * config->action_size;
}

static inline int64_t image_bytes(const NetworkConfig *config) {
    return 3L * config->image_side * config->image_side;
}

// One observation may serve several chunks, in consecutive rows, and is then encoded only once.
typedef struct {
    int64_t observations, chunks;
    int64_t first_observation; // if they are a share of a larger batch
    float dropout;             // the share of hidden units that each block drops
    bool x_gradient;           // a backward pass also gives the gradient with respect to x
} NetworkUse;

typedef struct {
    Graph graph;
    NetworkUse use;
    Node *dropout_seed;        // (1, 1)
    Node *state;               // (observations, OBSERVED_FRAMES × state size)
    Node *images[MAX_CAMERAS]; // (observations × image frames, side × side × 3 bytes)
    Node *task;                // (observations, 1)
    Node *text;                // (observations, text size)
    Node *x;                   // (chunks, D)
    Node *t;                   // (chunks, 1)
    Node *velocity;            // (chunks, D)
} Network;

tops_status network_build(Arena *arena, const NetworkConfig *config, NetworkUse use,
                          Network **network, tops_error *error);

int64_t network_parameter_count(const Network *network);

json_t *network_config_to_json(const NetworkConfig *config);
tops_status network_config_from_json(json_t *json, NetworkConfig *config, tops_error *error);

// The host's side of a network's inputs, other than the pictures, x and t.
typedef struct {
    float *state, *task, *text;
} Observations;

Observations observations_drafted(const Network *network, const Inbox *inbox);
