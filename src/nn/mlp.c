// The small network: a residual MLP that takes the whole chunk as one vector, so a sample costs one
// pass over the weights where the DiT makes one for each action step.
#include "nn/network.h"

enum { TIME_FREQUENCIES = 8 };

static Node *blocks(Graph *g, const NetworkConfig *config, const char *group, int count, Node *h) {
    for (int i = 0; i < count; i++) {
        const char *name = arena_format(g->arena, "%s.%d", group, i);
        Node *y = nn_mlp(g, name, nn_norm(g, h, NORM_EPSILON), config->hidden, ACTIVATION_SILU,
                         config->width, 1);
        h = nn_add(g, y, h);
    }
    return h;
}

// (batch, width). Waves let the network tell near states apart, and the slowest has the period of
// the demonstrated range, which joins the two ends of an angle.
static Node *encode(Network *network, const NetworkConfig *config) {
    Graph *g = &network->graph;
    Node *waves = nn_sinusoid(g, network->state, config->octaves, 0.5, 2);
    Node *h = nn_embedding(g, "tasks", network->task, config->task_count, config->width, 0.3f);
    h = nn_add(g, nn_linear(g, "state", network->state, config->width, 1), h);
    h = nn_add(g, nn_linear(g, "waves", waves, config->width, 1), h);
    return blocks(g, config, "encoder", config->encoder_depth, h);
}

Node *mlp_build(Network *network, const NetworkConfig *config) {
    Graph *g = &network->graph;
    int size = chunk_size(config);
    Node *h = encode(network, config);
    Node *time = nn_sinusoid(g, network->t, TIME_FREQUENCIES, 0.25, 1.6);
    h = nn_add(g, nn_linear(g, "time", time, config->width, 1), h);
    h = nn_add(g, nn_linear(g, "input", network->x, config->width, 1), h);
    h = blocks(g, config, "blocks", config->depth, h);

    // Where the observation settles the chunk, the velocity is (chunk - x) times a function of t.
    // Having that form built in spares the layers from carrying x through unchanged.
    Node *gain = nn_linear(g, "gain", time, size, 0), *skip = nn_linear(g, "skip", time, size, 0);
    Node *output = nn_linear(g, "output", nn_norm(g, h, NORM_EPSILON), size, 0);
    return nn_gated_add(g, network->x, skip, nn_modulate(g, output, gain, NULL));
}
