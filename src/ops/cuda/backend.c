// The CUDA back end: a program is one CUDA graph. See docs/gpu.md.
#include "ops/backends.h"
#include "ops/cuda/plan.h"

#include <stdatomic.h>
#include <stdlib.h>

// Only an upload changes weights behind a program's back, and makes its bf16 copies stale.
static atomic_ullong uploads = 1;

static float *alloc(Arena *arena, MemoryKind kind, int64_t count) {
    static atomic_ullong temporaries;
    if (kind != MEMORY_TEMPORARY)
        return gpu_alloc(arena, count * sizeof(float), kind == MEMORY_MAILBOX);
    uintptr_t number = (temporaries++ << TEMPORARY_OFFSET_BITS) % TEMPORARY_MARK;
    return (float *)(TEMPORARY_MARK | number); // NOLINT(performance-no-int-to-ptr)
}

// A copy fails only on a GPU that has broken down, and then so does the next run.
static void upload(float *device, const float *host, int64_t count) {
    gpu_copy(device, host, count * sizeof(float));
    uploads++;
}

static void download(float *host, const float *device, int64_t count) {
    if (!gpu_copy(host, device, count * sizeof(float)))
        for (int64_t i = 0; i < count; i++)
            host[i] = NAN;
}

static const void *share(Arena *arena, const void *data, size_t bytes) {
    void *copy = bytes ? gpu_alloc(arena, bytes, false) : NULL;
    if (copy)
        gpu_copy(copy, data, bytes);
    return copy;
}

// A user who shares the GPU can keep a dataset's pictures out of it.
static size_t room(void) {
    const char *limit = getenv("TOPS_GPU_CACHE_MIB");
    // The other half is for what allocations are rounded up by, and for the reversal.
    return MIN(gpu_free_bytes() / 2, limit ? strtoull(limit, NULL, 10) << 20 : SIZE_MAX);
}

static float *pack(const Backend *backend, Arena *arena, const float *weights, int64_t rows,
                   int64_t cols) {
    (void)backend;
    SCOPED_ARENA(scratch);
    int64_t depth = round_up(cols, PACKED_DEPTH), count = round_up(rows, LARGE_TILE) * depth;
    uint16_t *packed = NEW(&scratch, uint16_t, count);
    if (!packed) {
        arena->failed = true;
        return NULL;
    }
    for (int64_t row = 0; row < rows; row++) {
        uint16_t *first =
            packed + row / PACKED_ROWS * PACKED_ROWS * depth + row % PACKED_ROWS * PACKED_DEPTH;
        for (int64_t k = 0; k < cols; k++)
            first[k / PACKED_DEPTH * PACKED_DEPTH * PACKED_ROWS + k % PACKED_DEPTH] =
                half_bits(weights[row * cols + k]);
    }
    return (float *)share(arena, packed, count * sizeof(uint16_t));
}

typedef struct {
    Program base;
    Arena arena;
    const Recording *graph, *refresh;
    unsigned long long uploads_seen;
} CudaProgram;

static tops_status start(const Program *program, tops_error *error) {
    CudaProgram *self = (CudaProgram *)program;
    if (self->refresh && self->uploads_seen != uploads) {
        self->uploads_seen = uploads;
        TRY(gpu_start(self->refresh, error));
        TRY(gpu_finish(self->refresh, error));
    }
    return gpu_start(self->graph, error);
}

static tops_status finish(const Program *program, tops_error *error) {
    return gpu_finish(((const CudaProgram *)program)->graph, error);
}

static tops_status record(Plan *plan, const Recording **recording, tops_error *error) {
    TRY(plan_fuse(plan, error));
    TRY(plan_tasks(plan, error));
    TRY(plan_schedule(plan, error));
    return gpu_record(plan->arena, plan->nodes, plan->node_count, recording, error);
}

static tops_status build(Arena *arena, const Op *ops, int count, bool convolves_plainly,
                         CudaProgram *self, tops_error *error) {
    SCOPED_ARENA(scratch);
    Plan plan = {arena, &scratch, .convolves_plainly = convolves_plainly}, refresh = plan;
    TRY(plan_lower(&plan, ops, count, &refresh, error));
    TRY(record(&plan, &self->graph, error));
    if (!refresh.instructions)
        return TOPS_OK;

    // It is another graph, and waits for nothing in this one.
    plan.outside->written = plan.outside->read = NULL;
    for (const Instruction *in = refresh.instructions; in; in = in->next)
        in->views[SLOT_Y].value->written = in->views[SLOT_Y].value->read = NULL;
    return record(&refresh, &self->refresh, error);
}

static tops_status compile(const Backend *backend, Arena *arena, const Op *ops, int count,
                           int threads, const Program **program, tops_error *error) {
    (void)backend, (void)threads;
    CudaProgram *self = NEW(arena, CudaProgram, 1);
    TRY(arena_check(arena, error));
    self->base = (Program){start, finish};
    *program = &self->base;
    arena_nest(arena, &self->arena);
    TRY(arena_check(arena, error));

    tops_status status = build(&self->arena, ops, count, false, self, error);
    if (status != TOPS_ERROR_UNSUPPORTED)
        return status;
    // Which fused convolutions cuDNN has depends on its version and on the card.
    arena_free(&self->arena);
    return build(&self->arena, ops, count, true, self, error);
}

TOPS_API CudaOpener tops_cuda_open;

tops_status tops_cuda_open(int gpu, Backend *backend, tops_error *error) {
    *backend = (Backend){NULL, 0, alloc, upload, download, share, room, pack, compile};
    return gpu_open(gpu, &backend->name, &backend->gpu, error);
}
