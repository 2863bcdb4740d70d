#include "ops/backends.h"

#include "base/threads.h"

#include <string.h>

float *host_alloc(Arena *arena, int64_t count) {
    return NEW(arena, float, count);
}

void host_copy(float *to, const float *from, int64_t count) {
    memcpy(to, from, count * sizeof(float));
}

tops_status backend_named(const char *name, const Backend **backend, tops_error *error) {
    if (!name || strcmp(name, "auto") == 0 || strcmp(name, "cpu") == 0)
        *backend = cpu_backend(0);
    else if (strcmp(name, "reference") == 0)
        *backend = reference_backend();
    else if (strcmp(name, "cuda") == 0)
        return FAIL(error, TOPS_ERROR_UNSUPPORTED, "this tops has no CUDA back end: use the cpu");
    else
        return FAIL(error, TOPS_ERROR_ARGUMENT, "unknown device '%s': choose auto or cpu", name);
    return TOPS_OK;
}

tops_status device_open(const Backend *backend, int threads, Device *device, tops_error *error) {
    if (threads < 0 || threads > MAX_THREADS)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "threads must be from 0 (every core) to %d, not %d",
                    MAX_THREADS, threads);
    // Threads wait for each other by spinning, so more of them than cores is very slow.
    *device = (Device){backend, MIN(threads ? threads : MAX_THREADS, cores_available())};
    return TOPS_OK;
}
