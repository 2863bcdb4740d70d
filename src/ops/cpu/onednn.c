#include "ops/cpu/onednn.h"

#include "base/threads.h"

#include <oneapi/dnnl/dnnl.h>
#include <oneapi/dnnl/dnnl_debug.h>

struct Onednn {
    dnnl_engine_t engine;
    dnnl_stream_t stream;
    int threads;
};

enum { MAX_ARGUMENTS = 4, MAX_CALLS = 2, MAX_LAYOUTS = 6 };

typedef struct {
    dnnl_primitive_desc_t description;
    dnnl_primitive_t primitive;
    dnnl_exec_arg_t arguments[MAX_ARGUMENTS];
    int argument_count;
} Call;

// One operation. A convolution takes a second call, which moves its weights or their gradient
// between our layout and the one that oneDNN prefers.
struct Primitive {
    const Onednn *onednn;
    dnnl_post_ops_t post_ops;
    dnnl_primitive_attr_t attributes;
    dnnl_memory_desc_t layouts[MAX_LAYOUTS];
    int layout_count;
    Call calls[MAX_CALLS]; // in order; one that is not needed has no primitive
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
    for (Call *call = self->calls; call < self->calls + MAX_CALLS; call++) {
        for (int i = 0; i < call->argument_count; i++)
            dnnl_memory_destroy(call->arguments[i].memory);
        dnnl_primitive_destroy(call->primitive);
        dnnl_primitive_desc_destroy(call->description);
    }
    for (int i = 0; i < self->layout_count; i++)
        dnnl_memory_desc_destroy(self->layouts[i]);
    dnnl_primitive_attr_destroy(self->attributes);
    dnnl_post_ops_destroy(self->post_ops);
}

// NULL if it cannot be made, which the call that is given it then refuses.
static const_dnnl_memory_desc_t tagged(Primitive *self, int rank, const dnnl_dims_t sizes,
                                       dnnl_format_tag_t tag) {
    dnnl_memory_desc_t *layout = &self->layouts[self->layout_count++];
    dnnl_memory_desc_create_with_tag(layout, rank, sizes, dnnl_f32, tag);
    return *layout;
}

static const_dnnl_memory_desc_t strided(Primitive *self, Matrix matrix, bool transpose) {
    dnnl_memory_desc_t *layout = &self->layouts[self->layout_count++];
    dnnl_dims_t sizes = {0}, strides = {0};
    sizes[transpose] = matrix.rows;
    sizes[!transpose] = matrix.cols;
    strides[transpose] = matrix.stride;
    strides[!transpose] = 1;
    dnnl_memory_desc_create_with_strides(layout, 2, sizes, dnnl_f32, strides);
    return *layout;
}

// Gives the call its argument in that role, in the layout that the call's description has for it.
static tops_status bind(const Primitive *self, Call *call, int role, float *data,
                        tops_error *error) {
    dnnl_exec_arg_t *argument = &call->arguments[call->argument_count++];
    argument->arg = role;
    return check(dnnl_memory_create(
                     &argument->memory,
                     dnnl_primitive_desc_query_md(call->description, dnnl_query_exec_arg_md, role),
                     self->onednn->engine, data),
                 error);
}

static tops_status plan_matmul(Primitive *self, const Op *op, tops_error *error) {
    Call *call = &self->calls[0];
    TRY_DNNL(dnnl_matmul_primitive_desc_create(
        &call->description, self->onednn->engine, strided(self, op->a, op->transpose_a),
        strided(self, op->b, op->transpose_b), op->c.data ? strided(self, op->c, false) : NULL,
        strided(self, op->y, false), self->attributes));
    TRY(bind(self, call, DNNL_ARG_SRC, op->a.data, error));
    TRY(bind(self, call, DNNL_ARG_WEIGHTS, op->b.data, error));
    TRY(bind(self, call, DNNL_ARG_DST, op->y.data, error));
    return op->c.data ? bind(self, call, DNNL_ARG_BIAS, op->c.data, error) : TOPS_OK;
}

// The three tensors of a convolution, or their gradients, and the role of each in one direction.
typedef struct {
    Matrix input, weights, output;
    int input_role, weights_role, output_role;
} Convolution;

static Convolution convolution_of(const Op *op) {
    if (op->kind == OP_CONV)
        return (Convolution){op->a, op->b, op->y, DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST};
    if (op->kind == OP_CONV_BACKWARD)
        return (Convolution){
            op->y, op->b, op->a, DNNL_ARG_DIFF_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DIFF_DST};
    return (Convolution){
        op->b, op->y, op->a, DNNL_ARG_SRC, DNNL_ARG_DIFF_WEIGHTS, DNNL_ARG_DIFF_DST};
}

