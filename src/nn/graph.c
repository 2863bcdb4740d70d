#include "nn/graph.h"

#include <math.h>

enum { PARAMETER_ALIGNMENT = 16 }; // floats in a cache line

static Node *add_node(Graph *graph, Node description) {
    Node *node = NEW(graph->arena, Node, 1);
    if (!node) {
        graph->spare = description;
        return &graph->spare;
    }
    *node = description;
    const Node *operands[] = {node->a, node->b, node->c};
    for (int i = 0; i < LENGTH(operands); i++) {
        node->moving |= operands[i] && operands[i]->moving;
        node->needs_gradient |= operands[i] && operands[i]->needs_gradient;
    }
    node->previous = graph->last;
    *(graph->last ? &graph->last->next : &graph->first) = node;
    graph->last = node;
    graph->node_count++;
    return node;
}

Node *nn_input(Graph *graph, int64_t rows, int64_t cols) {
    return add_node(graph, (Node){.kind = NODE_INPUT, .rows = rows, .cols = cols});
}

static Node *add_parameter(Graph *graph, Parameter description) {
    Parameter *parameter = NEW(graph->arena, Parameter, 1);
    if (parameter) {
        *parameter = description;
        parameter->offset = graph->size;
        *(graph->parameters ? &graph->last_parameter->next : &graph->parameters) = parameter;
        graph->last_parameter = parameter;
    }
    graph->size +=
        divide_up(description.rows * description.cols, PARAMETER_ALIGNMENT) * PARAMETER_ALIGNMENT;
    return add_node(graph, (Node){NODE_PARAMETER, description.rows, description.cols,
                                  .needs_gradient = true, .parameter = graph->parameter_count++});
}

Node *nn_parameter(Graph *graph, const char *name, int64_t rows, int64_t cols, float deviation) {
    return add_parameter(graph, (Parameter){name, rows, cols, .deviation = deviation});
}

Node *nn_linear(Graph *graph, const char *name, Node *x, int64_t outputs, float gain) {
    Node *weight = add_parameter(
        graph, (Parameter){arena_format(graph->arena, "%s.weight", name), outputs, x->cols,
                           gain / sqrtf(3.f * (float)x->cols), .is_linear = true});
    Node *bias = nn_parameter(graph, arena_format(graph->arena, "%s.bias", name), 1, outputs, 0);
    return add_node(graph, (Node){NODE_LINEAR, x->rows, outputs, .a = x, .b = weight, .c = bias});
}

Node *nn_embedding(Graph *graph, const char *name, Node *indices, int64_t count, int64_t width,
                   float deviation) {
    Node *table = nn_parameter(graph, name, count, width, deviation);
    return add_node(graph, (Node){NODE_EMBEDDING, indices->rows, width, .a = table, .b = indices});
}

static Node *scale_add(Graph *graph, Node *x, float offset, Node *scale, Node *shift) {
    return add_node(graph, (Node){NODE_SCALE_ADD, x->rows, x->cols, .a = x, .b = scale, .c = shift,
                                  .offset = offset});
}

Node *nn_add(Graph *graph, Node *x, Node *shift) {
    return scale_add(graph, x, 0, NULL, shift);
}

Node *nn_modulate(Graph *graph, Node *x, Node *scale, Node *shift) {
    return scale_add(graph, x, 1, scale, shift);
}

Node *nn_gated_add(Graph *graph, Node *x, Node *gate, Node *shift) {
    return scale_add(graph, x, 0, gate, shift);
}

Node *nn_norm(Graph *graph, Node *x, float epsilon) {
    return add_node(graph, (Node){NODE_NORM, x->rows, x->cols, .a = x, .offset = epsilon});
}

Node *nn_activate(Graph *graph, Node *x, Activation activation) {
    return add_node(graph,
                    (Node){NODE_ACTIVATE, x->rows, x->cols, .a = x, .activation = activation});
}

Node *nn_attention(Graph *graph, Node *qkv, int tokens, int heads) {
    return add_node(graph, (Node){NODE_ATTENTION, qkv->rows, qkv->cols / 3, .a = qkv,
                                  .heads = heads, .tokens = tokens});
}

Node *nn_sinusoid(Graph *graph, Node *x, int count, double lowest, double ratio) {
    float *frequencies = NEW(graph->arena, float, count);
    for (int i = 0; frequencies && i < count; i++)
        frequencies[i] = (float)(lowest * pow(ratio, i));
    Node *node = add_node(graph, (Node){NODE_SINUSOID, x->rows, x->cols * 2 * count, .a = x,
                                        .frequencies = frequencies});
    node->needs_gradient = false;
    return node;
}

void nn_split(Graph *graph, Node *x, int count, Node **parts) {
    int64_t width = x->cols / count;
    for (int i = 0; i < count; i++)
        parts[i] = add_node(
            graph, (Node){NODE_COLUMNS, x->rows, width, .a = x, .first_column = i * width});
}

Node *nn_reshape(Graph *graph, Node *x, int64_t rows) {
    return add_node(graph, (Node){NODE_RESHAPE, rows, x->rows * x->cols / rows, .a = x});
}
