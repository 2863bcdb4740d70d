// The tuned CPU back end: oneDNN for products and convolutions in training, and our kernels for the
// rest.
#include "ops/backends.h"
#include "ops/cpu/kernels.h"
#include "ops/cpu/onednn.h"
#include "ops/host.h"

typedef struct {
    Backend base;
    const KernelSet *kernels;
} CpuBackend;

typedef struct {
    const Op *op;
    const Primitive *primitive; // or:
    RangeFunction *kernel;
    int64_t items;
    int threads;
} Step;

typedef struct {
    Program base;
    Step *steps;
    int count;
} CpuProgram;

static tops_status run(const Program *program, tops_error *error) {
    const CpuProgram *self = (const CpuProgram *)program;
    for (const Step *step = self->steps; step < self->steps + self->count; step++) {
        if (step->primitive)
            TRY(onednn_run(step->primitive, error));
        else
            parallel_for(step->threads, step->items, step->kernel, step->op);
    }
    return TOPS_OK;
}

// Waking the other threads costs about as much as reading this many numbers.
static bool worth_sharing(const Op *op) {
    enum { ENOUGH = 16384 };
    return op->kind == OP_PATH ||
           op->y.rows * op->y.cols + op->a.rows * op->a.cols + op->b.rows * op->b.cols >= ENOUGH;
}

static tops_status compile(const Backend *backend, Arena *arena, const Op *ops, int count,
                           int threads, const Program **program, tops_error *error) {
    const KernelSet *kernels = ((const CpuBackend *)backend)->kernels;
    CpuProgram *self = NEW(arena, CpuProgram, 1);
    Step *steps = NEW(arena, Step, count);
    TRY(arena_check(arena, error));
    const Onednn *onednn = NULL;
    for (int i = 0; i < count; i++) {
        const Op *op = &ops[i];
        const Kernel *kernel = kernels->by_kind[op->kind];
        if (kernel || host_operation(op->kind)) {
            steps[i] =
                (Step){op, NULL, kernel ? kernel->run : host_operation(op->kind),
                       kernel ? kernel->items(op) : op->y.rows, worth_sharing(op) ? threads : 1};
            continue;
        }
        if (!onednn)
            TRY(onednn_open(arena, threads, &onednn, error));
        TRY(onednn_plan(onednn, arena, op, &steps[i].primitive, error));
    }
    *self = (CpuProgram){{run, NULL}, steps, count};
    *program = &self->base;
    return TOPS_OK;
}

static float *pack(const Backend *backend, Arena *arena, const float *weights, int64_t rows,
                   int64_t cols) {
    return ((const CpuBackend *)backend)->kernels->pack(arena, weights, rows, cols);
}

#define CPU_BACKEND(isa)                                                                           \
    {{"cpu (" #isa ")", HOST_MEMORY, .pack = pack, .compile = compile}, &kernels_##isa}

const Backend *cpu_backend(int rank) {
#ifdef __x86_64__
    static const CpuBackend backends[] = {CPU_BACKEND(avx512), CPU_BACKEND(avx2),
                                          CPU_BACKEND(baseline)};
    rank += !__builtin_cpu_supports("x86-64-v4") + !__builtin_cpu_supports("x86-64-v3");
#else
    static const CpuBackend backends[] = {CPU_BACKEND(baseline)};
#endif
    return rank < LENGTH(backends) ? &backends[rank].base : NULL;
}
