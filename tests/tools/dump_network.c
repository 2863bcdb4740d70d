// dump_network DEVICE SIZES OUT [RESNET]: trains a network of those sizes (JSON) for a few updates
// on one random batch, and writes everything that another implementation needs to do the same.
#include "nn/learner.h"
#include "nn/resnet.h"
#include "nn/sampler.h"
#include "nn/weights.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { OBSERVATIONS = 3, DRAWS = 2, CHUNKS = OBSERVATIONS * DRAWS, UPDATES = 3 };

typedef struct {
    Arena *arena;
    Device device;
    NetworkConfig sizes;
    Learner learner;
    const uint8_t *images[MAX_CAMERAS];
    float *x;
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

static void invent_pictures(Dump *dump, int camera) {
    const Node *images = dump->learner.network->images[camera];
    int64_t bytes = image_bytes(&dump->sizes);
    uint8_t *pixels = NEW(dump->arena, uint8_t, images->rows * bytes);
    for (int64_t i = 0; i < images->rows * bytes; i++)
        pixels[i] = (uint8_t)rng_bits(&dump->rng);
    const uint8_t *shared = dump->device.backend->share(dump->arena, pixels, images->rows * bytes);
    for (int64_t i = 0; i < images->rows; i++)
        dump->learner.batch.crops[camera][i] = (Crop){.pixels = shared + i * bytes};
    dump->images[camera] = pixels;
    tensors_add(&dump->file, arena_format(dump->arena, "images.%d", camera), TENSOR_I32,
                SHAPE(images->rows, images->cols), pixels);
}

// The file gets the points and targets that the update should make for itself.
static tops_status invent_paths(Dump *dump, tops_error *error) {
    const Batch *batch = &dump->learner.batch;
    int64_t size = chunk_size(&dump->sizes);
    const Flow *flow, *shared;
    TRY(flow_standard(dump->arena, (int)size, 1, &flow, error));
    TRY(flow_share(dump->arena, flow, dump->device.backend->share, &shared, error));
    float *x0 = NEW(dump->arena, float, size),
          *target = NEW(dump->arena, float, CHUNKS * size);
    dump->x = NEW(dump->arena, float, CHUNKS * size);
    rng_normals(&dump->rng, batch->x1, OBSERVATIONS * size);
    for (int i = 0; i < CHUNKS; i++) {
        batch->t[i] = (float)rng_uniform(&dump->rng);
        batch->draws[i] = (Draw){flow_entry(shared, 0), dump->rng};
        flow_sample_source(flow, 0, &dump->rng, x0);
        flow_path(flow, 0, x0, batch->x1 + i / DRAWS * size, batch->t[i], dump->x + i * size,
                  target + i * size);
    }
    add_host(dump, "t", dump->learner.network->t, batch->t);
    add_host(dump, "x", dump->learner.network->x, dump->x);
    add_host(dump, "target", dump->learner.network->x, target);
    return TOPS_OK;
}

static tops_status invent_batch(Dump *dump, tops_error *error) {
    const Network *network = dump->learner.network;
    const Observations *seen = &dump->learner.batch.observations;
    add_random(dump, "state", network->state, seen->state);
    add_random(dump, "text", network->text, seen->text);
    for (int i = 0; i < OBSERVATIONS; i++)
        seen->task[i] = (float)rng_below(&dump->rng, dump->sizes.task_count);
    add_host(dump, "task", network->task, seen->task);
    for (int camera = 0; camera < dump->sizes.camera_count; camera++)
        invent_pictures(dump, camera);
    return invent_paths(dump, error);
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

static void copy_input(float *to, const void *from, const Node *like) {
    memcpy(to, from, like->rows * like->cols * sizeof(float));
}

// How far one midpoint step carries the first OBSERVATIONS rows of x.
static tops_status add_motion(Dump *dump, const char *name, const Weights *weights,
                              tops_error *error) {
    const Network *network = dump->learner.network;
    const Observations *seen = &dump->learner.batch.observations;
    int64_t size = chunk_size(&dump->sizes);
    Sampler sampler;
    TRY(sampler_create(dump->arena, dump->device, &dump->sizes, OBSERVATIONS, weights,
                       (Route){TOPS_SOLVER_MIDPOINT, 1, false}, &sampler, error));
    copy_input(sampler.observations.state, seen->state, network->state);
    copy_input(sampler.observations.task, seen->task, network->task);
    copy_input(sampler.observations.text, seen->text, network->text);
    for (int camera = 0; camera < dump->sizes.camera_count; camera++)
        copy_input((float *)sampler.images[camera], dump->images[camera], network->images[camera]);
    memcpy(sampler.start, dump->x, OBSERVATIONS * size * sizeof(float));
    TRY(sampler_run(&sampler, error));
    for (int64_t i = 0; i < OBSERVATIONS * size; i++)
        sampler.end[i] -= dump->x[i];
    tensors_add(&dump->file, name, TENSOR_F32, SHAPE(OBSERVATIONS, size), sampler.end);
    return TOPS_OK;
}

// As a policy call has it, and as the reversal does.
static tops_status add_motions(Dump *dump, tops_error *error) {
    const Graph *graph = &dump->learner.network->graph;
    Weights packed, plain = weights_view(dump->arena, graph,
                                         matrix_row(dump->learner.state, LEARNER_WEIGHTS), NULL);
    TRY(weights_load_packed(dump->arena, graph, &dump->file, dump->device.backend, &packed, error));
    TRY(add_motion(dump, "packed_motion", &packed, error));
    return add_motion(dump, "plain_motion", &plain, error);
}

static tops_status add_updates(Dump *dump, tops_error *error) {
    Learner *learner = &dump->learner;
    const Network *network = learner->network;
    float *losses = NEW(dump->arena, float, UPDATES);
    for (int update = 0; update < UPDATES; update++) {
        double loss;
        *learner->batch.dropout_seed = (float)update;
        TRY(learner_begin_update(learner, update, (update + 1) / 5.0, error));
        TRY(learner_finish_update(learner, &loss, error));
        losses[update] = (float)loss;
        if (update > 0)
            continue;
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
    TRY(invent_batch(&dump, error));
    TRY(add_motions(&dump, error));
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
