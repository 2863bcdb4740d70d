// A client's msgpack message, as a tree that points into the message's bytes.
#pragma once

#include "base/file.h"

// A boolean is the number 0 or 1, and text and binary strings are alike.
typedef enum { VALUE_NOTHING, VALUE_NUMBER, VALUE_STRING, VALUE_LIST, VALUE_MAP } ValueKind;

typedef struct Value {
    ValueKind kind;
    uint32_t size; // a string's bytes, a list's items or a map's pairs
    union {
        double number;
        const char *string;  // with no NUL after it
        struct Value *items; // of a map: each key, then its value
    };
} Value;

enum { BLOCK_VALUES = 128 };

typedef struct {
    Value root;
    Value first_block[BLOCK_VALUES]; // so that a usual observation allocates none
} Tree;

tops_status value_unpack(Arena *arena, Bytes message, Tree *tree, tops_error *error);

// These take NULL, and values of any kind.
bool value_is(const Value *value, ValueKind kind);
bool value_equals(const Value *value, const char *text);
const Value *value_get(const Value *map, const char *key); // or NULL

// As value_get, and "images/wrist" also finds "wrist" inside "images".
const Value *value_find(const Value *map, const char *path);

// printf("%.*s", VALUE_SHOWN(value)) gives the start of a string.
#define VALUE_SHOWN(value)                                                                         \
    value_is(value, VALUE_STRING) ? (int)MIN((value)->size, 60) : 0,                               \
        value_is(value, VALUE_STRING) ? (value)->string : ""
