// Finding a known wording, whatever its case, spacing and punctuation.
#pragma once

#include "text/ranking.h"
#include "text/table.h"

// Unicode's compatibility forms can turn 3 bytes into 18 code points.
typedef struct {
    int32_t points[6 * MAX_INSTRUCTION_BYTES];
} FoldWorkspace;

enum { WORDING_UNKNOWN = -1, WORDING_AMBIGUOUS = INT32_MAX - 1 };

// Indexes the wordings, and closes up the array over the repeats that it drops.
tops_status known_index(Arena *arena, Wording *wordings, int *count, int task_count, Table *known,
                        tops_error *error);

// Gives the wording's index or one of the values above. Allocates nothing.
tops_status known_find(Table known, const char *text, FoldWorkspace *workspace, int32_t *wording,
                       tops_error *error);

Ranking rank_by_spelling(const Wording *wordings, int count, const char *text);
