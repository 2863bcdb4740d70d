#include "nn/network.h"

#include "nn/parts.h"

#include <string.h>

tops_status network_build(Arena *arena, const NetworkConfig *config, NetworkUse use,
                          Network **network, tops_error *error) {
    Network *self = NEW(arena, Network, 1);
    TRY(arena_check(arena, error));
    Graph *graph = &self->graph;
    graph->arena = arena;
    self->use = use;
    self->dropout_seed = nn_input(graph, 1, 1);
    self->state = nn_input(graph, use.observations, (int64_t)OBSERVED_FRAMES * config->state_size);
    for (int i = 0; i < config->camera_count; i++)
        self->images[i] = nn_input(graph, use.observations * config->image_frames,
                                   image_bytes(config) / (int64_t)sizeof(float));
    self->task = nn_input(graph, use.observations, 1);
    self->text = nn_input(graph, use.observations, config->text_size);
    self->x = nn_input(graph, use.chunks, chunk_size(config));
    self->t = nn_input(graph, use.chunks, 1);
    self->x->moving = self->t->moving = true;
    self->x->needs_gradient = use.x_gradient;
    self->velocity =
        (config->architecture == ARCHITECTURE_DIT ? dit_build : mlp_build)(self, config);
    *network = self;
    return arena_check(arena, error);
}

Observations observations_drafted(const Network *network, const Inbox *inbox) {
    return (Observations){inbox_draft(inbox, network->state->value),
                          inbox_draft(inbox, network->task->value),
                          inbox_draft(inbox, network->text->value)};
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
    SIZE(heads, 0, 128),
    SIZE(motion_gain, 0, 1000),
    SIZE(state_gates, 0, 1),
    SIZE(image_side, 8, MAX_RESIZED_SIDE),
    SIZE(image_frames, 1, OBSERVED_FRAMES),
    SIZE(horizon, 1, MAX_CHUNK_SIZE),
    SIZE(state_size, 0, MAX_STATE_SIZE),
    SIZE(camera_count, 0, MAX_CAMERAS),
    SIZE(text_size, 0, 8192),
    SIZE(task_count, 1, MAX_TASKS),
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
        json_int_t size = !value || json_is_integer(value) ? json_integer_value(value) : -1;
        if (size < sizes[i].least || size > sizes[i].most)
            return FAIL(error, TOPS_ERROR_DATA, "the network's %s is not from %d to %d",
                        sizes[i].name, sizes[i].least, sizes[i].most);
        *(int *)((char *)config + sizes[i].offset) = (int)size;
    }
    bool heads_fit = architecture != ARCHITECTURE_DIT ||
                     (config->heads > 0 && config->width % config->heads == 0);
    bool bytes_fit = config->image_side % 2 == 0; // a picture is a whole number of floats
    if (!heads_fit || !bytes_fit || chunk_size(config) > MAX_CHUNK_SIZE)
        return FAIL(error, TOPS_ERROR_DATA, "the network's sizes do not fit together");
    return TOPS_OK;
}
