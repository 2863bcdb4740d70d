// Reverse-mode differentiation: one rule for each kind of node.
#include "nn/passes.h"

enum { MAX_SPARES = 32 };

typedef struct {
    const Weights *weights;
    OpList *list;
    // A gradient is dead once its node is done. Using its memory again keeps the pass in the cache.
    Matrix spares[MAX_SPARES];
    int spare_count;
} Pass;

static Matrix take_matrix(Pass *pass, int64_t rows, int64_t cols) {
    for (int i = pass->spare_count - 1; i >= 0; i--) {
        Matrix spare = pass->spares[i];
        if (spare.rows * spare.cols == rows * cols) {
            pass->spares[i] = pass->spares[--pass->spare_count];
            return matrix_dense(spare.data, rows, cols);
        }
    }
    return oplist_matrix(pass->list, rows, cols);
}

static void give_back(Pass *pass, Matrix matrix) {
    if (pass->spare_count < MAX_SPARES)
        pass->spares[pass->spare_count++] = matrix;
}

static bool wants_gradient(const Node *node) {
    return node && node->needs_gradient;
}

// Where a contribution to the node's gradient goes, and whether an earlier one is already there.
static Matrix gradient_of(Pass *pass, Node *node, bool *accumulate) {
    bool whole_has_gradient;
    *accumulate = node->has_gradient;
    if (node->kind == NODE_RESHAPE)
        return matrix_dense(gradient_of(pass, node->a, accumulate).data, node->rows, node->cols);
    if (node->has_gradient)
        return node->gradient;
    if (node->kind == NODE_COLUMNS)
        node->gradient = matrix_columns(gradient_of(pass, node->a, &whole_has_gradient),
                                        node->first_column, node->cols);
    else if (node->kind == NODE_PARAMETER)
        node->gradient =
            matrix_dense(pass->weights->gradients[node->parameter], node->rows, node->cols);
    else if (node->kind == NODE_INPUT)
        node->gradient = oplist_memory(pass->list, MEMORY_DEVICE, node->rows, node->cols);
    else
        node->gradient = take_matrix(pass, node->rows, node->cols);
    node->has_gradient = true;
    return node->gradient;
}

static bool can_accumulate(OpKind kind) {
    return kind != OP_ATTENTION_BACKWARD && kind != OP_CONV_BACKWARD &&
           kind != OP_CONV_WEIGHTS_BACKWARD && kind != OP_MAX_POOL_BACKWARD &&
           kind != OP_KEYPOINTS_BACKWARD;
}

// Adds `op`, with the gradient of `target` as its output.
static void contribute(Pass *pass, Node *target, Op op) {
    if (!wants_gradient(target))
        return;
    bool accumulate;
    Matrix gradient = gradient_of(pass, target, &accumulate);
    bool apart = accumulate && !can_accumulate(op.kind);
    op.y = apart ? take_matrix(pass, gradient.rows, gradient.cols) : gradient;
    op.accumulate = accumulate && !apart;
    if (op.kind == OP_SCALE_ADD && accumulate)
        op.c = gradient;
    oplist_add(pass->list, op);
    if (apart) {
        oplist_add(pass->list, (Op){OP_SCALE_ADD, gradient, .a = op.y, .c = gradient});
        give_back(pass, op.y);
    }
}

static bool is_computed(const Node *node) {
    return node->kind >= NODE_LINEAR;
}

// A term of a sum has the sum's gradient, so it can take the memory over instead of a copy.
static bool hand_over(const Node *sum, Node *term) {
    if (!wants_gradient(term) || !is_computed(term) || term->has_gradient ||
        term->rows != sum->rows)
        return false;
    term->gradient = sum->gradient;
    term->has_gradient = true;
    return true;
}

// Returns whether the node's gradient lives on in an operand.
static bool differentiate_scale_add(Pass *pass, const Node *node) {
    Matrix out = node->gradient, scale = node->b ? node->b->value : (Matrix){0};
    contribute(pass, node->a, (Op){OP_SCALE_ADD, .a = out, .b = scale, .offset = node->offset});
    contribute(pass, node->b, (Op){OP_GROUP_SUM, .a = out, .b = node->a->value});
    if (hand_over(node, node->c))
        return true;
    contribute(pass, node->c, (Op){OP_GROUP_SUM, .a = out});
    return false;
}

static void differentiate(Pass *pass, const Node *node) {
    Matrix out = node->gradient, in = node->a->value;
    switch (node->kind) {
    case NODE_LINEAR:
        contribute(pass, node->c, (Op){OP_GROUP_SUM, .a = out});
        contribute(pass, node->b, (Op){OP_MATMUL, .a = out, .b = in, .transpose_a = true});
        contribute(pass, node->a, (Op){OP_MATMUL, .a = out, .b = node->b->value});
        break;
    case NODE_SCALE_ADD:
        if (differentiate_scale_add(pass, node))
            return;
        break;
    case NODE_NORM:
        contribute(pass, node->a,
                   (Op){OP_NORM_BACKWARD, .a = out, .b = node->value, .c = node->saved});
        break;
    case NODE_ACTIVATE:
        // A ReLU's output tells as much as its input, which then need not be kept.
        contribute(pass, node->a,
                   (Op){OP_ACTIVATE_BACKWARD, .a = out,
                        .b = node->activation == ACTIVATION_RELU ? node->value : in,
                        .activation = node->activation});
        break;
    case NODE_DROPOUT:
        contribute(pass, node->a,
                   (Op){OP_DROPOUT, .a = out, .b = node->b->value, .offset = node->offset,
                        .first_index = node->first_index});
        break;
    case NODE_ATTENTION: {
        Matrix scratch = take_matrix(pass, node->saved.rows, node->saved.cols);
        contribute(pass, node->a,
                   (Op){OP_ATTENTION_BACKWARD, .z = scratch, .a = out, .b = in, .c = node->saved,
                        .heads = node->heads});
        give_back(pass, scratch);
        break;
    }
    case NODE_EMBEDDING:
        contribute(pass, node->a, (Op){OP_SCATTER_ADD, .a = out, .b = node->b->value});
        break;
    case NODE_CONV:
        contribute(pass, node->c, (Op){OP_GROUP_SUM, .a = out});
        contribute(pass, node->b,
                   (Op){OP_CONV_WEIGHTS_BACKWARD, .a = out, .b = in, .window = node->window});
        contribute(pass, node->a,
                   (Op){OP_CONV_BACKWARD, .a = out, .b = node->b->value, .window = node->window});
        break;
    case NODE_MAX_POOL:
        contribute(pass, node->a,
                   (Op){OP_MAX_POOL_BACKWARD, .a = out, .b = node->saved, .window = node->window});
        break;
    case NODE_MEAN:
        contribute(pass, node->a, (Op){OP_SCALE_ADD, .a = node->saved, .b = out});
        break;
    case NODE_KEYPOINTS:
        contribute(pass, node->a,
                   (Op){OP_KEYPOINTS_BACKWARD, .a = out, .b = node->value, .c = node->saved,
                        .window = node->window});
        break;
    default:
        break;
    }
    give_back(pass, out);
}

void emit_backward(const Graph *graph, const Weights *weights, Node *output, Matrix gradient,
                   OpList *list) {
    Pass pass = {.weights = weights, .list = list};
    while (output->kind == NODE_RESHAPE)
        output = output->a;
    output->gradient = matrix_dense(gradient.data, output->rows, output->cols);
    output->has_gradient = true;
    for (const Node *node = graph->last; node && !list->arena->failed; node = node->previous)
        if (is_computed(node) && node->has_gradient)
            differentiate(&pass, node);
}
