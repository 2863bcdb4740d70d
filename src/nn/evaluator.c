#include "nn/evaluator.h"

tops_status evaluator_create(Arena *arena, Device device, const NetworkConfig *config,
                             int64_t batch, const Weights *weights, Evaluator *evaluator,
                             tops_error *error) {
    *evaluator =
        (Evaluator){.backend = device.backend, .times = NEW(arena, float, batch)};
    TRY(network_build(arena, config, (NetworkUse){.observations = batch, .chunks = batch},
                      &evaluator->network, error));
    evaluator->observations = observations_create(arena, evaluator->network);
    OpList fixed = {.arena = arena, .backend = device.backend}, moving = fixed;
    emit_forward(&evaluator->network->graph, weights, &fixed, &moving);
    TRY(oplist_compile(&fixed, device.threads, &evaluator->encode, error));
    return oplist_compile(&moving, device.threads, &evaluator->evaluate, error);
}

tops_status evaluator_observe(const Evaluator *evaluator, tops_error *error) {
    observations_upload(&evaluator->observations, evaluator->network, evaluator->backend);
    return evaluator->encode->run(evaluator->encode, error);
}

tops_status evaluator_velocity(void *evaluator, const float *x, float t, float *v,
                               tops_error *error) {
    Evaluator *self = evaluator;
    const Network *network = self->network;
    for (int64_t i = 0; i < network->t->rows; i++)
        self->times[i] = t;
    matrix_upload(self->backend, network->t->value, self->times);
    matrix_upload(self->backend, network->x->value, x);
    TRY(self->evaluate->run(self->evaluate, error));
    matrix_download(self->backend, v, network->velocity->value);
    return TOPS_OK;
}
