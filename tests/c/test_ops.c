// Every CPU back end against the reference, on one list of cases with random sizes. Given the
// argument "cuda", the GPU instead.
#include "base/random.h"
#include "ops/backends.h"

#include <cmocka.h>
#include <math.h>
#include <string.h>

// Builds the same operands each time that it is given the same seed.
typedef struct {
    Arena *arena;
    const Backend *backend;
    Rng rng;
} Maker;

static int size_up_to(Maker *m, int most) {
    return 1 + (int)rng_below(&m->rng, most);
}

static bool coin(Maker *m) {
    return rng_below(&m->rng, 2);
}

static Matrix dense(Maker *m, int64_t rows, int64_t cols) {
    float *data = m->backend->alloc(m->arena, MEMORY_MAILBOX, rows * cols);
    Matrix matrix = matrix_dense(data, rows, cols);
    rng_normals(&m->rng, matrix.data, rows * cols);
    return matrix;
}

// Perhaps a view of some columns.
static Matrix any(Maker *m, int64_t rows, int64_t cols) {
    return matrix_columns(dense(m, rows, cols + (coin(m) ? 3 : 0)), 0, cols);
}

static Matrix maybe(Maker *m, int64_t rows, int64_t cols) {
    return coin(m) ? any(m, rows, cols) : (Matrix){0};
}

static Matrix whole_numbers(Maker *m, int64_t rows, int64_t cols, int count) {
    Matrix matrix = dense(m, rows, cols);
    for (int64_t i = 0; i < rows * cols; i++)
        matrix.data[i] = (float)rng_below(&m->rng, count);
    return matrix;
}

static int size_or_one(Maker *m, int most) {
    return size_up_to(m, 5) == 1 ? 1 : size_up_to(m, most);
}

static Op product_case(Maker *m, OpKind kind) {
    int rows = size_or_one(m, 150), cols = size_or_one(m, 80), depth = size_or_one(m, 70);
    Op op = {kind, .y = any(m, rows, cols)};
    if (kind == OP_PACKED_LINEAR) {
        op.a = any(m, rows, depth);
        op.b = dense(m, cols, depth);
        op.b.data = m->backend->pack(m->backend, m->arena, op.b.data, cols, depth);
        op.c = dense(m, 1, cols);
        return op;
    }
    op.accumulate = coin(m);
    op.transpose_a = coin(m);
    op.transpose_b = coin(m);
    op.a = op.transpose_a ? any(m, depth, rows) : any(m, rows, depth);
    op.b = op.transpose_b ? any(m, cols, depth) : any(m, depth, cols);
    op.c = coin(m) ? dense(m, 1, cols) : (Matrix){0};
    return op;
}

static Op row_case(Maker *m, OpKind kind) {
    int groups = size_up_to(m, 9), rows = groups * size_up_to(m, 20), cols = 1 + size_up_to(m, 200);
    Op op = {kind, .y = any(m, kind == OP_GROUP_SUM ? groups : rows, cols)};
    op.a = any(m, rows, cols);
    op.b = any(m, rows, cols);
    op.activation = size_up_to(m, 3) - 1;
    op.accumulate = (kind == OP_GROUP_SUM || kind == OP_NORM_BACKWARD ||
                     kind == OP_ACTIVATE_BACKWARD || kind == OP_DROPOUT) &&
                    coin(m);
    op.offset = kind == OP_NORM ? 1e-3f : kind == OP_SQUARED_ERROR ? 0.7f : (float)coin(m);
    op.z = dense(m, rows, 1);
    op.c = dense(m, rows, 1);
    if (kind == OP_SCALE_ADD) {
        op.b = maybe(m, groups, cols);
        op.c = coin(m) ? op.y : maybe(m, coin(m) ? groups : rows, cols);
    } else if (kind == OP_DROPOUT) {
        op.b = whole_numbers(m, 1, 1, 1 << 24);
        op.first_index = (uint32_t)rng_bits(&m->rng);
        op.offset = 0.3f;
    } else if (kind == OP_GROUP_SUM) {
        op.b = maybe(m, rows, cols);
    } else if (kind == OP_ACTIVATE || kind == OP_ACTIVATE_BACKWARD) {
        op.a.data[0] = op.b.data[1] = 200; // where an exponential would overflow
        op.a.data[1] = op.b.data[0] = -200;
    }
    return op;
}

