// gpu.h, on the CUDA runtime. This module needs only the driver, and loads the libraries for
// training when a program first calls one.
#include "base/module.h"
#include "ops/cuda/libraries/libraries.h"

#include <stdio.h>
#include <string.h>
#include <xxhash.h>

static int chosen_gpu;
static bool overlaps_launches; // a kernel may start before the last has ended, and wait inside

// The caller's thread may have another GPU current, as in a program that also uses PyTorch.
static int switch_to(int gpu) {
    int before = gpu;
    cudaGetDevice(&before);
    if (before != gpu)
        cudaSetDevice(gpu);
    return before;
}

static void switch_back(const int *gpu) {
    switch_to(*gpu);
}

#define ON_CHOSEN_GPU                                                                              \
    __attribute__((cleanup(switch_back), unused)) int before = switch_to(chosen_gpu)

static tops_status count_gpus(int *count, tops_error *error) {
    int driver = 0;
    cudaDriverGetVersion(&driver);
    if (driver == 0)
        return FAIL(error, TOPS_ERROR_UNSUPPORTED,
                    "there is no NVIDIA driver: install one, or use the cpu");
    if (driver / 1000 < CUDART_VERSION / 1000)
        return FAIL(error, TOPS_ERROR_UNSUPPORTED,
                    "the NVIDIA driver is for CUDA %d, and this tops needs %d: update the driver, "
                    "build tops with an older toolkit, or use the cpu",
                    driver / 1000, CUDART_VERSION / 1000);
    cudaError_t status = cudaGetDeviceCount(count);
    if (status != cudaSuccess)
        return FAIL(
            error, TOPS_ERROR_UNSUPPORTED,
            "no GPU can be used (%s): check nvidia-smi and CUDA_VISIBLE_DEVICES, or use the cpu",
            cudaGetErrorString(status));
    return TOPS_OK;
}

tops_status gpu_open(int index, const char **name, uint32_t *identity, tops_error *error) {
    static char description[300];
    int count;
    struct cudaDeviceProp card;
    struct cudaFuncAttributes built;
    TRY(count_gpus(&count, error));
    chosen_gpu = index % count;
    if (chosen_gpu) // or switching back would take memory on the first GPU, for every rank
        TRY_CUDA(cudaSetDevice(chosen_gpu));
    ON_CHOSEN_GPU;
    TRY_CUDA(cudaGetDeviceProperties(&card, chosen_gpu));
    if (card.major < 8)
        return FAIL(
            error, TOPS_ERROR_UNSUPPORTED,
            "the %s has compute capability %d.%d, and tops needs 8.0 (an RTX 30 or A100) or "
            "later: choose another with CUDA_VISIBLE_DEVICES, or use the cpu",
            card.name, card.major, card.minor);
    cudaError_t status = cudaFuncGetAttributes(&built, kernel_function(KERNEL_ANY));
    if (status == cudaErrorNoKernelImageForDevice || status == cudaErrorInvalidDeviceFunction)
        return FAIL(
            error, TOPS_ERROR_UNSUPPORTED,
            "this tops has no code for the %s: build it with -DCMAKE_CUDA_ARCHITECTURES=%d%d",
            card.name, card.major, card.minor);
    TRY_CUDA(status);
    overlaps_launches = built.ptxVersion >= 90;
    snprintf(description, sizeof description, "cuda (%s)", card.name);
    *name = description;
    *identity = XXH32(&card.uuid, sizeof card.uuid, 0) | 1;
    return TOPS_OK;
}

static void free_on_device(void *memory) {
    ON_CHOSEN_GPU;
    cudaFree(memory);
}

static void free_mailbox(void *memory) {
    ON_CHOSEN_GPU;
    cudaFreeHost(memory);
}

// Not the default stream, on which a copy could return early or disturb another thread's recording.
static bool completes(cudaError_t begun) {
    return begun == cudaSuccess && cudaStreamSynchronize(cudaStreamPerThread) == cudaSuccess;
}

