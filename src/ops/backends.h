// The back ends, for choosing among them and for tests.
#pragma once

#include "ops/ops.h"

const Backend *reference_backend(void);

// Those that this processor can run: 0 is the fastest, and there is NULL after the last.
const Backend *cpu_backend(int rank);

// Device memory of the back ends that run on the host.
float *host_alloc(Arena *arena, int64_t count);
void host_copy(float *to, const float *from, int64_t count);
