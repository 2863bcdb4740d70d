#include "emulator.h"

#include "ops/backends.h"

#include <stdlib.h>
#include <string.h>

tops_status gpu_open(int index, const char **name, uint32_t *identity, tops_error *error) {
    (void)index, (void)error;
    *name = "cuda (emulated)";
    *identity = 1;
    return TOPS_OK;
}

void *gpu_alloc(Arena *arena, size_t bytes, bool is_mailbox) {
    (void)is_mailbox;
    return arena_alloc(arena, 1, bytes);
}

bool gpu_copy(void *to, const void *from, size_t bytes) {
    memcpy(to, from, bytes);
    return true;
}

size_t gpu_free_bytes(void) {
    return SIZE_MAX;
}

// As a library would see it: it takes bf16, and sums in float32.
static Matrix widened(Arena *arena, Operand m) {
    if (m.element == ELEMENT_FLOAT || !m.rows)
        return (Matrix){m.data, m.rows, m.cols, MAX(m.stride, m.cols)};
    if (m.element != ELEMENT_BRAIN)
        abort();
    uint32_t *bits = NEW(arena, uint32_t, (int64_t)m.rows * m.cols);
    for (int64_t i = 0; m.data && i < (int64_t)m.rows * m.cols; i++)
        bits[i] = (uint32_t)((const uint16_t *)m.data)[i / m.cols * m.stride + i % m.cols] << 16;
    return matrix_dense((float *)bits, m.rows, m.cols);
}

// A convolution by lines is a product with the lines of each window side by side.
static Op as_product(Arena *arena, Op op) {
    Window w = op.window;
    bool is_forward = op.kind == OP_CONV;
    Matrix lines = is_forward ? op.a : op.b;
    int64_t rows = is_forward ? op.y.rows : op.a.rows, cols = w.size * lines.cols;
    int64_t height = window_places(w, w.height), width = window_places(w, w.width);
    Matrix windows = matrix_dense(NEW(arena, float, rows * cols), rows, cols);
    for (int64_t row = 0; row < rows; row++)
        for (int i = 0; i < w.size; i++) {
            int64_t y = row / width % height * w.stride - w.padding + i;
            if (y >= 0 && y < w.height)
                memcpy(
                    matrix_row(windows, row) + i * lines.cols,
                    matrix_row(lines, (row / width / height * w.height + y) * width + row % width),
                    lines.cols * sizeof(float));
        }
    return is_forward
               ? (Op){OP_MATMUL, op.y, .a = windows, .b = op.b, .c = op.c, .transpose_b = true}
               : (Op){OP_MATMUL, op.y, .a = op.a, .b = windows, .transpose_a = true};
}

static tops_status call_library(const Task *task, tops_error *error) {
    SCOPED_ARENA(arena);
    const Link *head = task->links, *last = head + task->link_count - 1;
    Matrix y = widened(&arena, last->y), sum = widened(&arena, head->sum);
    Op ops[MAX_LINKS];
    for (const Link *link = head; link <= last; link++)
        ops[link - head] = (Op){link->kind,
                                y,
                                .a = link == head ? widened(&arena, link->a) : y,
                                .b = widened(&arena, link->b),
                                .c = widened(&arena, link->c),
                                .accumulate = sum.data,
                                task->transpose_a,
                                task->transpose_b,
                                .activation = link->activation,
                                .window = task->window,
                                .team = task->team};
    if (head->kind == OP_CONV && !head->c.data)
        ops->c = matrix_dense(NEW(&arena, float, y.cols), 1, y.cols);
    if (task->by_lines)
        *ops = as_product(&arena, *ops);
    for (int64_t row = 0; row < sum.rows; row++)
        memmove(matrix_row(y, row), matrix_row(sum, row), y.cols * sizeof(float));

    const Program *program;
    TRY(cpu_backend(0)->compile(cpu_backend(0), &arena, ops, task->link_count, 1, &program, error));
    TRY(program_run(program, error));
    for (int64_t i = 0; last->y.element == ELEMENT_BRAIN && i < y.rows * y.cols; i++)
        ((uint16_t *)last->y.data)[i] = (((const uint32_t *)y.data)[i] + 0x8000) >> 16;
    return TOPS_OK;
}

struct Recording {
    GraphNode *nodes;
    int count;
};

// Each node runs as late as its edges allow, which shows up one that is missing.
static void order_after_needs(const GraphNode *nodes, int index, bool *is_placed, Recording *self) {
    if (is_placed[index])
        return;
    is_placed[index] = true;
    for (int i = 0; i < nodes[index].after_count; i++)
        order_after_needs(nodes, nodes[index].after[i], is_placed, self);
    self->nodes[self->count++] = nodes[index];
}

// What CUDA and cuDNN would refuse.
static tops_status check_node(const GraphNode *node, tops_error *error) {
    const Task *task = node->call;
    if (node->kernel != KERNEL_LIBRARY)
        return node->blocks > 0 ? TOPS_OK : FAIL(error, TOPS_ERROR_ARGUMENT, "an empty grid");
    if (task->links->kind == OP_MATMUL || task->links->kind == OP_TEAM_SUM)
        return TOPS_OK;
    for (const Link *link = task->links; link < task->links + task->link_count; link++) {
        const Operand operands[] = {link->y, link->a, link->b, link->c};
        for (const Operand *m = operands; m < operands + LENGTH(operands); m++)
            if (m->data && ((uintptr_t)m->data % 16 || m->element != ELEMENT_BRAIN ||
                            (m->rows > 1 && m->stride != m->cols)))
                return FAIL(error, TOPS_ERROR_ARGUMENT,
                            "a convolution's operand is not dense, aligned bf16");
    }
    if (task->links->c.data && getenv("EMULATED_CUDNN_CANNOT_FUSE"))
        return FAIL(error, TOPS_ERROR_UNSUPPORTED, "no engine");
    return TOPS_OK;
}

tops_status gpu_record(Arena *arena, const GraphNode *nodes, int count, const Recording **recording,
                       tops_error *error) {
    Recording *self = NEW(arena, Recording, 1);
    GraphNode *ordered = NEW(arena, GraphNode, count);
    bool *is_placed = NEW(arena, bool, count);
    TRY(arena_check(arena, error));
    self->nodes = ordered;
    for (const GraphNode *node = nodes; node < nodes + count; node++)
        TRY(check_node(node, error));
    for (int i = count - 1; i >= 0; i--)
        order_after_needs(nodes, i, is_placed, self);
    *recording = self;
    return TOPS_OK;
}

// A real GPU works while the host goes on, so this one waits until it is waited for.
tops_status gpu_start(const Recording *recording, tops_error *error) {
    (void)recording, (void)error;
    return TOPS_OK;
}

tops_status gpu_finish(const Recording *recording, tops_error *error) {
    for (const GraphNode *node = recording->nodes; node < recording->nodes + recording->count;
         node++) {
        if (node->kernel == KERNEL_LIBRARY)
            TRY(call_library(node->launch.tasks, error));
        else
            emulate_launch(node);
    }
    return TOPS_OK;
}