static Op attention_case(Maker *m, OpKind kind) {
    int tokens = size_up_to(m, 20), heads = size_up_to(m, 3);
    int64_t rows = (int64_t)tokens * size_up_to(m, 4), width = (int64_t)heads * size_up_to(m, 90);
    Op op = {kind, .z = dense(m, rows * heads, tokens), .heads = heads};
    Matrix qkv = any(m, rows, 3 * width), mixed = any(m, rows, width);
    op.a = kind == OP_ATTENTION ? qkv : mixed;
    op.y = kind == OP_ATTENTION ? mixed : any(m, rows, 3 * width);
    op.b = qkv;
    op.c = dense(m, rows * heads, tokens);
    return op;
}

static Op table_case(Maker *m, OpKind kind) {
    int entries = size_up_to(m, 6), rows = size_up_to(m, 200), cols = size_up_to(m, 200);
    Matrix table = any(m, entries, cols), looked_up = any(m, rows, cols);
    Op op = {kind, .y = kind == OP_GATHER ? looked_up : table,
             .a = kind == OP_GATHER ? table : looked_up};
    op.b = whole_numbers(m, rows, 1, entries);
    op.accumulate = kind == OP_SCATTER_ADD && coin(m);
    return op;
}

static Op sinusoid_case(Maker *m, OpKind kind) {
    int rows = size_up_to(m, 100), cols = size_up_to(m, 20), frequencies = size_up_to(m, 9);
    Op op = {kind, .y = any(m, rows, 2L * cols * frequencies)};
    op.a = any(m, rows, cols);
    op.b = dense(m, 1, frequencies);
    return op;
}

static Op adamw_case(Maker *m, OpKind kind) {
    int size = size_up_to(m, 20000);
    AdamSettings settings = {0.1f, 0.2f, 0.9f, 0.99f, 0.4f, 0.05f, 0.7f};
    Op op = {kind, .y = dense(m, 1, size)};
    op.b = dense(m, 1, sizeof settings / sizeof(float));
    *(AdamSettings *)op.b.data = settings;
    op.a = dense(m, 1, size);
    op.z = dense(m, ADAM_STATE_ROWS, size);
    for (int j = 0; j < size; j++)
        matrix_row(op.z, ADAM_SQUARE)[j] = 0.1f + fabsf(matrix_row(op.z, ADAM_SQUARE)[j]);
    return op;
}

static Op picture_case(Maker *m, OpKind kind) {
    Window w = {.size = size_up_to(m, 4)};
    w.stride = size_up_to(m, w.size);
    w.padding = size_up_to(m, w.size / 2 + 1) - 1;
    w.height = w.size + size_up_to(m, 12);
    w.width = w.size + size_up_to(m, 12);
    int64_t count = size_up_to(m, 3), channels = kind == OP_PIXELS ? 3 : size_up_to(m, 36),
            filters = size_up_to(m, 36);
    int64_t pixels = count * w.height * w.width, depth = channels * w.size * w.size;
    int64_t places = count * window_places(w, w.height) * window_places(w, w.width);
    Matrix in = dense(m, pixels, channels), other_in = dense(m, pixels, channels);
    Matrix weights = dense(m, filters, depth), bias = dense(m, 1, filters),
           out = dense(m, places, filters);
    Matrix pooled = dense(m, places, channels),
           chosen = whole_numbers(m, places, channels, w.size * w.size);
    Matrix points = dense(m, count, 2 * channels), other_points = dense(m, count, 2 * channels);
    switch (kind) {
    case OP_PIXELS:
        return (Op){kind, in, .a = other_in, .b = matrix_dense(points.data, 1, 3),
                    .c = matrix_dense(points.data + 3, 1, 3)};
    case OP_UNFOLD:
        return (Op){kind, dense(m, places, depth), .a = in, .window = w};
    case OP_CONV:
        return (Op){kind, out, .a = in, .b = weights, .c = bias, .window = w};
    case OP_CONV_BACKWARD:
        return (Op){kind, in, .a = out, .b = weights, .window = w};
    case OP_CONV_WEIGHTS_BACKWARD:
        return (Op){kind, weights, .a = out, .b = in, .window = w};
    case OP_MAX_POOL:
        return (Op){kind, pooled, chosen, .a = in, .window = w};
    case OP_MAX_POOL_BACKWARD:
        return (Op){kind, in, .a = pooled, .b = chosen, .window = w};
    case OP_KEYPOINTS:
        return (Op){kind, points, other_in, .a = in, .window = w};
    default:
        return (Op){kind, in, .a = points, .b = other_points, .c = other_in, .window = w};
    }
}

