// Which numbers of a dataset become the state and the action, and which cameras are used.
// No frame is read.
#pragma once

#include "data/demos.h"
#include "data/spec.h"

// Where one part of a signal comes from.
typedef struct {
    const Field *field;
    int range_count;
    const Range *ranges; // of the flattened frame; closed, and at least one
} Source;

typedef struct {
    Signal signal;         // all but its values; lives as long as the arena
    const Source *sources; // (signal.part_count) these point into the dataset
} Selection;

typedef struct {
    const char *spec;
    int count;
    const Field *fields[MAX_CAMERAS];
} CameraChoice;

typedef struct {
    Selection state, action;
    CameraChoice cameras;
} KeyChoice;

// Follows the options `state`, `action` and `cameras`, or the fields' roles where they are NULL.
tops_status keys_choose(Arena *arena, const Dataset *dataset, const DataOptions *options,
                        KeyChoice *choice, tops_error *error);

// The action or the cameras alone, which may be known when the rest is not.
tops_status keys_choose_action(Arena *arena, const Dataset *dataset, const char *option,
                               Selection *action, tops_error *error);
tops_status keys_choose_cameras(Arena *arena, const Dataset *dataset, const char *option,
                                CameraChoice *choice, tops_error *error);

bool keys_include(const KeyChoice *choice, const Field *field);
