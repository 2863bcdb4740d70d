// The data that a pickle can describe: Python's plain values, and NumPy's arrays and scalars.
#pragma once

#include "data/calvin/ndarray.h"

typedef enum {
    VALUE_OTHER, // None, or something that is never looked into
    VALUE_INTEGER,
    VALUE_TEXT,
    VALUE_BYTES,
    VALUE_LIST, // or a tuple
    VALUE_DICT,
    VALUE_MAKER, // stands for one of the few functions by which NumPy's data is rebuilt
    VALUE_DTYPE,
    VALUE_ARRAY, // a scalar has no axes
} ValueKind;

typedef struct {
    int64_t count, capacity;
    struct Value **items;
} Values;

typedef struct Value {
    ValueKind kind;
    union {
        int64_t integer;
        Bytes bytes; // of text too, as UTF-8 with no NUL after it
        Values list; // a dictionary's keys and values take turns
        const struct Maker *maker;
        Dtype dtype;
        NdArray array;
    };
} Value;

// Names that a pickle may ask for select makers. No others are known, and nothing is imported.
tops_status value_find_maker(Bytes module, Bytes name, Value *value, tops_error *error);

// What Python would get from maker(*arguments). It allocates at most `budget` bytes, less those.
tops_status value_make(Arena *arena, int64_t *budget, const Value *maker, const Value *arguments,
                       Value *made, tops_error *error);

// An array of objects becomes a list of them all.
tops_status value_set_state(Value *value, const Value *state, tops_error *error);

// Whatever is asked for and is not there is a VALUE_OTHER, a length of -1, or false.
const Value *value_member(const Value *dict, const char *key);
int64_t value_length(const Value *sequence);
const Value *value_item(const Value *list, int64_t index);

// Of a list or an array, in which `index` is below the length.
bool value_pair_at(const Value *sequence, int64_t index, int64_t pair[2]);
bool value_text_at(const Value *sequence, int64_t index, char text[MAX_INSTRUCTION_BYTES + 1]);
