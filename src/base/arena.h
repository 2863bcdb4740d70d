// Memory and handles that are released together.
//
// Each block is an allocation of its own, so sanitizers see its bounds. Failure is remembered:
// make several allocations, then check once before using any.
//
//     SCOPED_ARENA(scratch);
//     float *x = NEW(&scratch, float, n), *y = NEW(&scratch, float, n);
//     TRY(arena_check(&scratch, error));
#pragma once

#include "base/common.h"
#include "base/error.h"

#include <jansson.h>

typedef struct {
    struct ArenaItem *last;
    bool failed;
    const char *cause; // of the failure, if it was not the host's memory that ran out
} Arena;               // zero-initialised; not thread-safe

// Zeroed and aligned to a cache line. NULL if memory is short or the count is negative.
void *arena_alloc(Arena *arena, int64_t count, size_t size);
#define NEW(arena, type, count) ((type *)arena_alloc(arena, count, sizeof(type)))

void *arena_copy(Arena *arena, const void *values, int64_t count, size_t size);
char *arena_format(Arena *arena, const char *format, ...) PRINTF_LIKE(2);

// Calls release(handle) when the arena is freed, latest first. Returns `handle`, or releases it
// at once and returns NULL if that cannot be arranged.
void *arena_defer(Arena *arena, void (*release)(void *), void *handle);

void arena_nest(Arena *arena, Arena *inner); // frees it with `arena`, if not before

// Takes over a reference. A NULL value counts as a failed allocation.
json_t *arena_json(Arena *arena, json_t *value);

char *arena_json_text(Arena *arena, const json_t *value, size_t flags); // as json_dumps

static inline tops_status arena_check(const Arena *arena, tops_error *error) {
    if (!arena->failed)
        return TOPS_OK;
    return FAIL(error, TOPS_ERROR_MEMORY, "%s", arena->cause ? arena->cause : "out of memory");
}

void arena_free(Arena *arena);

// With a scoped arena: keeps what it holds, and lets it free what the other held.
static inline void arena_swap(Arena *a, Arena *b) {
    Arena held = *a;
    *a = *b;
    *b = held;
}

#define SCOPED_ARENA(name) __attribute__((cleanup(arena_free))) Arena name = {0}
