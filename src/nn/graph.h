// A network as a list of nodes. It is described once, without memory; forward.c and backward.c
// then turn it into operations for any back end.
//
// Builders cannot fail: if memory runs out they return a spare node, and the arena remembers.
#pragma once

#include "ops/ops.h"

enum { CACHE_LINE_FLOATS = 16 };

typedef enum {
    NODE_INPUT,
    NODE_PARAMETER,
    NODE_COLUMNS, // a view of some columns of a
    NODE_RESHAPE, // a view of a with another number of rows
    NODE_LINEAR,  // a bᵀ + c
    NODE_SCALE_ADD,
    NODE_NORM,
    NODE_ACTIVATE,
    NODE_DROPOUT,
    NODE_ATTENTION,
    NODE_EMBEDDING, // the rows of a that b names
    NODE_SINUSOID,
    NODE_PIXELS,
    NODE_CONV,
    NODE_MAX_POOL,
    NODE_MEAN,
    NODE_KEYPOINTS,
} NodeKind;

typedef struct Node {
    NodeKind kind;
    int64_t rows, cols;
    struct Node *a, *b, *c; // the operands, as in ops.h
    struct Node *previous, *next;

    bool moving;         // depends on an input that changes between evaluations of one observation
    bool needs_gradient; // depends on a parameter, or on an input that asks for its gradient

    int parameter;          // its index in the graph's parameters
    int64_t first_column;   // of NODE_COLUMNS
    float offset;           // as in ops.h
    uint32_t first_index;   // of NODE_DROPOUT
    Activation activation;  // of NODE_ACTIVATE
    int heads, tokens;      // of NODE_ATTENTION
    Window window;          // over a, of the nodes that take pictures
    const float *constants; // on the host: frequencies, scales and shifts, or the shares of a mean

    // Set when the graph becomes operations. An input may be given its memory before that.
    Matrix value, gradient;
    Matrix saved; // what else the backward pass reads: mostly the operation's z
    bool has_gradient;
} Node;

typedef struct Parameter {
    const char *name;
    int64_t rows, cols;
    float deviation; // of its initial values
    bool is_linear;  // the matrix of a linear layer or a convolution
    int64_t offset;  // in the flat buffer of all parameters
    struct Parameter *next;
} Parameter;

typedef struct {
    Arena *arena;
    Node *first, *last, spare;
    uint32_t dropout_count;
    Parameter *parameters, *last_parameter;
    int parameter_count;
    int64_t size; // of the flat buffer, with the padding that aligns each parameter
} Graph;

// Set `moving` and `needs_gradient` on an input before building on it.
Node *nn_input(Graph *graph, int64_t rows, int64_t cols);
Node *nn_parameter(Graph *graph, const char *name, int64_t rows, int64_t cols, float deviation);

// The parameters are NAME.weight (outputs, inputs) and NAME.bias. A gain of 1 starts the layer as
// PyTorch would, and 0 starts it silent.
Node *nn_linear(Graph *graph, const char *name, Node *x, int64_t outputs, float gain);
Node *nn_embedding(Graph *graph, const char *name, Node *indices, int64_t count, int64_t width,
                   float deviation);

// The second and third operands may have fewer rows, each serving a run of consecutive rows of x.
Node *nn_add(Graph *graph, Node *x, Node *shift);
Node *nn_modulate(Graph *graph, Node *x, Node *scale, Node *shift); // x (1 + scale) + shift
Node *nn_gated_add(Graph *graph, Node *x, Node *gate, Node *shift); // x gate + shift

Node *nn_norm(Graph *graph, Node *x, float epsilon);
Node *nn_activate(Graph *graph, Node *x, Activation activation);
// Gives x itself for a share of 0. The masks are those of rows from `first_row` of a larger batch.
Node *nn_dropout(Graph *graph, Node *x, float share, Node *seed, int64_t first_row);
Node *nn_attention(Graph *graph, Node *qkv, int tokens, int heads);

// Sines and cosines of x at `count` frequencies, in turns, from `lowest` up by `ratio`. No gradient
// flows back through them.
Node *nn_sinusoid(Graph *graph, Node *x, int count, double lowest, double ratio);

// Pictures: a row for each pixel, and a column for each channel.
typedef struct {
    Node *node;
    int height, width;
} Pictures;

// `bytes` is an input with a row of RGB bytes for each picture. Each channel goes from 0-255 to
// (value / 255 - mean) / deviation.
Pictures nn_pixels(Graph *graph, Node *bytes, int side, const float mean[3],
                   const float deviation[3]);

// The weight is (outputs, size × size × inputs). A gain of 1 is He's start for a ReLU.
Pictures nn_conv(Graph *graph, const char *name, Pictures x, int outputs, int size, int stride,
                 int padding, float gain);
Pictures nn_relu(Graph *graph, Pictures x);
Pictures nn_max_pool(Graph *graph, Pictures x, int size, int stride, int padding);
Node *nn_mean(Graph *graph, Pictures x);      // (pictures, channels)
Node *nn_keypoints(Graph *graph, Pictures x); // (pictures, 2 × channels)

// Views. A node that is split is used through its parts alone, and through all of them.
void nn_split(Graph *graph, Node *x, int count, Node **parts);
Node *nn_reshape(Graph *graph, Node *x, int64_t rows);