static Op copy_case(Maker *m, OpKind kind) {
    int rows = size_up_to(m, 9), cols = size_up_to(m, 3000);
    Op op = {kind, .y = dense(m, rows, cols)};
    op.a = dense(m, rows, cols);
    return op;
}

static Op crop_case(Maker *m, OpKind kind) {
    int side = 2 * size_up_to(m, 24), count = size_up_to(m, 5), words = 3 * side * side / 4;
    Op op = {kind, .y = dense(m, count, words), .window = {.height = side, .width = side}};
    op.a = dense(m, count, sizeof(Crop) / sizeof(float));
    for (int i = 0; i < count; i++) {
        Crop *crop = (Crop *)op.a.data + i;
        crop->pixels = m->backend->share(m->arena, dense(m, 1, words).data, words * sizeof(float));
        crop->orientation = size_up_to(m, 3) - 1;
        crop->x = (int16_t)(size_up_to(m, 7) - 4);
        crop->y = (int16_t)(size_up_to(m, 7) - 4);
    }
    return op;
}

// Of two tasks, with mixtures and with directions that expand.
static const Flow *fitted_flow(Maker *m, int size) {
    enum { COUNT = 300 };
    const float *rows[COUNT];
    int32_t tasks[COUNT];
    for (int i = 0; i < COUNT; i++) {
        rows[i] = dense(m, 1, size).data;
        tasks[i] = i % 2;
    }
    const Flow *flow, *shared;
    FlowSamples samples = {COUNT, rows, tasks};
    assert_int_equal(flow_fit(m->arena, size, 2, samples, samples, 0, 1, &flow, NULL), TOPS_OK);
    assert_true(flow_task(flow, 1).expansions > 0 && flow_task(flow, 1).components > 1);
    assert_int_equal(flow_share(m->arena, flow, m->backend->share, &shared, NULL), TOPS_OK);
    return shared;
}

static Op flow_case(Maker *m, OpKind kind) {
    int size = size_up_to(m, 45), groups = size_up_to(m, 4), rows = groups * size_up_to(m, 3);
    const Flow *flow = fitted_flow(m, size);
    Op op = {kind, .y = dense(m, rows, size), .move = {0, 0.25, 0.75, coin(m), false}};
    op.a = dense(m, kind == OP_PATH ? groups : rows, size);
    op.b = dense(m, rows, (kind == OP_PATH ? sizeof(Draw) : sizeof(void *)) / sizeof(float));
    op.c = kind == OP_PATH ? dense(m, rows, 1) : coin(m) ? op.y : dense(m, rows, size);
    op.z = dense(m, rows, size);
    for (int i = 0; i < rows; i++) {
        const Entry *entry = flow_entry(flow, coin(m));
        if (kind == OP_PATH) {
            ((Draw *)op.b.data)[i] = (Draw){entry, rng_child(m->rng, i)};
            op.c.data[i] = (float)rng_uniform(&m->rng);
        } else {
            ((const Entry **)op.b.data)[i] = entry;
        }
    }
    return op;
}

static void add_nothing(float *values, int64_t count) {
    (void)values, (void)count;
}

static void tell_nobody(void *bytes, int64_t count) {
    (void)bytes, (void)count;
}

// A team of one. Larger ones are tested under mpirun.
static Op team_case(Maker *m, OpKind kind) {
    static const Team team = {.size = 1, .sum = add_nothing, .broadcast = tell_nobody};
    return (Op){kind, .y = dense(m, 1, size_up_to(m, 3000)), .team = &team};
}

static Op make_case(Maker *m, OpKind kind) {
    if (kind == OP_PATH || kind == OP_ADVANCE)
        return flow_case(m, kind);
    if (kind == OP_COPY || kind == OP_CROP || kind == OP_TEAM_SUM)
        return (kind == OP_COPY ? copy_case : kind == OP_CROP ? crop_case : team_case)(m, kind);
    if (kind == OP_MATMUL || kind == OP_PACKED_LINEAR)
        return product_case(m, kind);
    if (kind == OP_ATTENTION || kind == OP_ATTENTION_BACKWARD)
        return attention_case(m, kind);
    if (kind == OP_GATHER || kind == OP_SCATTER_ADD)
        return table_case(m, kind);
    if (kind >= OP_PIXELS && kind <= OP_KEYPOINTS_BACKWARD)
        return picture_case(m, kind);
    return (kind == OP_SINUSOID ? sinusoid_case
            : kind == OP_ADAMW  ? adamw_case
                                : row_case)(m, kind);
}

