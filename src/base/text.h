// Comparing text that people type. Nothing here allocates.
#pragma once

#include "base/common.h"

bool text_is_utf8(const char *text);

// Edits (insert, delete, replace, swap) from one text to the other, over their first 255 bytes.
int text_distance(const char *a, const char *b);

// The candidate that `typed` is probably a slip for, or NULL.
const char *text_suggest(const char *typed, const char *const *candidates, int count);

// Writes the code points of `text` with case, spacing and punctuation folded away: words in lower
// case, with one space between them. Returns their number, or -1 if the text is not UTF-8 or
// `capacity` is too small.
int text_fold(const char *text, int32_t *points, int capacity);

// One way of asking for a task.
typedef struct {
    const char *text;
    int32_t task;
} Wording;
