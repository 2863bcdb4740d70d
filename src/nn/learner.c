#include "nn/learner.h"

#include <math.h>

static Matrix state_rows(const Learner *learner, int first, int count) {
    return matrix_dense(matrix_row(learner->state, first), count, learner->state.cols);
}

// Emits what makes the network's inputs and the velocity to learn, and gives the optimiser's
// settings their place.
static tops_status emit_batch(OpList *list, const NetworkConfig *config, Learner *learner,
                              Matrix target, Matrix *settings, tops_error *error) {
    Network *network = learner->network;
    int64_t observations = network->use.observations;
    Matrix x1 = matrix_dense(NULL, observations, target.cols), draws = TABLE_OF(Draw, target.rows);
    Matrix crops = TABLE_OF(Crop, config->camera_count * observations * config->image_frames);
    *settings = TABLE_OF(AdamSettings, 1);
    Matrix *const drafted[] = {&network->state->value,
                               &network->task->value,
                               &network->text->value,
                               &network->t->value,
                               &network->dropout_seed->value,
                               &x1,
                               &draws,
                               &crops,
                               settings};
    Inbox *inbox = &learner->inbox;
    TRY(inbox_create(list, drafted, LENGTH(drafted), inbox, error));
    learner->settings = inbox_draft(inbox, *settings);
    learner->batch =
        (Batch){observations_drafted(network, inbox), .x1 = inbox_draft(inbox, x1),
                .draws = inbox_draft(inbox, draws), .t = inbox_draft(inbox, network->t->value),
                .dropout_seed = inbox_draft(inbox, network->dropout_seed->value)};

    Window picture = {.height = config->image_side, .width = config->image_side};
    for (int i = 0; i < config->camera_count; i++) {
        Node *images = network->images[i];
        Matrix own = matrix_dense(matrix_row(crops, i * images->rows), images->rows, crops.cols);
        learner->batch.crops[i] = inbox_draft(inbox, own);
        images->value = oplist_matrix(list, images->rows, images->cols);
        oplist_add(list, (Op){OP_CROP, images->value, .a = own, .window = picture});
    }
    network->x->value = oplist_matrix(list, target.rows, target.cols);
    oplist_add(list, (Op){OP_PATH, network->x->value, target, .a = x1, .b = draws,
                          .c = network->t->value});
    return TOPS_OK;
}

// In parts, and the last first, so that a device can begin while the backward pass goes on.
static void emit_optimiser(OpList *list, const Learner *learner, const Team *team,
                           Matrix settings) {
    enum { PART = 1 << 20 };
    const Graph *graph = &learner->network->graph;
    for (int64_t end = graph->size, first; end > 0; end = first) {
        first = 0;
        for (const Parameter *p = graph->parameters; p && p->offset <= end - PART; p = p->next)
            first = p->offset;
        Matrix gradients = matrix_dense(learner->gradients + first, 1, end - first);
        Matrix weights = state_rows(learner, LEARNER_WEIGHTS, 1);
        if (team)
            oplist_add(list, (Op){OP_TEAM_SUM, gradients, .team = team});
        oplist_add(list,
                   (Op){OP_ADAMW, matrix_columns(weights, first, end - first),
                        matrix_columns(state_rows(learner, 0, ADAM_STATE_ROWS), first, end - first),
                        .a = gradients, .b = settings});
    }
}

tops_status learner_create(Arena *arena, Device device, const NetworkConfig *config,
                           OptimiserConfig optimiser, NetworkUse use, Learner *learner,
                           tops_error *error) {
    Portion own = team_portion(device.team, use.observations);
    float part_of_loss = (float)own.count / (float)use.observations;
    use.chunks = use.chunks / use.observations * own.count;
    use.observations = own.count;
    use.first_observation = own.first;

    Network *network;
    TRY(network_build(arena, config, use, &network, error));
    const Graph *graph = &network->graph;
    OpList list = {.arena = arena, .backend = device.backend, .values = MEMORY_TEMPORARY};
    *learner = (Learner){
        .backend = device.backend,
        .optimiser = optimiser,
        .network = network,
        .state = oplist_memory(&list, MEMORY_DEVICE, LEARNER_ROWS, graph->size),
        .gradients = device.backend->alloc(arena, MEMORY_DEVICE, graph->size),
        .losses = oplist_memory(&list, MEMORY_MAILBOX, use.chunks, 1),
    };
    Matrix target = oplist_matrix(&list, use.chunks, chunk_size(config)), settings;
    Matrix miss = oplist_matrix(&list, target.rows, target.cols);
    TRY(emit_batch(&list, config, learner, target, &settings, error));

    Weights weights =
        weights_view(arena, graph, matrix_row(learner->state, LEARNER_WEIGHTS), learner->gradients);
    emit_forward(graph, &weights, &list, &list);
    oplist_add(&list, (Op){OP_SQUARED_ERROR, miss, learner->losses, .a = network->velocity->value,
                           .b = target, .offset = part_of_loss});
    emit_backward(graph, &weights, network->velocity, miss, &list);
    emit_optimiser(&list, learner, device.team, settings);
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

tops_status learner_begin_update(Learner *learner, int64_t updates, double progress,
                                 tops_error *error) {
    *learner->settings = adam_settings(learner->optimiser, updates, progress);
    inbox_post(&learner->inbox);
    return learner->update->start(learner->update, error);
}

tops_status learner_finish_update(const Learner *learner, double *loss, tops_error *error) {
    TRY(program_finish(learner->update, error));
    *loss = 0;
    for (int64_t i = 0; i < learner->losses.rows; i++)
        *loss += learner->losses.data[i];
    return TOPS_OK;
}
