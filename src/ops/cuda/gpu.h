// All that the back end asks of the CUDA runtime. Tests put an emulator behind it.
#pragma once

#include "ops/cuda/task.h"

#define GPU_IS_FULL                                                                                \
    "the GPU is out of memory: stop what else is using it (see nvidia-smi), train with a smaller " \
    "--batch, or use the cpu"

// Chooses the GPU that this process will use, and gives its name and its Backend.gpu.
tops_status gpu_open(int index, const char **name, uint32_t *identity, tops_error *error);

// Zeroed. The host can use a mailbox too.
void *gpu_alloc(Arena *arena, size_t bytes, bool is_mailbox);
bool gpu_copy(void *to, const void *from, size_t bytes);
size_t gpu_free_bytes(void);

typedef struct {
    Kernel kernel;
    Launch launch;
    int blocks;
    const Task *call; // for KERNEL_LIBRARY, on the host
    bool is_urgent;   // the whole graph waits for it
    int *after;       // earlier nodes that it must follow
    int after_count;
} GraphNode;

typedef struct Recording Recording;

tops_status gpu_record(Arena *arena, const GraphNode *nodes, int count, const Recording **recording,
                       tops_error *error);
tops_status gpu_start(const Recording *recording, tops_error *error);
tops_status gpu_finish(const Recording *recording, tops_error *error);
