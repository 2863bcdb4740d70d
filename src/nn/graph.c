#include "nn/graph.h"

#include <math.h>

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
    return node;
}

Node *nn_input(Graph *graph, int64_t rows, int64_t cols) {
    return add_node(graph, (Node){.kind = NODE_INPUT,
                                  .rows = rows,
                                  .cols = cols,
                                  .value = matrix_dense(NULL, rows, cols)});
}

static Node *add_parameter(Graph *graph, Parameter description) {
    Parameter *parameter = NEW(graph->arena, Parameter, 1);
    if (parameter) {
        *parameter = description;
        parameter->offset = graph->size;
        *(graph->parameters ? &graph->last_parameter->next : &graph->parameters) = parameter;
        graph->last_parameter = parameter;
    }
    graph->size += round_up(description.rows * description.cols, CACHE_LINE_FLOATS);
    return add_node(graph, (Node){NODE_PARAMETER, description.rows, description.cols,
                                  .needs_gradient = true, .parameter = graph->parameter_count++});
}

Node *nn_parameter(Graph *graph, const char *name, int64_t rows, int64_t cols, float deviation) {
    return add_parameter(graph, (Parameter){name, rows, cols, .deviation = deviation});
}

// Gives the node its parameters, for `inputs` numbers at a time.
static Node *add_layer(Graph *graph, const char *name, Node layer, int64_t inputs,
                       float deviation) {
    layer.b = add_parameter(graph, (Parameter){arena_format(graph->arena, "%s.weight", name),
                                               layer.cols, inputs, deviation, .is_linear = true});
    layer.c = nn_parameter(graph, arena_format(graph->arena, "%s.bias", name), 1, layer.cols, 0);
    return add_node(graph, layer);
}

Node *nn_linear(Graph *graph, const char *name, Node *x, int64_t outputs, float gain) {
    return add_layer(graph, name, (Node){NODE_LINEAR, x->rows, outputs, .a = x}, x->cols,
                     gain / sqrtf(3.f * (float)x->cols));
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

Node *nn_dropout(Graph *graph, Node *x, float share, Node *seed, int64_t first_row) {
    if (share == 0)
        return x;
    // Each layer's elements are numbered from far apart, so that each has masks of its own.
    uint32_t first = graph->dropout_count++ * 0x85ebca6b + (uint32_t)(first_row * x->cols);
    return add_node(graph, (Node){NODE_DROPOUT, x->rows, x->cols, .a = x, .b = seed,
                                  .offset = share, .first_index = first});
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
                                        .constants = frequencies});
    node->needs_gradient = false;
    return node;
}

Pictures nn_pixels(Graph *graph, Node *bytes, int side, const float mean[3],
                   const float deviation[3]) {
    float *constants = NEW(graph->arena, float, 6);
    for (int i = 0; constants && i < 3; i++) {
        constants[i] = 1 / (255 * deviation[i]);
        constants[3 + i] = -mean[i] / deviation[i];
    }
    Node pixels = {NODE_PIXELS, bytes->rows * side * side, 3, .a = bytes, .constants = constants};
    return (Pictures){add_node(graph, pixels), side, side};
}

static int64_t picture_count(Pictures x) {
    return x.node->rows / x.height / x.width;
}

// The node that a window makes of `x`, and that node's height and width.
static Pictures slide(Pictures x, int size, int stride, int padding, Node *node) {
    node->a = x.node;
    node->window = (Window){x.height, x.width, size, stride, padding};
    Pictures y = {NULL, window_places(node->window, x.height),
                  window_places(node->window, x.width)};
    node->rows = picture_count(x) * y.height * y.width;
    return y;
}

Pictures nn_conv(Graph *graph, const char *name, Pictures x, int outputs, int size, int stride,
                 int padding, float gain) {
    Node conv = {NODE_CONV, .cols = outputs};
    int64_t inputs = x.node->cols * size * size;
    Pictures y = slide(x, size, stride, padding, &conv);
    y.node = add_layer(graph, name, conv, inputs, gain * sqrtf(2 / (float)inputs));
    return y;
}

Pictures nn_relu(Graph *graph, Pictures x) {
    x.node = nn_activate(graph, x.node, ACTIVATION_RELU);
    return x;
}

Pictures nn_max_pool(Graph *graph, Pictures x, int size, int stride, int padding) {
    Node pool = {NODE_MAX_POOL, .cols = x.node->cols};
    Pictures y = slide(x, size, stride, padding, &pool);
    y.node = add_node(graph, pool);
    return y;
}

Node *nn_mean(Graph *graph, Pictures x) {
    float *shares = NEW(graph->arena, float, x.node->cols);
    for (int64_t j = 0; shares && j < x.node->cols; j++)
        shares[j] = 1 / (float)(x.height * x.width);
    return add_node(
        graph, (Node){NODE_MEAN, picture_count(x), x.node->cols, .a = x.node, .constants = shares});
}

Node *nn_keypoints(Graph *graph, Pictures x) {
    return add_node(graph, (Node){NODE_KEYPOINTS, picture_count(x), 2 * x.node->cols, .a = x.node,
                                  .window = {.height = x.height, .width = x.width}});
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
