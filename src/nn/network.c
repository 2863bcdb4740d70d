#include "nn/network.h"

#include <string.h>

Node *nn_mlp(Graph *graph, const char *name, Node *x, int hidden, Activation activation,
             int outputs, float gain) {
    Node *inner = nn_linear(graph, arena_format(graph->arena, "%s.in", name), x, hidden, 1);
    inner = nn_activate(graph, inner, activation);
    return nn_linear(graph, arena_format(graph->arena, "%s.out", name), inner, outputs, gain);
}

tops_status network_build(Arena *arena, const NetworkConfig *config, int64_t batch, bool x_gradient,
                          Network **network, tops_error *error) {
    Network *self = NEW(arena, Network, 1);
    TRY(arena_check(arena, error));
    Graph *graph = &self->graph;
    graph->arena = arena;
    self->state = nn_input(graph, batch, (int64_t)OBSERVED_FRAMES * config->state_size);
    self->task = nn_input(graph, batch, 1);
    self->x = nn_input(graph, batch, chunk_size(config));
    self->t = nn_input(graph, batch, 1);
    self->x->moving = self->t->moving = true;
    self->x->needs_gradient = x_gradient;
    self->velocity =
        (config->architecture == ARCHITECTURE_DIT ? dit_build : mlp_build)(self, config);
    *network = self;
    return arena_check(arena, error);
}

int64_t network_parameter_count(const Network *network) {
    int64_t count = 0;
    for (const Parameter *p = network->graph.parameters; p; p = p->next)
        count += p->rows * p->cols;
    return count;
}

static const char *const architecture_names[] = {
    [ARCHITECTURE_MLP] = "mlp",
    [ARCHITECTURE_DIT] = "dit",
};

#define SIZE(field, least, most) {#field, offsetof(NetworkConfig, field), least, most}

static const struct {
    const char *name;
    size_t offset;
    int least, most;
} sizes[] = {
    SIZE(width, 1, 8192),
    SIZE(hidden, 1, 32768),
    SIZE(depth, 0, 64),
    SIZE(encoder_depth, 0, 64),
    SIZE(octaves, 0, 16),
    SIZE(heads, 0, 128),
    SIZE(state_size, 1, MAX_STATE_SIZE),
    SIZE(task_count, 1, MAX_TASKS),
    SIZE(horizon, 1, MAX_CHUNK_SIZE),
    SIZE(action_size, 1, MAX_CHUNK_SIZE),
};

json_t *network_config_to_json(const NetworkConfig *config) {
    json_t *json = json_pack("{s:s}", "architecture", architecture_names[config->architecture]);
    for (int i = 0; i < LENGTH(sizes); i++) {
        int value = *(const int *)((const char *)config + sizes[i].offset);
        if (json_object_set_new(json, sizes[i].name, json_integer(value)) != 0) {
            json_decref(json);
            return NULL;
        }
    }
    return json;
}

tops_status network_config_from_json(json_t *json, NetworkConfig *config, tops_error *error) {
    const char *name = json_string_value(json_object_get(json, "architecture"));
    int architecture = LENGTH(architecture_names) - 1;
    while (architecture >= 0 && (!name || strcmp(name, architecture_names[architecture]) != 0))
        architecture--;
    if (architecture < 0)
        return FAIL(error, TOPS_ERROR_DATA, "the network's architecture is unknown");
    *config = (NetworkConfig){.architecture = architecture};

    for (int i = 0; i < LENGTH(sizes); i++) {
        const json_t *value = json_object_get(json, sizes[i].name);
        json_int_t size = json_is_integer(value) ? json_integer_value(value) : -1;
        if (size < sizes[i].least || size > sizes[i].most)
            return FAIL(error, TOPS_ERROR_DATA, "the network's %s is not from %d to %d",
                        sizes[i].name, sizes[i].least, sizes[i].most);
        *(int *)((char *)config + sizes[i].offset) = (int)size;
    }
    bool parts_fit = architecture == ARCHITECTURE_DIT
                         ? config->heads > 0 && config->width % config->heads == 0
                         : config->octaves > 0;
    if (!parts_fit || chunk_size(config) > MAX_CHUNK_SIZE)
        return FAIL(error, TOPS_ERROR_DATA, "the network's sizes do not fit together");
    return TOPS_OK;
}
