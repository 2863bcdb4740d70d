// A network's parameters on the host: one flat buffer, laid out as the graph says.
#pragma once

#include "base/random.h"
#include "base/safetensors.h"
#include "nn/passes.h"

void weights_initialise(const Graph *graph, Rng rng, float *values);

// As tensors named "network.*". The file borrows the values.
void weights_save(const Graph *graph, const float *values, TensorFile *file);

// The stored values of one parameter, whose number of rows may differ from the graph's.
tops_status weights_find(const TensorFile *file, const Parameter *parameter, int64_t rows,
                         const float **values, tops_error *error);

// Onto the device, packed for policy calls.
tops_status weights_load_packed(Arena *arena, const Graph *graph, const TensorFile *file,
                                const Backend *backend, Weights *weights, tops_error *error);
