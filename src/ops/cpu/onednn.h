// The operations that oneDNN does, each planned once for its shapes and buffers.
#pragma once

#include "ops/ops.h"

typedef struct Onednn Onednn;
typedef struct Primitive Primitive;

tops_status onednn_open(Arena *arena, int threads, const Onednn **onednn, tops_error *error);
tops_status onednn_plan(const Onednn *onednn, Arena *arena, const Op *op,
                        const Primitive **primitive, tops_error *error);
tops_status onednn_run(const Primitive *primitive, tops_error *error);
