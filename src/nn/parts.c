#include "nn/parts.h"

Node *nn_mlp(Network *network, const char *name, Node *x, int hidden, Activation activation,
             int outputs) {
    Graph *graph = &network->graph;
    Node *inner = nn_linear(graph, arena_format(graph->arena, "%s.up", name), x, hidden, 1);
    NetworkUse use = network->use;
    inner = nn_dropout(graph, nn_activate(graph, inner, activation), use.dropout,
                       network->dropout_seed, use.first_observation * (x->rows / use.observations));
    return nn_linear(graph, arena_format(graph->arena, "%s.down", name), inner, outputs, 1);
}

Node *task_vector(Network *network, const NetworkConfig *config, float deviation) {
    Graph *g = &network->graph;
    Node *task =
        nn_embedding(g, TASK_VECTORS, network->task, config->task_count, config->width, deviation);
    return config->text_size
               ? nn_add(g, nn_linear(g, TEXT_LAYER, network->text, config->width, 1), task)
               : task;
}

Node *add_cameras(Network *network, const NetworkConfig *config, CameraEncoder *encoder, Node *task,
                  Node *h) {
    Graph *g = &network->graph;
    for (int i = 0; i < config->camera_count; i++) {
        const char *name = arena_format(g->arena, "cameras.%d", i);
        h = nn_add(g, encoder(g, name, network->images[i], config->image_side, task), h);
    }
    return h;
}
