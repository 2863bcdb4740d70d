// The syntax of options that choose keys and ranges, as in "state[0:6,12:14],gripper" and "10:".
//
// A backslash makes the next character part of the key, so any key can be written. The word
// "none" alone chooses no key.
#pragma once

#include "base/arena.h"

enum { OPEN_END = -1 };

typedef struct {
    int64_t begin, end; // `end` is left out, and may be OPEN_END
} Range;

static inline bool range_holds(Range range, int64_t index) {
    return index >= range.begin && (range.end == OPEN_END || index < range.end);
}

typedef struct {
    const char *key;
    int range_count; // 0 for the whole field
    const Range *ranges;
} KeySpec;

typedef struct {
    int count;
    const KeySpec *keys;
} Spec;

bool spec_is_none(const char *text); // it parses to no keys

// Both fail with TOPS_ERROR_ARGUMENT.
tops_status spec_parse(Arena *arena, const char *text, Spec *spec, tops_error *error);
tops_status spec_parse_range(const char *text, Range *range, tops_error *error);

// The text that parses to `spec`, which has no open ends. NULL if memory is short.
const char *spec_write(Arena *arena, Spec spec);