void *gpu_alloc(Arena *arena, size_t bytes, bool is_mailbox) {
    ON_CHOSEN_GPU;
    void *memory = NULL;
    bytes = MAX(bytes, 1);
    if (is_mailbox && cudaHostAlloc(&memory, bytes, cudaHostAllocMapped) == cudaSuccess)
        return arena_defer(arena, free_mailbox, memset(memory, 0, bytes));
    if (!is_mailbox && cudaMalloc(&memory, bytes) == cudaSuccess) {
        completes(cudaMemsetAsync(memory, 0, bytes, cudaStreamPerThread));
        return arena_defer(arena, free_on_device, memory);
    }
    cudaError_t status = cudaGetLastError();
    arena->failed = true;
    arena->cause = status != cudaErrorMemoryAllocation ? cudaGetErrorString(status)
                   : is_mailbox                        ? NULL
                                                       : GPU_IS_FULL;
    return NULL;
}

bool gpu_copy(void *to, const void *from, size_t bytes) {
    ON_CHOSEN_GPU;
    return completes(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, cudaStreamPerThread));
}

size_t gpu_free_bytes(void) {
    ON_CHOSEN_GPU;
    size_t free = 0, total;
    cudaMemGetInfo(&free, &total);
    return free;
}

struct Recording {
    cudaStream_t urgent, idle; // a node takes its priority from the stream that records it
    cudaEvent_t meeting;
    cudaGraph_t graph;
    cudaGraphExec_t ready;
};

static void release(void *handle) {
    ON_CHOSEN_GPU;
    Recording *self = handle;
    if (self->ready)
        cudaGraphExecDestroy(self->ready);
    if (self->graph)
        cudaGraphDestroy(self->graph);
    if (self->meeting)
        cudaEventDestroy(self->meeting);
    if (self->idle)
        cudaStreamDestroy(self->idle);
    if (self->urgent)
        cudaStreamDestroy(self->urgent);
}

static tops_status prepare_calls(Arena *arena, const GraphNode *nodes, int count,
                                 const LibraryCall **calls, tops_error *error) {
    static const Module module = {"libtops-cuda-libraries.so", "training on a GPU",
                                  "cuBLAS, cuDNN and NCCL"};
    Libraries *libraries = NULL;
    LibraryPreparer *prepare = NULL;
    for (int i = 0; i < count; i++) {
        if (nodes[i].kernel != KERNEL_LIBRARY)
            continue;
        if (!prepare)
            TRY(module_symbol(module, "tops_cuda_prepare", (void **)&prepare, error));
        TRY(prepare(arena, gpu_alloc, &libraries, nodes[i].call, &calls[i], error));
    }
    return TOPS_OK;
}

// The graph's nodes that one of ours ends with.
typedef struct {
    cudaGraphNode_t *nodes;
    size_t count;
    bool is_kernel, is_followed;
} Tail;

static tops_status launch(const GraphNode *node, bool may_overlap, cudaStream_t stream,
                          tops_error *error) {
    cudaLaunchAttribute overlap = {.id = cudaLaunchAttributeProgrammaticStreamSerialization,
                                   .val.programmaticStreamSerializationAllowed = 1};
    cudaLaunchConfig_t config = {{node->blocks, 1, 1}, {BLOCK_THREADS, 1, 1}, 0, stream, &overlap,
                                 may_overlap};
    TRY_CUDA(cudaLaunchKernelExC(&config, kernel_function(node->kernel),
                                 (void *[]){(void *)&node->launch}));
    return TOPS_OK;
}

static tops_status follow(cudaStream_t stream, const Tail *tail, unsigned how, tops_error *error) {
    TRY_CUDA(cudaStreamUpdateCaptureDependencies(stream, tail->count ? tail->nodes : NULL, NULL,
                                                 tail->count, how));
    return TOPS_OK;
}

