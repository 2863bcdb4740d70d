// The chosen keys and episodes of one dataset, read into memory so that the dataset can be closed.
#pragma once

#include "data/spec.h"
#include "data/tasks.h"

// A chosen episode on its way to becoming a demo.
typedef struct {
    Demo demo; // its `start` counts the excerpt's rows, and it has no task or wording yet
    const char *name;
    const char *task, *wording; // before renaming
    uint64_t pixel_hash;
    int64_t place, peers; // it is this one of so many that its dataset stores under its task
    bool is_held_out;
} Take;

typedef struct {
    const char *path;
    const char *cache; // where the pixels lie; NULL if there are none, or not yet
    double fps;
    Signal state, action;
    const char *camera_spec;
    int camera_count;
    Camera cameras[MAX_CAMERAS];
    int64_t frames, count;
    Take *takes; // (count) frames are counted after the action shift
    json_t *warnings;
} Excerpt;

typedef struct {
    int count;
    Excerpt *items;
} Excerpts;

typedef enum { STATE, ACTION } SignalName;

static inline const Signal *signal_of(const Excerpt *excerpt, SignalName name) {
    return name == STATE ? &excerpt->state : &excerpt->action;
}

typedef struct {
    const DataOptions *options;
    Range episodes;
    const char *task; // replaces the dataset's text, unless NULL
    TaskTable *tasks;
    bool decode;    // make the cache; otherwise it is used only if it is ready
    Arena *lasting; // holds the cache, and so the pixels
} ExcerptRequest;

tops_status excerpt_load(Arena *arena, const char *path, ExcerptRequest request, Excerpt *excerpt,
                         tops_error *error);
