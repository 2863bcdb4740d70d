#include "nn/sampler.h"

typedef struct {
    Matrix start, entries;
    Matrix times; // (evaluations, batch)
} Inputs;

static tops_status open_inputs(OpList *list, const Network *network, Route route, Inputs *inputs,
                               Sampler *sampler, tops_error *error) {
    int64_t batch = network->x->rows, evaluations = solver_evaluations(route.solver, route.steps);
    *inputs = (Inputs){network->x->value, TABLE_OF(const Entry *, batch),
                       oplist_memory(list, MEMORY_DEVICE, evaluations, batch)};
    Matrix *const drafted[] = {&network->state->value, &network->task->value, &network->text->value,
                               &inputs->start, &inputs->entries};
    TRY(inbox_create(list, drafted, LENGTH(drafted), &sampler->inbox, error));
    sampler->observations = observations_drafted(network, &sampler->inbox);
    sampler->start = inbox_draft(&sampler->inbox, inputs->start);
    sampler->entries = inbox_draft(&sampler->inbox, inputs->entries);

    // Pictures are large and are read once, so the device takes them from where the host puts them.
    for (int i = 0; i < MAX_CAMERAS && network->images[i]; i++) {
        Node *images = network->images[i];
        images->value = oplist_memory(list, MEMORY_MAILBOX, images->rows, images->cols);
        sampler->images[i] = (uint8_t *)images->value.data;
    }

    float *times = NEW(list->arena, float, evaluations * batch);
    TRY(arena_check(list->arena, error));
    for (int64_t i = 0; i < evaluations * batch; i++)
        times[i] = (float)route_move(route, (int)(i / batch)).t;
    matrix_upload(list->backend, inputs->times, times);
    return TOPS_OK;
}

// Each evaluation repeats the same operations on the same memory.
static void emit_route(OpList *list, const OpList *evaluation, const Network *network, Route route,
                       const Inputs *inputs, Matrix end) {
    Matrix x = network->x->value, t = network->t->value;
    Matrix step_start = oplist_matrix(list, x.rows, x.cols);
    oplist_add(list, (Op){OP_COPY, x, .a = inputs->start});
    bool on_trial = false;
    for (int i = 0; i < inputs->times.rows; i++) {
        Move move = route_move(route, i);
        oplist_add(list,
                   (Op){OP_COPY, t, .a = matrix_dense(matrix_row(inputs->times, i), t.rows, 1)});
        for (int k = 0; k < evaluation->count; k++)
            oplist_add(list, evaluation->ops[k]);
        if (move.is_trial)
            oplist_add(list, (Op){OP_COPY, step_start, .a = x});
        oplist_add(list, (Op){OP_ADVANCE, i + 1 < inputs->times.rows ? x : end,
                              .a = network->velocity->value, .b = inputs->entries,
                              .c = on_trial ? step_start : x, .move = move});
        on_trial = move.is_trial;
    }
}

tops_status sampler_create(Arena *arena, Device device, const NetworkConfig *config, int64_t batch,
                           const Weights *weights, Route route, Sampler *sampler,
                           tops_error *error) {
    Network *network;
    Inputs inputs;
    OpList list = {.arena = arena, .backend = device.backend, .values = MEMORY_TEMPORARY},
           evaluation = list;
    *sampler = (Sampler){0};
    TRY(network_build(arena, config, (NetworkUse){.observations = batch, .chunks = batch}, &network,
                      error));
    TRY(open_inputs(&list, network, route, &inputs, sampler, error));
    emit_forward(&network->graph, weights, &list, &evaluation);
    Matrix end = oplist_memory(&list, MEMORY_MAILBOX, batch, chunk_size(config));
    sampler->end = end.data;
    TRY(arena_check(arena, error));
    emit_route(&list, &evaluation, network, route, &inputs, end);
    return oplist_compile(&list, device.threads, &sampler->program, error);
}

tops_status sampler_run(const Sampler *sampler, tops_error *error) {
    inbox_post(&sampler->inbox);
    return program_run(sampler->program, error);
}
