#include "base/arena.h"

#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ALIGNMENT = 64 };

struct ArenaItem {
    struct ArenaItem *previous;
    void (*release)(void *);
    void *handle;
};

void *arena_defer(Arena *arena, void (*release)(void *), void *handle) {
    struct ArenaItem *item = malloc(sizeof *item);
    if (!item) {
        release(handle);
        arena->failed = true;
        return NULL;
    }
    *item = (struct ArenaItem){arena->last, release, handle};
    arena->last = item;
    return handle;
}

static void *adopt(Arena *arena, void (*release)(void *), void *allocation) {
    if (allocation)
        return arena_defer(arena, release, allocation);
    arena->failed = true;
    return NULL;
}

void *arena_alloc(Arena *arena, int64_t count, size_t size) {
    int64_t bytes;
    void *block = NULL;
    if (count >= 0 && !__builtin_mul_overflow(count, size, &bytes) && bytes <= memory_room() &&
        posix_memalign(&block, ALIGNMENT, MAX(bytes, 1)) == 0)
        memset(block, 0, bytes);
    return adopt(arena, free, block);
}

void *arena_copy(Arena *arena, const void *values, int64_t count, size_t size) {
    void *copy = arena_alloc(arena, count, size);
    return copy && count ? memcpy(copy, values, count * size) : copy;
}

char *arena_format(Arena *arena, const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return adopt(arena, free, length < 0 ? NULL : text);
}

static void free_arena(void *arena) {
    arena_free(arena);
}

void arena_nest(Arena *arena, Arena *inner) {
    arena_defer(arena, free_arena, inner);
}

static void release_json(void *value) {
    json_decref(value);
}

json_t *arena_json(Arena *arena, json_t *value) {
    return adopt(arena, release_json, value);
}

char *arena_json_text(Arena *arena, const json_t *value, size_t flags) {
    return adopt(arena, free, json_dumps(value, flags));
}

void arena_free(Arena *arena) {
    // The arena itself may live in one of its own blocks.
    struct ArenaItem *item = arena->last;
    *arena = (Arena){0};
    while (item) {
        struct ArenaItem *previous = item->previous;
        item->release(item->handle);
        free(item);
        item = previous;
    }
}
