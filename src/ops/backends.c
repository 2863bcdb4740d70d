#include "ops/backends.h"

#include "base/module.h"
#include "base/threads.h"

#include <pthread.h>
#include <string.h>

static tops_status open_cuda(int gpu, const Backend **backend, tops_error *error) {
    static const Module module = {"libtops-cuda.so", "using a GPU",
                                  "the CUDA toolkit (-DTOPS_CUDA=ON)"};
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static Backend cuda;
    CudaOpener *open;
    TRY(module_symbol(module, "tops_cuda_open", (void **)&open, error));
    pthread_mutex_lock(&lock);
    tops_status status = cuda.name ? TOPS_OK : open(gpu, &cuda, error);
    pthread_mutex_unlock(&lock);
    if (status == TOPS_OK)
        *backend = &cuda;
    return status;
}

// The CUDA back end has yet to pass all of bench/gpu-check, so it must be asked for.
static const bool auto_takes_gpu = false;

bool backend_is_auto(const char *name) {
    return !name || strcmp(name, "auto") == 0;
}

static tops_status open_named(const char *name, int gpu, const Backend **backend,
                              tops_error *error) {
    if (backend_is_auto(name)) {
        if (!auto_takes_gpu || open_cuda(gpu, backend, NULL) != TOPS_OK)
            *backend = cpu_backend(0);
    } else if (strcmp(name, "cpu") == 0) {
        *backend = cpu_backend(0);
    } else if (strcmp(name, "reference") == 0) {
        *backend = reference_backend();
    } else if (strcmp(name, "cuda") == 0) {
        return open_cuda(gpu, backend, error);
    } else {
        return FAIL(error, TOPS_ERROR_ARGUMENT, "unknown device '%s': choose auto, cpu or cuda",
                    name);
    }
    return TOPS_OK;
}

tops_status backend_named(const char *name, const Backend **backend, tops_error *error) {
    return open_named(name, 0, backend, error);
}

tops_status backend_for_team(const char *name, const Team *team, const Backend **backend,
                             tops_error *error) {
    TRY(open_named(name, team ? team->local_rank : 0, backend, error));
    if (!team)
        return TOPS_OK;
    SCOPED_ARENA(scratch);
    double *gpus = NEW(&scratch, double, team->size);
    TRY(arena_check(&scratch, error));
    gpus[team->rank] = (*backend)->gpu;
    team->tally(gpus, team->size);

    int with_own = 0, with_any = 0;
    for (int rank = 0; rank < team->size; rank++) {
        int first = 0;
        while (gpus[first] != gpus[rank])
            first++;
        with_any += gpus[rank] != 0;
        with_own += gpus[rank] != 0 && first == rank;
    }
    if (with_any == 0 || with_own == team->size)
        return TOPS_OK;
    if (!backend_is_auto(name))
        return FAIL(error, TOPS_ERROR_UNSUPPORTED,
                    "only %d of the %d ranks have a GPU of their own: start one rank for each GPU, "
                    "or give them all --device cpu",
                    with_own, team->size);
    *backend = cpu_backend(0);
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
    return (Device){device.backend->gpu ? cpu_backend(0) : device.backend, device.threads, NULL};
}
