#include "nn/passes.h"

#include <string.h>

Weights weights_view(Arena *arena, const Graph *graph, float *values, float *gradients) {
    Weights weights = {NEW(arena, float *, graph->parameter_count),
        gradients ? NEW(arena, float *, graph->parameter_count) : NULL, false};
    int index = 0;
    for (const Parameter *p = graph->parameters; p && !arena->failed; p = p->next, index++) {
        weights.values[index] = values + p->offset;
        if (gradients)
            weights.gradients[index] = gradients + p->offset;
    }
    return weights;
}

void oplist_add(OpList *list, Op op) {
    if (list->count == list->capacity) {
        int capacity = 2 * list->capacity + 32;
        Op *grown = NEW(list->arena, Op, capacity);
        if (!grown)
            return;
        if (list->count)
            memcpy(grown, list->ops, list->count * sizeof(Op));
        list->ops = grown;
        list->capacity = capacity;
    }
    list->ops[list->count++] = op;
}

Matrix oplist_memory(OpList *list, MemoryKind kind, int64_t rows, int64_t cols) {
    return matrix_dense(list->backend->alloc(list->arena, kind, rows * cols), rows, cols);
}

Matrix oplist_matrix(OpList *list, int64_t rows, int64_t cols) {
    return oplist_memory(list, list->values, rows, cols);
}

// For a value that the very next operation uses up.
static Matrix oplist_scratch(OpList *list, int64_t rows, int64_t cols) {
    if (list->scratch.cols < rows * cols)
        list->scratch = oplist_matrix(list, 1, rows * cols);
    return matrix_dense(list->scratch.data, rows, cols);
}

tops_status oplist_compile(const OpList *list, int threads, const Program **program,
                           tops_error *error) {
    TRY(arena_check(list->arena, error));
    return list->backend->compile(list->backend, list->arena, list->ops, list->count, threads,
                                  program, error);
}

static Matrix optional_value(const Node *node) {
    return node ? node->value : (Matrix){0};
}

static Matrix constant_row(OpList *list, const float *values, int64_t count) {
    Matrix row = oplist_memory(list, MEMORY_DEVICE, 1, count);
    if (row.data)
        matrix_upload(list->backend, row, values);
    return row;
}

// Packed weights serve only linear layers, so a convolution becomes one over its unfolded input.
static void unfold_input(OpList *list, const Node *node, Op *op) {
    op->kind = OP_PACKED_LINEAR;
    if (node->window.size == 1 && node->window.stride == 1)
        return;
    Matrix windows = oplist_scratch(list, node->rows, op->b.cols);
    oplist_add(list, (Op){OP_UNFOLD, windows, .a = op->a, .window = node->window});
    op->a = windows;
}

// Returns the node's value, after adding the operation that computes it, if any does.
static Matrix emit_node(Node *node, const Weights *weights, OpList *list) {
    if (node->kind == NODE_INPUT)
        return node->value.data ? node->value : oplist_matrix(list, node->rows, node->cols);
    if (node->kind == NODE_PARAMETER)
        return matrix_dense(weights->values[node->parameter], node->rows, node->cols);
    Op op = {.a = node->a->value,
             .b = optional_value(node->b),
             .c = optional_value(node->c),
             .offset = node->offset,
             .window = node->window};
    switch (node->kind) {
    case NODE_COLUMNS:
        return matrix_columns(op.a, node->first_column, node->cols);
    case NODE_RESHAPE:
        return matrix_dense(op.a.data, node->rows, node->cols);
    case NODE_LINEAR:
        op.kind = weights->packed ? OP_PACKED_LINEAR : OP_MATMUL;
        op.transpose_b = true;
        break;
    case NODE_SCALE_ADD:
        op.kind = OP_SCALE_ADD;
        break;
    case NODE_NORM:
        op.kind = OP_NORM;
        op.z = oplist_matrix(list, node->rows, 1);
        break;
    case NODE_ACTIVATE:
        op.kind = OP_ACTIVATE;
        op.activation = node->activation;
        break;
    case NODE_DROPOUT:
        op.kind = OP_DROPOUT;
        op.first_index = node->first_index;
        break;
    case NODE_ATTENTION:
        op.kind = OP_ATTENTION;
        op.heads = node->heads;
        op.z = oplist_matrix(list, node->rows * node->heads, node->tokens);
        break;
    case NODE_EMBEDDING:
        op.kind = OP_GATHER;
        break;
    case NODE_SINUSOID:
        op.kind = OP_SINUSOID;
        op.b = constant_row(list, node->constants, node->cols / op.a.cols / 2);
        break;
    case NODE_PIXELS:
        op.kind = OP_PIXELS;
        op.b = constant_row(list, node->constants, 3);
        op.c = constant_row(list, node->constants + 3, 3);
        break;
    case NODE_CONV:
        op.kind = OP_CONV;
        if (weights->packed)
            unfold_input(list, node, &op);
        break;
    case NODE_MAX_POOL:
        op.kind = OP_MAX_POOL;
        op.z = oplist_matrix(list, node->rows, node->cols);
        break;
    case NODE_MEAN:
        op.kind = OP_GROUP_SUM;
        op.b = (Matrix){constant_row(list, node->constants, node->cols).data, op.a.rows, node->cols,
                        0};
        break;
    case NODE_KEYPOINTS:
        op.kind = OP_KEYPOINTS;
        op.z = oplist_matrix(list, op.a.rows, op.a.cols);
        break;
    default:
        break;
    }
    op.y = oplist_matrix(list, node->rows, node->cols);
    node->saved = node->kind == NODE_MEAN ? op.b : op.z;
    oplist_add(list, op);
    return op.y;
}

void emit_forward(const Graph *graph, const Weights *weights, OpList *fixed, OpList *moving) {
    for (Node *node = graph->first; node && !fixed->arena->failed; node = node->next)
        node->value = emit_node(node, weights, node->moving ? moving : fixed);
}
