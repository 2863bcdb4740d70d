#include "text/table.h"

#include <string.h>
#include <xxhash.h>

struct TableSlot {
    uint64_t key;
    int32_t number; // the index plus one, so that a zeroed slot is empty
};

Table table_new(Arena *arena, int64_t capacity) {
    int64_t size = 2;
    while (size < 2 * capacity)
        size *= 2;
    return (Table){NEW(arena, struct TableSlot, size), size - 1};
}

void table_clear(Table table) {
    memset(table.slots, 0, (table.mask + 1) * sizeof *table.slots);
}

static struct TableSlot *slot_of(Table table, uint64_t key) {
    uint64_t place = key & table.mask;
    while (table.slots[place].number && table.slots[place].key != key)
        place = (place + 1) & table.mask;
    return &table.slots[place];
}

int32_t table_find(Table table, uint64_t key) {
    return slot_of(table, key)->number - 1;
}

void table_set(Table table, uint64_t key, int32_t index) {
    *slot_of(table, key) = (struct TableSlot){key, index + 1};
}

uint64_t text_key(const char *text) {
    return XXH3_64bits(text, strlen(text));
}
