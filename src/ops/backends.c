#include "ops/backends.h"

#include "base/threads.h"

#include <string.h>

tops_status backend_named(const char *name, int gpu, const Backend **backend, tops_error *error) {
    (void)gpu;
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
    *device = (Device){backend, MIN(threads ? threads : MAX_THREADS, cores_available()), NULL};
    return TOPS_OK;
}

Device device_on_host(Device device) {
    return (Device){device.backend->is_gpu ? cpu_backend(0) : device.backend, device.threads, NULL};
}
