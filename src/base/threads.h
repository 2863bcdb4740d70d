// One thread pool, OpenMP's, which oneDNN and OpenBLAS share; and the clock.
#pragma once

#include <stdint.h>

int cores_available(void);

typedef void RangeFunction(const void *context, int64_t begin, int64_t end);

// Splits [0, count) into one run for each thread. With one thread it is a plain call.
void parallel_for(int threads, int64_t count, RangeFunction *function, const void *context);

double clock_seconds(void); // monotonic
