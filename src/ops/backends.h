// The back ends, for choosing among them and for tests.
#pragma once

#include "ops/ops.h"

const Backend *reference_backend(void);

// Those that this processor can run: 0 is the fastest, and there is NULL after the last.
const Backend *cpu_backend(int rank);

// What the CUDA module exports. A process opens one GPU.
typedef tops_status CudaOpener(int gpu, Backend *backend, tops_error *error);
