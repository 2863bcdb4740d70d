#include "base/threads.h"

#include <omp.h>
#include <pthread.h>
#include <time.h>

int cores_available(void) {
    return omp_get_num_procs();
}

// A forked child has none of the pool's threads, and would wait for them for ever.
static void dissolve_pool(void) {
    omp_pause_resource_all(omp_pause_soft);
}

__attribute__((constructor)) static void prepare_for_fork(void) {
    pthread_atfork(dissolve_pool, NULL, NULL);
}

void parallel_for(int threads, int64_t count, RangeFunction *function, const void *context) {
    if (threads <= 1 || count <= 1) {
        function(context, 0, count);
        return;
    }
#pragma omp parallel num_threads(threads)
    {
        int64_t part = omp_get_thread_num(), parts = omp_get_num_threads();
        function(context, count * part / parts, count * (part + 1) / parts);
    }
}

int library_threads_set(int count) {
    int before = omp_get_max_threads();
    omp_set_num_threads(count);
    return before;
}

void library_threads_restore(const int *count) {
    omp_set_num_threads(*count);
}

double clock_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
