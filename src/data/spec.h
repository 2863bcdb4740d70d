// The syntax of options that choose keys and ranges, as in "state[0:6,12:14],gripper" and "10:".
//
// A backslash makes the next character part of the key, so any key can be written.
#pragma once

#include "base/arena.h"

enum { OPEN_END = -1 };

typedef struct {
    int64_t begin, end; // `end` is left out, and may be OPEN_END
} Range;

typedef struct {
    const char *key;
    int range_count; // 0 for the whole field
    const Range *ranges;
} KeySpec;

typedef struct {
    int count;
    const KeySpec *keys;
} Spec;

// Both fail with TOPS_ERROR_ARGUMENT.
tops_status spec_parse(Arena *arena, const char *text, Spec *spec, tops_error *error);
tops_status spec_parse_range(const char *text, Range *range, tops_error *error);

// The text that parses to `spec`, which has no open ends. NULL if memory is short.
const char *spec_write(Arena *arena, Spec spec);
