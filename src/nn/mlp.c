// The small network: a residual MLP that takes the whole chunk as one vector, so a sample costs one
// pass over the weights where the DiT makes one for each action step.
#include "nn/parts.h"

enum { TIME_FREQUENCIES = 8 };

static Node *blocks(Network *network, const NetworkConfig *config, const char *group, int count,
                    Node *h) {
    Graph *g = &network->graph;
    for (int i = 0; i < count; i++) {
        const char *name = arena_format(g->arena, "%s.%d", group, i);
        Node *y = nn_mlp(network, name, nn_norm(g, h, NORM_EPSILON), config->hidden,
                         ACTIVATION_SILU, config->width);
        h = nn_add(g, y, h);
    }
    return h;
}

// (observations, width)
static Node *encode(Network *network, const NetworkConfig *config) {
    Graph *g = &network->graph;
    Node *task = task_vector(network, config, 0.3f), *h = task;
    if (config->state_size) {
        // One wave with the period of the demonstrated range joins the two ends of an angle. Faster
        // ones only help the network to memorise.
        Node *wave = nn_sinusoid(g, network->state, 1, 0.5, 1);
        // A scene has many objects and a task needs few. Gates let it pick those out at once, where
        // the blocks would take long to learn to, and would memorise the others meanwhile.
        Node *state = network->state;
        if (config->state_gates)
            state = nn_modulate(g, state, nn_linear(g, "gates", task, state->cols, 0), NULL);
        h = nn_add(g, nn_linear(g, "state", state, config->width, 1), h);
        h = nn_add(g, nn_linear(g, "wave", wave, config->width, 1), h);
    }
    h = add_cameras(network, config, light_cnn, task, h);
    return blocks(network, config, "encoder", config->encoder_depth, h);
}

Node *mlp_build(Network *network, const NetworkConfig *config) {
    Graph *g = &network->graph;
    int size = chunk_size(config);
    Node *h = encode(network, config);
    Node *time = nn_sinusoid(g, network->t, TIME_FREQUENCIES, 0.25, 1.6);
    h = nn_add(g, nn_linear(g, "time", time, config->width, 1), h);
    h = nn_add(g, nn_linear(g, "input", network->x, config->width, 1), h);
    h = blocks(network, config, "blocks", config->depth, h);

    // Where the observation settles the chunk, the velocity is (chunk - x) times a function of t.
    // Having that form built in spares the layers from carrying x through unchanged.
    Node *gain = nn_linear(g, "gain", time, size, 0), *skip = nn_linear(g, "skip", time, size, 0);
    Node *output = nn_linear(g, "output", nn_norm(g, h, NORM_EPSILON), size, 0);
    return nn_gated_add(g, network->x, skip, nn_modulate(g, output, gain, NULL));
}
