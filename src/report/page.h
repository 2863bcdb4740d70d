// The page: the files of page/, which draw what they find in one JSON value.
#pragma once

#include "base/arena.h"

// `runs` are folders. A file at `path` is replaced only if it is a report. `threads` is 0 for every
// core. `shown` is the page's data, an object for each run, and belongs to the arena.
tops_status page_write(Arena *arena, const char *const *runs, int count, const char *path,
                       int threads, json_t **shown, tops_error *error);
