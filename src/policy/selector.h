// From an instruction to its task. Known wordings match whatever their case, spacing and
// punctuation; anything else is refused.
#pragma once

#include "base/arena.h"

typedef struct {
    int count;
    const char *const *tasks;
    const uint64_t *keys; // hashes of the tasks' folded texts
} Selector;

// Unicode's compatibility forms can turn 3 bytes into 18 code points.
enum { SELECTOR_WORKSPACE = 6 * MAX_INSTRUCTION_BYTES };

// Borrows the texts.
tops_status selector_create(Arena *arena, const char *const *tasks, int count, Selector *selector,
                            tops_error *error);

// `instruction` may be NULL or empty if there is one task. Allocates nothing.
tops_status selector_choose(const Selector *selector, const char *instruction,
                            int32_t workspace[SELECTOR_WORKSPACE], int32_t *task,
                            tops_error *error);
