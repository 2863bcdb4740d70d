// What the back ends that run on the host share: their memory, and the operations that only call
// the layers below.
#pragma once

#include "base/threads.h"
#include "ops/ops.h"

float *host_alloc(Arena *arena, MemoryKind kind, int64_t count);
void host_copy(float *to, const float *from, int64_t count);
const void *host_share(Arena *arena, const void *data, size_t bytes);
size_t host_room(void);

#define HOST_MEMORY                                                                                \
    .alloc = host_alloc, .upload = host_copy, .download = host_copy, .share = host_share,          \
    .room = host_room

// Does a range of the rows of y, given the Op. NULL for the kinds that each back end does itself.
RangeFunction *host_operation(OpKind kind);
