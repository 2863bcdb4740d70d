#include "ops/cpu/onednn.h"

#include "base/threads.h"

#include <oneapi/dnnl/dnnl.h>
#include <oneapi/dnnl/dnnl_debug.h>

struct Onednn {
    dnnl_engine_t engine;
    dnnl_stream_t stream;
    int threads;
};

enum { MAX_ARGUMENTS = 4 };

struct Primitive {
    const Onednn *onednn;
    dnnl_post_ops_t post_ops;
    dnnl_primitive_attr_t attributes;
    dnnl_primitive_desc_t description;
    dnnl_primitive_t primitive;
    dnnl_memory_desc_t layouts[MAX_ARGUMENTS];
    dnnl_exec_arg_t arguments[MAX_ARGUMENTS];
    int argument_count;
};

static tops_status check(dnnl_status_t status, tops_error *error) {
    if (status == dnnl_success)
        return TOPS_OK;
    return FAIL(error, status == dnnl_out_of_memory ? TOPS_ERROR_MEMORY : TOPS_ERROR_UNSUPPORTED,
                "oneDNN failed: %s", dnnl_status2str(status));
}

#define TRY_DNNL(call) TRY(check(call, error))

static void close_onednn(void *handle) {
    Onednn *self = handle;
    if (self->stream)
        dnnl_stream_destroy(self->stream);
    if (self->engine)
        dnnl_engine_destroy(self->engine);
}

tops_status onednn_open(Arena *arena, int threads, const Onednn **onednn, tops_error *error) {
    Onednn *self = NEW(arena, Onednn, 1);
    TRY(arena_check(arena, error));
    arena_defer(arena, close_onednn, self);
    TRY(arena_check(arena, error));
    self->threads = threads;
    TRY_DNNL(dnnl_engine_create(&self->engine, dnnl_cpu, 0));
    TRY_DNNL(dnnl_stream_create(&self->stream, self->engine, dnnl_stream_default_flags));
    *onednn = self;
    return TOPS_OK;
}

// Each of these accepts NULL.
static void close_primitive(void *handle) {
    Primitive *self = handle;
    for (int i = 0; i < MAX_ARGUMENTS; i++) {
        dnnl_memory_destroy(self->arguments[i].memory);
        dnnl_memory_desc_destroy(self->layouts[i]);
    }
    dnnl_primitive_destroy(self->primitive);
    dnnl_primitive_desc_destroy(self->description);
    dnnl_primitive_attr_destroy(self->attributes);
    dnnl_post_ops_destroy(self->post_ops);
}

static tops_status add_argument(Primitive *self, int role, Matrix matrix, bool transpose,
                                tops_error *error) {
    int i = self->argument_count++;
    dnnl_dims_t sizes = {0}, strides = {0};
    sizes[transpose] = matrix.rows;
    sizes[!transpose] = matrix.cols;
    strides[transpose] = matrix.stride;
    strides[!transpose] = 1;
    TRY_DNNL(dnnl_memory_desc_create_with_strides(&self->layouts[i], 2, sizes, dnnl_f32, strides));
    self->arguments[i].arg = role;
    return check(dnnl_memory_create(&self->arguments[i].memory, self->layouts[i],
                                    self->onednn->engine, matrix.data),
                 error);
}

tops_status onednn_matmul(const Onednn *onednn, Arena *arena, const Op *op,
                          const Primitive **primitive, tops_error *error) {
    Primitive *self = NEW(arena, Primitive, 1);
    TRY(arena_check(arena, error));
    arena_defer(arena, close_primitive, self);
    TRY(arena_check(arena, error));
    self->onednn = onednn;
    TRY(add_argument(self, DNNL_ARG_SRC, op->a, op->transpose_a, error));
    TRY(add_argument(self, DNNL_ARG_WEIGHTS, op->b, op->transpose_b, error));
    TRY(add_argument(self, DNNL_ARG_DST, op->y, false, error));
    if (op->c.data)
        TRY(add_argument(self, DNNL_ARG_BIAS, op->c, false, error));

    TRY_DNNL(dnnl_primitive_attr_create(&self->attributes));
    TRY_DNNL(dnnl_primitive_attr_set_deterministic(self->attributes, true));
    if (op->accumulate) {
        TRY_DNNL(dnnl_post_ops_create(&self->post_ops));
        TRY_DNNL(dnnl_post_ops_append_sum(self->post_ops, 1, 0, dnnl_data_type_undef));
        TRY_DNNL(dnnl_primitive_attr_set_post_ops(self->attributes, self->post_ops));
    }
    SCOPED_LIBRARY_THREADS(onednn->threads);
    TRY_DNNL(dnnl_matmul_primitive_desc_create(&self->description, onednn->engine, self->layouts[0],
                                               self->layouts[1], self->layouts[3], self->layouts[2],
                                               self->attributes));
    TRY_DNNL(dnnl_primitive_create(&self->primitive, self->description));
    *primitive = self;
    return TOPS_OK;
}

// A CPU stream on OpenMP has finished when the call returns.
tops_status onednn_run(const Primitive *primitive, tops_error *error) {
    SCOPED_LIBRARY_THREADS(primitive->onednn->threads);
    return check(dnnl_primitive_execute(primitive->primitive, primitive->onednn->stream,
                                        primitive->argument_count, primitive->arguments),
                 error);
}
