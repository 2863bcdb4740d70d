// One thread pool, OpenMP's, which oneDNN and OpenBLAS share; and the clock.
#pragma once

#include <stdint.h>

int cores_available(void);

typedef void RangeFunction(const void *context, int64_t begin, int64_t end);

// Splits [0, count) into one run for each thread. With one thread it is a plain call.
void parallel_for(int threads, int64_t count, RangeFunction *function, const void *context);

// Until the end of the block, oneDNN and OpenBLAS use this many threads when this thread calls
// them.
#define SCOPED_LIBRARY_THREADS(count)                                                              \
    __attribute__((cleanup(library_threads_restore), unused)) int threads_before =                 \
        library_threads_set(count)

int library_threads_set(int count); // returns the count before
void library_threads_restore(const int *count);

double clock_seconds(void); // monotonic
