// The chosen keys and episodes of one dataset, read into memory so that the dataset can be closed.
#pragma once

#include "data/spec.h"
#include "data/tasks.h"

typedef struct {
    const char *path;
    double fps;
    Signal state, action;
    int64_t frames, count;
    int64_t first;           // the dataset's own index of episodes[0]
    const Episode *episodes; // (count) frames are counted after the action shift
    json_t *warnings;
} Excerpt;

typedef struct {
    const DataOptions *options;
    Range episodes;
    const char *task; // replaces the dataset's text, unless NULL
    TaskTable *tasks;
} ExcerptRequest;

tops_status excerpt_load(Arena *arena, const char *path, ExcerptRequest request, Excerpt *excerpt,
                         tops_error *error);