static int errors; // counted, so that one run on a GPU shows them all

static Op run_case(Arena *arena, Device device, OpKind kind, int seed) {
    Maker maker = {arena, device.backend, rng_child(rng_new(kind), seed)};
    Op op = make_case(&maker, kind);
    const Program *program;
    tops_error error = {""};
    if (device.backend->compile(device.backend, arena, &op, 1, device.threads, &program, &error) ||
        program_run(program, &error)) {
        print_message("operation %d, seed %d: %s\n", kind, seed, error.message);
        errors++;
    }
    return op;
}

// The gaps between a view's rows count too: nothing may write there.
static bool agree(Matrix ours, Matrix expected, double tolerance) {
    int64_t count = expected.rows * expected.stride;
    if (count == 0 || memcmp(ours.data, expected.data, count * sizeof(float)) == 0)
        return true; // bytes need not be numbers
    double squares = 0;
    for (int64_t i = 0; i < count; i++)
        squares += (double)expected.data[i] * expected.data[i];
    double usual = sqrt(squares / (double)MAX(count, 1));
    for (int64_t i = 0; i < count; i++)
        if (!(fabsf(ours.data[i] - expected.data[i]) <=
              tolerance * (fabsf(expected.data[i]) + usual)))
            return false;
    return true;
}

static void cpu_agrees_with_reference(void **state) {
    (void)state;
    for (int kind = 0; kind < OP_KINDS; kind++)
        for (int seed = 0; seed < 12; seed++) {
            SCOPED_ARENA(arena);
            Op expected = run_case(&arena, (Device){reference_backend(), 1, NULL}, kind, seed);
            for (int rank = 0; cpu_backend(rank); rank++) {
                Op ours =
                    run_case(&arena, (Device){cpu_backend(rank), 1 + seed % 3, NULL}, kind, seed);
                if (!agree(ours.y, expected.y, 2e-5) || !agree(ours.z, expected.z, 2e-5))
                    fail_msg("operation %d, seed %d, on %s", kind, seed, cpu_backend(rank)->name);
            }
        }
    assert_int_equal(errors, 0);
}

// Products are of bf16 in training, and of fp16 in a policy call.
static double gpu_tolerance(OpKind kind) {
    bool is_brain = kind == OP_MATMUL || (kind >= OP_CONV && kind <= OP_CONV_WEIGHTS_BACKWARD);
    return is_brain ? 2e-2 : kind == OP_PACKED_LINEAR ? 2e-3 : 2e-5;
}

static void gpu_agrees_with_reference(void **state) {
    (void)state;
    Device gpu = {.threads = 1};
    tops_error error;
    if (backend_named("cuda", &gpu.backend, &error) != TOPS_OK)
        fail_msg("%s", error.message);
    int failures = 0;
    for (int kind = 0; kind < OP_KINDS; kind++)
        for (int seed = 0; seed < (kind == OP_TEAM_SUM ? 1 : 12); seed++) {
            SCOPED_ARENA(arena);
            Op expected = run_case(&arena, (Device){reference_backend(), 1, NULL}, kind, seed);
            Op ours = run_case(&arena, gpu, kind, seed);
            double tolerance = gpu_tolerance(kind);
            bool z_is_scratch = kind == OP_ATTENTION_BACKWARD;
            if (!agree(ours.y, expected.y, tolerance) ||
                !(z_is_scratch || agree(ours.z, expected.z, tolerance))) {
                print_message("operation %d, seed %d, disagrees\n", kind, seed);
                failures++;
            }
        }
    assert_int_equal(failures + errors, 0);
}

int main(int count, char **words) {
    const struct CMUnitTest on_cpu[] = {cmocka_unit_test(cpu_agrees_with_reference)};
    const struct CMUnitTest on_gpu[] = {cmocka_unit_test(gpu_agrees_with_reference)};
    return count > 1 && strcmp(words[1], "cuda") == 0 ? cmocka_run_group_tests(on_gpu, NULL, NULL)
                                                      : cmocka_run_group_tests(on_cpu, NULL, NULL);
}
