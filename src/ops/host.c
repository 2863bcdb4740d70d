#include "ops/host.h"

#include "flow/entry.h"

#include <string.h>

float *host_alloc(Arena *arena, MemoryKind kind, int64_t count) {
    (void)kind;
    return NEW(arena, float, count);
}

void host_copy(float *to, const float *from, int64_t count) {
    memcpy(to, from, count * sizeof(float));
}

const void *host_share(Arena *arena, const void *data, size_t bytes) {
    (void)arena, (void)bytes;
    return data;
}

size_t host_room(void) {
    return SIZE_MAX;
}

static void copy(const void *context, int64_t begin, int64_t end) {
    const Op *op = context;
    host_copy(matrix_row(op->y, begin), matrix_row(op->a, begin), (end - begin) * op->y.cols);
}

static void crop(const void *context, int64_t begin, int64_t end) {
    const Op *op = context;
    for (int64_t i = begin; i < end; i++)
        crop_write(((const Crop *)op->a.data)[i], op->window.width,
                   (uint8_t *)matrix_row(op->y, i));
}

static void path(const void *context, int64_t begin, int64_t end) {
    const Op *op = context;
    int size = (int)op->y.cols;
    float x0[MAX_CHUNK_SIZE];
    for (int64_t i = begin; i < end; i++) {
        Draw draw = ((const Draw *)op->b.data)[i];
        source_sample(&draw.entry->source, size, &draw.rng, x0);
        entry_path(draw.entry, size, x0, matrix_row(op->a, i / (op->y.rows / op->a.rows)),
                   *matrix_row(op->c, i), matrix_row(op->y, i), matrix_row(op->z, i));
    }
}

static void advance(const void *context, int64_t begin, int64_t end) {
    const Op *op = context;
    for (int64_t i = begin; i < end; i++) {
        memmove(matrix_row(op->y, i), matrix_row(op->c, i), op->y.cols * sizeof(float));
        entry_advance(((const Entry *const *)op->b.data)[i], (int)op->y.cols, op->move,
                      matrix_row(op->a, i), matrix_row(op->y, i));
    }
}

static void team_sum(const void *context, int64_t begin, int64_t end) {
    const Op *op = context;
    op->team->sum(matrix_row(op->y, begin), (end - begin) * op->y.cols);
}

RangeFunction *host_operation(OpKind kind) {
    static RangeFunction *const by_kind[OP_KINDS] = {
        [OP_COPY] = copy,       [OP_CROP] = crop,         [OP_PATH] = path,
        [OP_ADVANCE] = advance, [OP_TEAM_SUM] = team_sum,
    };
    return by_kind[kind];
}
