#include "nn/weights.h"

void weights_initialise(const Graph *graph, Rng rng, float *values) {
    for (const Parameter *p = graph->parameters; p; p = p->next) {
        float *first = values + p->offset;
        rng_normals(&rng, first, p->rows * p->cols);
        for (int64_t i = 0; i < p->rows * p->cols; i++)
            first[i] *= p->deviation;
    }
}

static const char *tensor_name(Arena *arena, const Parameter *parameter) {
    return arena_format(arena, "network.%s", parameter->name);
}

void weights_save(const Graph *graph, const float *values, TensorFile *file) {
    for (const Parameter *p = graph->parameters; p; p = p->next)
        tensors_add(file, tensor_name(file->arena, p), TENSOR_F32, SHAPE(p->rows, p->cols),
                    values + p->offset);
}

tops_status weights_find(const TensorFile *file, const Parameter *parameter, int64_t rows,
                         const float **values, tops_error *error) {
    const char *name = tensor_name(file->arena, parameter);
    TRY(arena_check(file->arena, error));
    return tensors_floats(file, name, SHAPE(rows, parameter->cols), values, error);
}

tops_status weights_load_packed(Arena *arena, const Graph *graph, const TensorFile *file,
                                const Backend *backend, Weights *weights, tops_error *error) {
    *weights = (Weights){NEW(arena, float *, graph->parameter_count), NULL,
                         .packed = true};
    float **value = weights->values;
    TRY(arena_check(arena, error));
    for (const Parameter *p = graph->parameters; p; p = p->next, value++) {
        const float *stored;
        TRY(weights_find(file, p, p->rows, &stored, error));
        *value = p->is_linear ? backend->pack(backend, arena, stored, p->rows, p->cols)
                              : backend->alloc(arena, MEMORY_DEVICE, p->rows * p->cols);
        TRY(arena_check(arena, error));
        if (!p->is_linear)
            backend->upload(*value, stored, p->rows * p->cols);
    }
    return TOPS_OK;
}
