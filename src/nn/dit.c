// The paper's network: a transformer with a token for each action step, told about time, the
// observation and the task through adaptive layer norm (adaLN-Zero; Peebles and Xie, 2023).
#include "nn/parts.h"

#include <math.h>

enum { TIME_FREQUENCIES = 128 };
#define EMBEDDING_DEVIATION 0.02f

// (chunks, width)
static Node *condition(Network *network, const NetworkConfig *config) {
    Graph *g = &network->graph;
    int width = config->width;
    Node *task = task_vector(network, config, EMBEDDING_DEVIATION), *seen = task;
    if (config->state_size)
        seen = nn_add(g, nn_mlp(network, "state", network->state, width, ACTIVATION_SILU, width),
                      seen);
    seen = add_cameras(network, config, resnet18, task, seen);
    // From 0.1 to 1,000 radians over the unit of time, as diffusion transformers have it.
    Node *waves = nn_sinusoid(g, network->t, TIME_FREQUENCIES, 0.1 / (2 * M_PI),
                              pow(10000, 1.0 / TIME_FREQUENCIES));
    Node *time = nn_mlp(network, "time", waves, width, ACTIVATION_SILU, width);
    return nn_activate(g, nn_add(g, time, seen), ACTIVATION_SILU);
}

// h is (chunks × horizon, width)
static Node *block(Network *network, const NetworkConfig *config, int index, Node *h,
                   Node *condition) {
    Graph *g = &network->graph;
#define NAME(part) arena_format(g->arena, "blocks.%d." part, index)
    enum { SHIFT, SCALE, GATE, PARTS };
    Node *parts[2 * PARTS], **attention = parts, **mlp = parts + PARTS;
    int width = config->width;
    nn_split(g, nn_linear(g, NAME("modulation"), condition, 2L * PARTS * width, 0), 2 * PARTS,
             parts);

    Node *y = nn_modulate(g, nn_norm(g, h, NORM_EPSILON), attention[SCALE], attention[SHIFT]);
    y = nn_attention(g, nn_linear(g, NAME("qkv"), y, 3L * width, 1), config->horizon,
                     config->heads);
    h = nn_gated_add(g, nn_linear(g, NAME("projection"), y, width, 1), attention[GATE], h);

    y = nn_modulate(g, nn_norm(g, h, NORM_EPSILON), mlp[SCALE], mlp[SHIFT]);
    y = nn_mlp(network, NAME("mlp"), y, config->hidden, ACTIVATION_GELU, width);
    return nn_gated_add(g, y, mlp[GATE], h);
#undef NAME
}

Node *dit_build(Network *network, const NetworkConfig *config) {
    Graph *g = &network->graph;
    int64_t batch = network->x->rows, tokens = batch * config->horizon, width = config->width;
    Node *c = condition(network, config);

    Node *h = nn_linear(g, "input", nn_reshape(g, network->x, tokens), width, 1);
    Node *positions = nn_parameter(g, "positions", config->horizon, width, EMBEDDING_DEVIATION);
    h = nn_reshape(g, h, batch);
    h = nn_reshape(g, nn_add(g, h, nn_reshape(g, positions, 1)), tokens);
    for (int i = 0; i < config->depth; i++)
        h = block(network, config, i, h, c);

    Node *shift_and_scale[2];
    nn_split(g, nn_linear(g, "modulation", c, 2 * width, 0), 2, shift_and_scale);
    h = nn_modulate(g, nn_norm(g, h, NORM_EPSILON), shift_and_scale[1], shift_and_scale[0]);
    return nn_reshape(g, nn_linear(g, "output", h, config->action_size, 0), batch);
}
