// The velocity networks v(x, t, state, task).
#pragma once

#include "nn/graph.h"

enum { OBSERVED_FRAMES = 2 };
#define NORM_EPSILON 1e-6f

typedef enum { ARCHITECTURE_MLP, ARCHITECTURE_DIT } Architecture;

typedef struct {
    Architecture architecture;
    int width, hidden; // of the residual stream, and inside each block's MLP
    int depth;         // blocks that run in every evaluation
    int encoder_depth; // MLP: blocks that see only the observation, and run once a call
    int octaves;       // MLP: frequencies at which it sees each number of the state
    int heads;         // DiT
    int state_size, task_count, horizon, action_size;
} NetworkConfig;

static inline int chunk_size(const NetworkConfig *config) {
    return config->horizon * config->action_size;
}

typedef struct {
    Graph graph;
    Node *state;    // (batch, OBSERVED_FRAMES × state size), normalised
    Node *task;     // (batch, 1)
    Node *x;        // (batch, D)
    Node *t;        // (batch, 1)
    Node *velocity; // (batch, D)
} Network;

// With `x_gradient`, a backward pass also gives the gradient with respect to x.
tops_status network_build(Arena *arena, const NetworkConfig *config, int64_t batch, bool x_gradient,
                          Network **network, tops_error *error);

int64_t network_parameter_count(const Network *network);

json_t *network_config_to_json(const NetworkConfig *config);
tops_status network_config_from_json(json_t *json, NetworkConfig *config, tops_error *error);

// Each architecture, for network_build: returns the velocity.
Node *mlp_build(Network *network, const NetworkConfig *config);
Node *dit_build(Network *network, const NetworkConfig *config);

// What they share: NAME.in, the activation, then NAME.out with the given gain.
Node *nn_mlp(Graph *graph, const char *name, Node *x, int hidden, Activation activation,
             int outputs, float gain);
