#include "nn/learner.h"

#include <math.h>

static Matrix state_rows(const Learner *learner, int first, int count) {
    return matrix_dense(matrix_row(learner->state, first), count, learner->state.cols);
}

tops_status learner_create(Arena *arena, Device device, const NetworkConfig *config,
                           OptimiserConfig optimiser, NetworkUse use, Learner *learner,
                           tops_error *error) {
    Network *network;
    TRY(network_build(arena, config, use, &network, error));
    int64_t batch = use.chunks, size = chunk_size(config);
    const Graph *graph = &network->graph;
    OpList list = {.arena = arena, .backend = device.backend};
    *learner = (Learner){
        .backend = device.backend,
        .optimiser = optimiser,
        .network = network,
        .batch = {observations_create(arena, network), NEW(arena, float, batch * size),
                  NEW(arena, float, batch),
                  .target = NEW(arena, float, batch * size)},
        .state = oplist_matrix(&list, LEARNER_ROWS, graph->size),
        .gradients = device.backend->alloc(arena, graph->size),
        .target = oplist_matrix(&list, batch, size),
        .losses = oplist_matrix(&list, batch, 1),
        .settings = oplist_matrix(&list, 1, sizeof(AdamSettings) / sizeof(float)),
        .host_losses = NEW(arena, float, batch),
    };
    Matrix miss = oplist_matrix(&list, batch, size);
    TRY(arena_check(arena, error));

    Matrix values = state_rows(learner, LEARNER_WEIGHTS, 1);
    Weights weights = weights_view(arena, graph, values.data, learner->gradients);
    emit_forward(graph, &weights, &list, &list);
    oplist_add(&list, (Op){OP_SQUARED_ERROR, miss, learner->losses, .a = network->velocity->value,
                           .b = learner->target});
    emit_backward(graph, &weights, network->velocity, miss, &list);
    oplist_add(&list,
               (Op){OP_ADAMW, values, state_rows(learner, 0, ADAM_STATE_ROWS),
                    .a = matrix_dense(learner->gradients, 1, graph->size), .b = learner->settings});
    return oplist_compile(&list, device.threads, &learner->update, error);
}

tops_status learner_start(Learner *learner, const float *weights, tops_error *error) {
    SCOPED_ARENA(scratch);
    const float *zeros = NEW(&scratch, float, learner->state.cols);
    TRY(arena_check(&scratch, error));
    for (int row = 0; row < LEARNER_ROWS; row++)
        matrix_upload(learner->backend, state_rows(learner, row, 1),
                      row == LEARNER_WEIGHTS || row == ADAM_AVERAGE ? weights : zeros);
    return TOPS_OK;
}

double cosine_rate(int64_t updates, double progress) {
    // The ramp takes 500 updates, or a tenth of a stage that is too short for that.
    double ramp = fmin(1, fmax((double)(updates + 1) / 500, progress / 0.1));
    return ramp * (1 + cos(M_PI * progress)) / 2;
}

static AdamSettings adam_settings(OptimiserConfig config, int64_t updates, double progress) {
    double count = (double)updates + 1;
    return (AdamSettings){
        .rate = (float)(config.rate * cosine_rate(updates, progress)),
        .weight_decay = config.weight_decay,
        .beta1 = config.beta1,
        .beta2 = config.beta2,
        .correction1 = (float)(1 - pow(config.beta1, count)),
        .correction2 = (float)(1 - pow(config.beta2, count)),
        // The average looks back over about count^0.75 updates, so it never clings to the start.
        .average_decay = (float)fmin(1 - pow(count, -0.75), config.most_average_decay),
    };
}

tops_status learner_update(Learner *learner, int64_t updates, double progress, double *loss,
                           tops_error *error) {
    const Backend *backend = learner->backend;
    const Network *network = learner->network;
    AdamSettings settings = adam_settings(learner->optimiser, updates, progress);
    matrix_upload(backend, learner->settings, (const float *)&settings);
    observations_upload(&learner->batch.observations, network, backend);
    matrix_upload(backend, network->dropout_seed->value, &learner->batch.dropout_seed);
    matrix_upload(backend, network->x->value, learner->batch.x);
    matrix_upload(backend, network->t->value, learner->batch.t);
    matrix_upload(backend, learner->target, learner->batch.target);
    TRY(learner->update->run(learner->update, error));

    matrix_download(backend, learner->host_losses, learner->losses);
    *loss = 0;
    for (int64_t i = 0; i < learner->losses.rows; i++)
        *loss += learner->host_losses[i];
    return TOPS_OK;
}
