// Convolutions and their gradients in bf16, through cuDNN's graph interface, which can add the
// bias and a residual and apply a ReLU on the way out.
#include "ops/cuda/libraries/libraries.h"

#include <cudnn.h>
#include <string.h>

typedef cudnnBackendDescriptor_t Descriptor;

enum { MAX_TENSORS = 5, MAX_OPERATIONS = 4, MAX_CANDIDATES = 64 };

// Makes descriptors. After a failure it makes no more, and remembers why.
typedef struct {
    Arena *arena;
    cudnnStatus_t status;
    int64_t last_id, ids[MAX_TENSORS];
    void *data[MAX_TENSORS];
    int tensor_count;
    Descriptor operations[MAX_OPERATIONS];
    int operation_count;
} Builder;

static tops_status cudnn_status(cudnnStatus_t status, tops_error *error) {
    if (status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED)
        return FAIL(error, TOPS_ERROR_MEMORY, GPU_IS_FULL);
    return status == CUDNN_STATUS_SUCCESS ? TOPS_OK
                                          : FAIL(error, TOPS_ERROR_UNSUPPORTED, "cuDNN failed: %s",
                                                 cudnnGetErrorString(status));
}

typedef struct {
    cudnnBackendAttributeName_t name;
    cudnnBackendAttributeType_t type;
    int64_t count;
    const void *values;
} Attribute;

