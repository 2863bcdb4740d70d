// The parts that networks are put together from.
#pragma once

#include "nn/network.h"

// Each architecture: returns the velocity.
Node *mlp_build(Network *network, const NetworkConfig *config);
Node *dit_build(Network *network, const NetworkConfig *config);

// NAME.up, the activation, any dropout, then NAME.down.
Node *nn_mlp(Network *network, const char *name, Node *x, int hidden, Activation activation,
             int outputs);

// (observations, width): the task's learned vector, plus what its wording adds.
Node *task_vector(Network *network, const NetworkConfig *config, float deviation);

// Gives (observations, width) from one camera, as `task` is shaped. Its parameters begin with
// `name`.
typedef Node *CameraEncoder(Graph *graph, const char *name, Node *images, int side, Node *task);

CameraEncoder light_cnn, resnet18;

// `h` plus what the encoder makes of each camera.
Node *add_cameras(Network *network, const NetworkConfig *config, CameraEncoder *encoder, Node *task,
                  Node *h);