// A stream records a line, so before each node it is told afresh what that node follows.
static tops_status capture_node(Arena *scratch, const GraphNode *node, const LibraryCall *call,
                                cudaStream_t stream, Tail *tails, int index, tops_error *error) {
    TRY(follow(stream, &(Tail){0}, cudaStreamSetCaptureDependencies, error));
    bool may_overlap = overlaps_launches && node->kernel == KERNEL_ANY;
    for (int i = 0; i < node->after_count; i++) {
        Tail *tail = &tails[node->after[i]];
        tail->is_followed = true;
        TRY(follow(stream, tail, cudaStreamAddCaptureDependencies, error));
        may_overlap &= tail->is_kernel;
    }
    TRY(call ? call->enqueue(call, stream, error) : launch(node, may_overlap, stream, error));

    enum cudaStreamCaptureStatus status;
    enum cudaGraphNodeType type = cudaGraphNodeTypeEmpty;
    const cudaGraphNode_t *last;
    const cudaGraphEdgeData *edges;
    size_t count;
    TRY_CUDA(cudaStreamGetCaptureInfo(stream, &status, NULL, NULL, &last, &edges, &count));
    if (count == 1)
        TRY_CUDA(cudaGraphNodeGetType(*last, &type));
    tails[index] = (Tail){arena_copy(scratch, last, (int64_t)count, sizeof(cudaGraphNode_t)), count,
                          type == cudaGraphNodeTypeKernel, false};
    return arena_check(scratch, error);
}

static tops_status wait_for(const Recording *self, cudaStream_t waiting, cudaStream_t awaited,
                            tops_error *error) {
    TRY_CUDA(cudaEventRecord(self->meeting, awaited));
    TRY_CUDA(cudaStreamWaitEvent(waiting, self->meeting, 0));
    return TOPS_OK;
}

static tops_status capture(const Recording *self, const GraphNode *nodes,
                           const LibraryCall *const *calls, int count, tops_error *error) {
    SCOPED_ARENA(scratch);
    Tail *tails = NEW(&scratch, Tail, count);
    TRY(arena_check(&scratch, error));
    TRY(wait_for(self, self->idle, self->urgent, error));
    for (int i = 0; i < count; i++)
        TRY(capture_node(&scratch, &nodes[i], calls[i],
                         nodes[i].is_urgent ? self->urgent : self->idle, tails, i, error));
    // A recording must end with all of its branches joined.
    TRY(follow(self->urgent, &(Tail){0}, cudaStreamSetCaptureDependencies, error));
    for (int i = 0; i < count; i++)
        if (!tails[i].is_followed)
            TRY(follow(self->urgent, &tails[i], cudaStreamAddCaptureDependencies, error));
    return wait_for(self, self->urgent, self->idle, error);
}

tops_status gpu_record(Arena *arena, const GraphNode *nodes, int count, const Recording **recording,
                       tops_error *error) {
    ON_CHOSEN_GPU;
    Recording *self = NEW(arena, Recording, 1);
    const LibraryCall **calls = NEW(arena, const LibraryCall *, count);
    TRY(arena_check(arena, error));
    TRY(prepare_calls(arena, nodes, count, calls, error));
    *recording = arena_defer(arena, release, self); // the graph goes before what it uses
    TRY(arena_check(arena, error));

    int lowest, highest;
    TRY_CUDA(cudaDeviceGetStreamPriorityRange(&lowest, &highest));
    TRY_CUDA(cudaStreamCreateWithPriority(&self->urgent, cudaStreamNonBlocking, highest));
    TRY_CUDA(cudaStreamCreateWithPriority(&self->idle, cudaStreamNonBlocking, lowest));
    TRY_CUDA(cudaEventCreateWithFlags(&self->meeting, cudaEventDisableTiming));
    TRY_CUDA(cudaStreamBeginCapture(self->urgent, cudaStreamCaptureModeRelaxed));
    tops_status captured = capture(self, nodes, calls, count, error);
    cudaError_t ended = cudaStreamEndCapture(self->urgent, &self->graph);
    TRY(captured);
    TRY_CUDA(ended);
    TRY_CUDA(
        cudaGraphInstantiate(&self->ready, self->graph, cudaGraphInstantiateFlagUseNodePriority));
    return TOPS_OK;
}

tops_status gpu_start(const Recording *recording, tops_error *error) {
    ON_CHOSEN_GPU;
    TRY_CUDA(cudaGraphLaunch(recording->ready, recording->urgent));
    return TOPS_OK;
}

tops_status gpu_finish(const Recording *recording, tops_error *error) {
    TRY_CUDA(cudaStreamSynchronize(recording->urgent));
    return TOPS_OK;
}
