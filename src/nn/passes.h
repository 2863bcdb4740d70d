// Turning a graph into operations: its forward pass, and the backward pass that follows from it.
#pragma once

#include "nn/graph.h"

// A graph's parameters on a device, by index. Any graph of the same network can use them.
typedef struct {
    float **values;
    float **gradients; // NULL unless they are being trained
    bool packed;       // linear layers' matrices are in the back end's packed form
} Weights;

// Views of flat device buffers, each of graph->size floats. `gradients` may be NULL.
Weights weights_view(Arena *arena, const Graph *graph, float *values, float *gradients);

// A growing list of operations. A failed allocation is left in the arena, and shows on compiling.
typedef struct {
    Arena *arena;
    const Backend *backend;
    MemoryKind values; // where nodes' values and gradients go
    Op *ops;
    int count, capacity;
    Matrix scratch;
} OpList;

void oplist_add(OpList *list, Op op);
Matrix oplist_memory(OpList *list, MemoryKind kind, int64_t rows, int64_t cols);
Matrix oplist_matrix(OpList *list, int64_t rows, int64_t cols); // of the kind that values take
tops_status oplist_compile(const OpList *list, int threads, const Program **program,
                           tops_error *error);

// Gives each node its value. The operations of moving nodes go to `moving`, and those that need
// to run only once for each observation go to `fixed`. The two lists may be one.
void emit_forward(const Graph *graph, const Weights *weights, OpList *fixed, OpList *moving);

// After emit_forward. From the gradient of `output`, which the pass may overwrite, it writes that
// of each parameter, and of each input that asked (as its node's `gradient`).
void emit_backward(const Graph *graph, const Weights *weights, Node *output, Matrix gradient,
                   OpList *list);
