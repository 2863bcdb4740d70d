// dump_network DEVICE SIZES OUT [RESNET]: trains a network of those sizes (JSON) for a few updates
// on one random batch, and writes everything that another implementation needs to do the same.
#include "nn/evaluator.h"
#include "nn/learner.h"
#include "nn/resnet.h"
#include "nn/weights.h"

#include <math.h>
#include <stdio.h>

enum { OBSERVATIONS = 3, DRAWS = 2, CHUNKS = OBSERVATIONS * DRAWS, UPDATES = 3 };

typedef struct {
    Arena *arena;
    Device device;
    NetworkConfig sizes;
    Learner learner;
    TensorFile file;
    Rng rng;
} Dump;

static void add_host(Dump *dump, const char *name, const Node *like, const float *values) {
    tensors_add(&dump->file, name, TENSOR_F32, SHAPE(like->rows, like->cols), values);
}

static float *downloaded(Dump *dump, Matrix matrix) {
    float *host = NEW(dump->arena, float, matrix.rows * matrix.cols);
    matrix_download(dump->device.backend, host, matrix);
    return host;
}

static void add_parameters(Dump *dump, const char *prefix, float *device) {
    const Graph *graph = &dump->learner.network->graph;
    const float *values = downloaded(dump, matrix_dense(device, 1, graph->size));
    for (const Parameter *p = graph->parameters; p; p = p->next)
        tensors_add(&dump->file, arena_format(dump->arena, "%s.%s", prefix, p->name), TENSOR_F32,
                    SHAPE(p->rows, p->cols), values + p->offset);
}

static void add_random(Dump *dump, const char *name, const Node *like, float *values) {
    rng_normals(&dump->rng, values, like->rows * like->cols);
    add_host(dump, name, like, values);
}

static void invent_batch(Dump *dump) {
    const Network *network = dump->learner.network;
    const Batch *batch = &dump->learner.batch;
    add_random(dump, "state", network->state, batch->observations.state);
    add_random(dump, "text", network->text, batch->observations.text);
    add_random(dump, "x", network->x, batch->x);
    add_random(dump, "target", network->x, batch->target);
    for (int i = 0; i < CHUNKS; i++) {
        batch->observations.task[i / DRAWS] = (float)rng_below(&dump->rng, dump->sizes.task_count);
        batch->t[i] = (float)rng_uniform(&dump->rng);
    }
    add_host(dump, "task", network->task, batch->observations.task);
    add_host(dump, "t", network->t, batch->t);
    for (int camera = 0; camera < dump->sizes.camera_count; camera++) {
        const Node *images = network->images[camera];
        for (int64_t i = 0; i < images->rows * image_bytes(&dump->sizes); i++)
            batch->observations.images[camera][i] = (uint8_t)rng_bits(&dump->rng);
        tensors_add(&dump->file, arena_format(dump->arena, "images.%d", camera), TENSOR_I32,
                    SHAPE(images->rows, images->cols), batch->observations.images[camera]);
    }
}

// Layers that would start silent get weights too, or they would hide the gradients behind them.
static tops_status invent_weights(Dump *dump, const char *resnet, tops_error *error) {
    const Graph *graph = &dump->learner.network->graph;
    for (Parameter *p = graph->parameters; p; p = p->next)
        if (p->deviation == 0)
            p->deviation = p->is_linear ? 0.5f / sqrtf((float)p->cols) : 0.1f;
    float *values = NEW(dump->arena, float, graph->size);
    weights_initialise(graph, dump->rng, values);
    if (resnet) {
        TensorFile pretrained;
        TRY(tensors_open_foreign(dump->arena, resnet, &pretrained, error));
        TRY(resnet_load(graph, &pretrained, values, error));
    }
    weights_save(graph, values, &dump->file);
    return learner_start(&dump->learner, values, error);
}

// As a policy call does it, at t = 0.25, from the first OBSERVATIONS rows of x.
static tops_status add_packed_velocity(Dump *dump, tops_error *error) {
    Weights weights;
    Evaluator evaluator;
    TRY(weights_load_packed(dump->arena, &dump->learner.network->graph, &dump->file,
                            dump->device.backend, &weights, error));
    TRY(evaluator_create(dump->arena, dump->device, &dump->sizes, OBSERVATIONS, &weights,
                         &evaluator, error));
    float *velocity = NEW(dump->arena, float, (int64_t)OBSERVATIONS * chunk_size(&dump->sizes));
    evaluator.observations = dump->learner.batch.observations;
    TRY(evaluator_observe(&evaluator, error));
    add_host(dump, "packed_velocity", evaluator.network->velocity, velocity);
    return evaluator_velocity(&evaluator, dump->learner.batch.x, 0.25f, velocity, error);
}

static tops_status add_updates(Dump *dump, tops_error *error) {
    Learner *learner = &dump->learner;
    const Network *network = learner->network;
    float *losses = NEW(dump->arena, float, UPDATES);
    for (int update = 0; update < UPDATES; update++) {
        double loss;
        learner->batch.dropout_seed = (float)update;
        TRY(learner_update(learner, update, (update + 1) / 5.0, &loss, error));
        losses[update] = (float)loss;
        if (update > 0)
            continue;
        add_host(dump, "velocity", network->velocity, downloaded(dump, network->velocity->value));
        add_host(dump, "x_gradient", network->x, downloaded(dump, network->x->gradient));
        add_parameters(dump, "gradient", learner->gradients);
    }
    tensors_add(&dump->file, "losses", TENSOR_F32, SHAPE(UPDATES), losses);
    add_parameters(dump, "trained", matrix_row(learner->state, LEARNER_WEIGHTS));
    add_parameters(dump, "average", matrix_row(learner->state, ADAM_AVERAGE));
    return TOPS_OK;
}

static tops_status run(Arena *arena, char **words, tops_error *error) {
    json_t *sizes = arena_json(arena, json_loads(words[2], 0, NULL));
    Dump dump = {arena, .device.threads = 2, .file = {arena, .config = sizes}, .rng = rng_new(7)};
    OptimiserConfig optimiser = {1e-4f, 0.9f, 0.99f, 5, 0.5f};
    TRY(backend_named(words[1], &dump.device.backend, error));
    TRY(network_config_from_json(sizes, &dump.sizes, error));
    TRY(learner_create(arena, dump.device, &dump.sizes, optimiser,
                       (NetworkUse){OBSERVATIONS, CHUNKS, .dropout = 0.25f, .x_gradient = true},
                       &dump.learner, error));
    TRY(invent_weights(&dump, words[4], error));
    invent_batch(&dump);
    TRY(add_packed_velocity(&dump, error));
    TRY(add_updates(&dump, error));
    return tensors_save(&dump.file, (FileFormat){"network-dump", 1}, words[3], error);
}

int main(int count, char **words) {
    SCOPED_ARENA(arena);
    tops_error error = {"usage: dump_network DEVICE SIZES OUT [RESNET]"};
    if (count >= 4 && run(&arena, words, &error) == TOPS_OK)
        return 0;
    fprintf(stderr, "%s\n", error.message);
    return 1;
}
