// From 64-bit hashes to indices. It is sized once, so only making it allocates.
#pragma once

#include "base/arena.h"

typedef struct {
    struct TableSlot *slots;
    uint64_t mask;
} Table;

Table table_new(Arena *arena, int64_t capacity); // check the arena before using it
void table_clear(Table table);

int32_t table_find(Table table, uint64_t key);            // -1 if it is absent
void table_set(Table table, uint64_t key, int32_t index); // for up to `capacity` keys

uint64_t text_key(const char *text);