#define ARRAY(name, type, count, values)                                                           \
    {CUDNN_ATTR_##name, CUDNN_TYPE_##type, count, (const void *)(values)}
#define INTEGERS(name, ...)                                                                        \
    ARRAY(name, INT64, LENGTH(((int64_t[]){__VA_ARGS__})), ((int64_t[]){__VA_ARGS__}))
#define CHOICE(name, type, value) ARRAY(name, type, 1, &(int){value})
#define REAL(name, value) ARRAY(name, FLOAT, 1, &(float){value})
#define PART(name, value) ARRAY(name, BACKEND_DESCRIPTOR, 1, &(Descriptor){value})
#define DESCRIBE(b, type, ...)                                                                     \
    describe(b, CUDNN_BACKEND_##type##_DESCRIPTOR, (Attribute[]){__VA_ARGS__, {0}})

static void destroy_descriptor(void *descriptor) {
    cudnnBackendDestroyDescriptor(descriptor);
}

static Descriptor blank(Builder *b, cudnnBackendDescriptorType_t type) {
    Descriptor made = NULL;
    if (!b->status)
        b->status = cudnnBackendCreateDescriptor(type, &made);
    if (!b->status && !arena_defer(b->arena, destroy_descriptor, made))
        b->status = CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED;
    return made;
}

static Descriptor describe(Builder *b, cudnnBackendDescriptorType_t type,
                           const Attribute *attribute) {
    Descriptor made = blank(b, type);
    for (; attribute->count && !b->status; attribute++)
        b->status = cudnnBackendSetAttribute(made, attribute->name, attribute->type,
                                             attribute->count, attribute->values);
    if (!b->status)
        b->status = cudnnBackendFinalize(made);
    return made;
}

// Gives how many values there were.
static int64_t query(Builder *b, Descriptor descriptor, Attribute wanted) {
    int64_t count = 0;
    if (!b->status)
        b->status = cudnnBackendGetAttribute(descriptor, wanted.name, wanted.type, wanted.count,
                                             &count, (void *)wanted.values);
    return MIN(count, wanted.count);
}

typedef struct {
    int64_t count, height, width, channels;
} Extents;

// An operand with no data only passes from one operation to the next.
static Descriptor tensor(Builder *b, Operand operand, Extents e) {
    bool is_virtual = !operand.data, is_float = is_virtual || operand.element == ELEMENT_FLOAT;
    int64_t id = ++b->last_id;
    if (!is_virtual) {
        b->ids[b->tensor_count] = id;
        b->data[b->tensor_count++] = operand.data;
    }
    return DESCRIBE(
        b, TENSOR,
        CHOICE(TENSOR_DATA_TYPE, DATA_TYPE, is_float ? CUDNN_DATA_FLOAT : CUDNN_DATA_BFLOAT16),
        INTEGERS(TENSOR_DIMENSIONS, e.count, e.channels, e.height, e.width),
        INTEGERS(TENSOR_STRIDES, e.height * e.width * e.channels, 1, e.width * e.channels,
                 e.channels),
        INTEGERS(TENSOR_UNIQUE_ID, id), INTEGERS(TENSOR_BYTE_ALIGNMENT, 16),
        ARRAY(TENSOR_IS_VIRTUAL, BOOLEAN, 1, &is_virtual));
}

// y = x + other, or without another, relu(x).
static Descriptor pointwise(Builder *b, Descriptor x, Descriptor other, Descriptor y) {
    Descriptor what = DESCRIBE(b, POINTWISE,
                               CHOICE(POINTWISE_MODE, POINTWISE_MODE,
                                      other ? CUDNN_POINTWISE_ADD : CUDNN_POINTWISE_RELU_FWD),
                               CHOICE(POINTWISE_MATH_PREC, DATA_TYPE, CUDNN_DATA_FLOAT));
    b->operations[b->operation_count++] =
        DESCRIBE(b, OPERATION_POINTWISE, PART(OPERATION_POINTWISE_PW_DESCRIPTOR, what),
                 PART(OPERATION_POINTWISE_XDESC, x), PART(OPERATION_POINTWISE_YDESC, y),
                 ARRAY(OPERATION_POINTWISE_BDESC, BACKEND_DESCRIPTOR, other != NULL, &other));
    return y;
}

// In the order that cuDNN has ready-made kernels for: the residual, the bias, the ReLU.
static void describe_epilogue(Builder *b, const Task *task, Descriptor y, Extents out) {
    const Link *last = &task->links[task->link_count - 1];
    const Operand passed = {0};
    if (task->link_count > 1 && task->links[1].kind == OP_SCALE_ADD) {
        Descriptor residual = tensor(b, task->links[1].c, out);
        y = pointwise(b, y, residual, tensor(b, passed, out));
    }
    Descriptor bias = tensor(b, task->links[0].c, (Extents){1, 1, 1, out.channels});
    y = pointwise(b, y, bias, tensor(b, last->kind == OP_ACTIVATE ? passed : last->y, out));
    if (last->kind == OP_ACTIVATE)
        pointwise(b, y, NULL, tensor(b, last->y, out));
}

#define CONVOLUTION(b, type, way, x_name, x, w_name, w, y_name, y, window)                         \
    DESCRIBE(b, OPERATION_CONVOLUTION_##type, PART(OPERATION_CONVOLUTION_##way##_##x_name, x),     \
             PART(OPERATION_CONVOLUTION_##way##_##w_name, w),                                      \
             PART(OPERATION_CONVOLUTION_##way##_##y_name, y),                                      \
             PART(OPERATION_CONVOLUTION_##way##_CONV_DESC, window),                                \
             REAL(OPERATION_CONVOLUTION_##way##_ALPHA, 1),                                         \
             REAL(OPERATION_CONVOLUTION_##way##_BETA, 0))

static void describe_operations(Builder *b, const Task *task) {
    const Link *link = task->links;
    Window s = task->window;
    Operand input = link->kind == OP_CONV            ? link->a
                    : link->kind == OP_CONV_BACKWARD ? link->y
                                                     : link->b;
    Operand weights = link->kind == OP_CONV_WEIGHTS_BACKWARD ? link->y : link->b;
    Operand output = link->kind != OP_CONV ? link->a : link->c.data ? (Operand){0} : link->y;
    Window across = task->by_lines ? (Window){.width = window_places(s, s.width), 1, 1, 0} : s;
    Extents in = {input.rows / s.height / across.width, s.height, across.width, input.cols};
    Extents out = {in.count, window_places(s, s.height), window_places(s, s.width), weights.rows};

    Descriptor x = tensor(b, input, in);
    Descriptor w = tensor(b, weights, (Extents){out.channels, s.size, across.size, in.channels});
    Descriptor y = tensor(b, output, out);
    Descriptor window =
        DESCRIBE(b, CONVOLUTION, CHOICE(CONVOLUTION_COMP_TYPE, DATA_TYPE, CUDNN_DATA_FLOAT),
                 CHOICE(CONVOLUTION_CONV_MODE, CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION),
                 INTEGERS(CONVOLUTION_SPATIAL_DIMS, 2), INTEGERS(CONVOLUTION_DILATIONS, 1, 1),
                 INTEGERS(CONVOLUTION_FILTER_STRIDES, s.stride, across.stride),
                 INTEGERS(CONVOLUTION_PRE_PADDINGS, s.padding, across.padding),
                 INTEGERS(CONVOLUTION_POST_PADDINGS, s.padding, across.padding));
    b->operations[b->operation_count++] =
        link->kind == OP_CONV ? CONVOLUTION(b, FORWARD, FORWARD, X, x, W, w, Y, y, window)
        : link->kind == OP_CONV_BACKWARD
            ? CONVOLUTION(b, BACKWARD_DATA, BWD_DATA, DX, x, W, w, DY, y, window)
            : CONVOLUTION(b, BACKWARD_FILTER, BWD_FILTER, X, x, DW, w, DY, y, window);
    if (!output.data)
        describe_epilogue(b, task, y, out);
}

// A bit for each cudnnBackendNumericalNote_t.
static unsigned notes_on(Builder *b, Descriptor configuration) {
    Descriptor engine = blank(b, CUDNN_BACKEND_ENGINE_DESCRIPTOR);
    cudnnBackendNumericalNote_t notes[CUDNN_NUMERICAL_NOTE_TYPE_COUNT];
    query(b, configuration, (Attribute)ARRAY(ENGINECFG_ENGINE, BACKEND_DESCRIPTOR, 1, &engine));
    int64_t count = query(
        b, engine, (Attribute)ARRAY(ENGINE_NUMERICAL_NOTE, NUMERICAL_NOTE, LENGTH(notes), notes));
    unsigned bits = 0;
    for (int i = 0; i < count; i++)
        bits |= 1U << notes[i];
    return bits;
}

#define NOTE(name) (1U << CUDNN_NUMERICAL_NOTE_##name)

typedef struct {
    LibraryCall base;
    cudnnHandle_t handle;
    Descriptor plan, arguments;
} Convolution;

static tops_status enqueue(const LibraryCall *call, cudaStream_t stream, tops_error *error) {
    const Convolution *self = (const Convolution *)call;
    TRY(cudnn_status(cudnnSetStream(self->handle, stream), error));
    return cudnn_status(cudnnBackendExecute(self->handle, self->plan, self->arguments), error);
}

// The first of cuDNN's suggestions that has the wanted notes and can be built, or NULL.
static Descriptor first_plan(Builder *b, cudnnHandle_t handle, Descriptor graph,
                             cudnnBackendHeurMode_t mode, unsigned wanted) {
    Descriptor candidates[MAX_CANDIDATES];
    for (int i = 0; i < MAX_CANDIDATES; i++)
        candidates[i] = blank(b, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    Builder attempt = *b;
    Descriptor advice = DESCRIBE(&attempt, ENGINEHEUR, PART(ENGINEHEUR_OPERATION_GRAPH, graph),
                                 CHOICE(ENGINEHEUR_MODE, HEUR_MODE, mode));
    int64_t count =
        query(&attempt, advice,
              (Attribute)ARRAY(ENGINEHEUR_RESULTS, BACKEND_DESCRIPTOR, MAX_CANDIDATES, candidates));
    for (int i = 0; i < count; i++) {
        attempt = *b;
        // Sums in whatever order blocks finish would keep a run from resuming exactly.
        unsigned checked = wanted | NOTE(NONDETERMINISTIC) | NOTE(REDUCED_PRECISION_REDUCTION);
        if ((notes_on(&attempt, candidates[i]) & checked) != wanted)
            continue;
        Descriptor plan =
            DESCRIBE(&attempt, EXECUTION_PLAN, ARRAY(EXECUTION_PLAN_HANDLE, HANDLE, 1, &handle),
                     PART(EXECUTION_PLAN_ENGINE_CONFIG, candidates[i]));
        if (!attempt.status)
            return plan;
    }
    return NULL;
}

// All that a plan depends on.
typedef struct {
    int kinds[MAX_LINKS], by_lines, has_bias;
    int rows, cols, input_rows, input_cols;
    Window window;
} Problem;

// Some plans are compiled as they are made, so a network's repeated layers share them.
struct Engine {
    Problem problem;
    Descriptor plan;
    struct Engine *next;
};

static Problem problem_of(const Task *task) {
    const Link *head = task->links;
    Problem problem = {{0},          task->by_lines, head->c.data != NULL, head->y.rows,
                       head->y.cols, head->a.rows,   head->a.cols,         task->window};
    for (int i = 0; i < task->link_count; i++)
        problem.kinds[i] = (int)task->links[i].kind;
    return problem;
}

static Descriptor find_plan(Builder *b, Libraries *libraries, const Task *task) {
    Problem problem = problem_of(task);
    for (const struct Engine *engine = libraries->engines; engine; engine = engine->next)
        if (memcmp(&engine->problem, &problem, sizeof problem) == 0)
            return engine->plan;

    Descriptor graph =
        DESCRIBE(b, OPERATIONGRAPH,
                 ARRAY(OPERATIONGRAPH_OPS, BACKEND_DESCRIPTOR, b->operation_count, b->operations),
                 ARRAY(OPERATIONGRAPH_HANDLE, HANDLE, 1, &libraries->cudnn));
    Descriptor plan = first_plan(b, libraries->cudnn, graph, CUDNN_HEUR_MODE_A, NOTE(TENSOR_CORE));
    if (!plan)
        plan = first_plan(b, libraries->cudnn, graph, CUDNN_HEUR_MODE_A, 0);
    if (!plan)
        plan = first_plan(b, libraries->cudnn, graph, CUDNN_HEUR_MODE_FALLBACK, 0);
    if (!plan && !b->status)
        b->status = CUDNN_STATUS_NOT_SUPPORTED;
    libraries->engines = arena_copy(b->arena, &(struct Engine){problem, plan, libraries->engines},
                                    1, sizeof(struct Engine));
    return plan;
}

static void close_cudnn(void *handle) {
    cudnnDestroy(handle);
}

tops_status prepare_convolution(Libraries *libraries, const Task *task, const LibraryCall **call,
                                tops_error *error) {
    Arena *arena = libraries->arena;
    if (!libraries->cudnn) {
        TRY(cudnn_status(cudnnCreate(&libraries->cudnn), error));
        arena_defer(arena, close_cudnn, libraries->cudnn);
    }
    Convolution *self = arena_copy(arena, &(Convolution){{enqueue}, .handle = libraries->cudnn}, 1,
                                   sizeof(Convolution));
    TRY(arena_check(arena, error));

    Builder b = {.arena = arena};
    describe_operations(&b, task);
    self->plan = find_plan(&b, libraries, task);

    int64_t bytes = 0;
    query(&b, self->plan, (Attribute)ARRAY(EXECUTION_PLAN_WORKSPACE_SIZE, INT64, 1, &bytes));
    void *workspace = libraries->alloc(arena, bytes, false);
    self->arguments =
        DESCRIBE(&b, VARIANT_PACK, ARRAY(VARIANT_PACK_UNIQUE_IDS, INT64, b.tensor_count, b.ids),
                 ARRAY(VARIANT_PACK_DATA_POINTERS, VOID_PTR, b.tensor_count, b.data),
                 ARRAY(VARIANT_PACK_WORKSPACE, VOID_PTR, 1, &workspace));
    *call = &self->base;
    TRY(arena_check(arena, error));
    const Link *head = task->links;
    return error_context(cudnn_status(b.status, error), error,
                         "a %d x %d convolution between %d and %d columns", task->window.size,
                         task->window.size, head->a.cols, head->y.cols);
}