static tops_status describe_convolution(Primitive *self, const Op *op, Convolution c,
                                        const dnnl_dims_t weight_sizes, Call *call,
                                        tops_error *error) {
    Window w = op->window;
    int64_t pictures = c.input.rows / w.height / w.width;
    const dnnl_dims_t strides = {w.stride, w.stride}, padding = {w.padding, w.padding};
    const_dnnl_memory_desc_t weights = tagged(self, 4, weight_sizes, dnnl_format_tag_any);
    const_dnnl_memory_desc_t input =
        tagged(self, 4, (dnnl_dims_t){pictures, c.input.cols, w.height, w.width}, dnnl_nhwc);
    const_dnnl_memory_desc_t output =
        tagged(self, 4,
               (dnnl_dims_t){pictures, c.output.cols, window_places(w, w.height),
                             window_places(w, w.width)},
               dnnl_nhwc);
    dnnl_engine_t engine = self->onednn->engine;
    if (op->kind == OP_CONV)
        return check(dnnl_convolution_forward_primitive_desc_create(
                         &call->description, engine, dnnl_forward_training, dnnl_convolution_direct,
                         input, weights, tagged(self, 1, (dnnl_dims_t){op->c.cols}, dnnl_a), output,
                         strides, NULL, padding, padding, self->attributes),
                     error);
    if (op->kind == OP_CONV_BACKWARD)
        return check(dnnl_convolution_backward_data_primitive_desc_create(
                         &call->description, engine, dnnl_convolution_direct, input, weights,
                         output, strides, NULL, padding, padding, NULL, self->attributes),
                     error);
    return check(dnnl_convolution_backward_weights_primitive_desc_create(
                     &call->description, engine, dnnl_convolution_direct, input, weights, NULL,
                     output, strides, NULL, padding, padding, NULL, self->attributes),
                 error);
}

static tops_status plan_convolution(Primitive *self, Arena *arena, const Op *op,
                                    tops_error *error) {
    Convolution c = convolution_of(op);
    bool writes_weights = op->kind == OP_CONV_WEIGHTS_BACKWARD;
    Call *call = &self->calls[!writes_weights], *reorder = &self->calls[writes_weights];
    const dnnl_dims_t sizes = {c.output.cols, c.input.cols, op->window.size, op->window.size};
    TRY(describe_convolution(self, op, c, sizes, call, error));

    const_dnnl_memory_desc_t ours = tagged(self, 4, sizes, dnnl_ohwi);
    const_dnnl_memory_desc_t theirs =
        dnnl_primitive_desc_query_md(call->description, dnnl_query_exec_arg_md, c.weights_role);
    float *reordered = arena_alloc(arena, (int64_t)dnnl_memory_desc_get_size(theirs), 1);
    TRY(arena_check(arena, error));
    dnnl_engine_t engine = self->onednn->engine;
    TRY_DNNL(dnnl_reorder_primitive_desc_create(&reorder->description,
                                                writes_weights ? theirs : ours, engine,
                                                writes_weights ? ours : theirs, engine, NULL));
    TRY(bind(self, reorder, writes_weights ? DNNL_ARG_TO : DNNL_ARG_FROM, c.weights.data, error));
    TRY(bind(self, reorder, writes_weights ? DNNL_ARG_FROM : DNNL_ARG_TO, reordered, error));

    TRY(bind(self, call, c.input_role, c.input.data, error));
    TRY(bind(self, call, c.weights_role, reordered, error));
    TRY(bind(self, call, c.output_role, c.output.data, error));
    return op->kind == OP_CONV ? bind(self, call, DNNL_ARG_BIAS, op->c.data, error) : TOPS_OK;
}

tops_status onednn_plan(const Onednn *onednn, Arena *arena, const Op *op,
                        const Primitive **primitive, tops_error *error) {
    Primitive *self = NEW(arena, Primitive, 1);
    TRY(arena_check(arena, error));
    arena_defer(arena, close_primitive, self);
    TRY(arena_check(arena, error));
    self->onednn = onednn;
    TRY_DNNL(dnnl_primitive_attr_create(&self->attributes));
    TRY_DNNL(dnnl_primitive_attr_set_deterministic(self->attributes, true));
    if (op->accumulate) {
        TRY_DNNL(dnnl_post_ops_create(&self->post_ops));
        TRY_DNNL(dnnl_post_ops_append_sum(self->post_ops, 1, 0, dnnl_data_type_undef));
        TRY_DNNL(dnnl_primitive_attr_set_post_ops(self->attributes, self->post_ops));
    }
    SCOPED_LIBRARY_THREADS(onednn->threads);
    TRY(op->kind == OP_MATMUL ? plan_matmul(self, op, error)
                              : plan_convolution(self, arena, op, error));
    for (Call *call = self->calls; call < self->calls + MAX_CALLS && call->description; call++)
        TRY_DNNL(dnnl_primitive_create(&call->primitive, call->description));
    *primitive = self;
    return TOPS_OK;
}

// A CPU stream on OpenMP has finished when each call returns.
tops_status onednn_run(const Primitive *primitive, tops_error *error) {
    SCOPED_LIBRARY_THREADS(primitive->onednn->threads);
    for (const Call *call = primitive->calls;
         call < primitive->calls + MAX_CALLS && call->primitive; call++)
        TRY_DNNL(dnnl_primitive_execute(call->primitive, primitive->onednn->stream,
                                        call->argument_count, call->arguments));
    return TOPS_OK;
}
