// Demonstrations, and robomimic-style HDF5 files of them.
#pragma once

#include "base/file.h"
#include "sim/camera.h"

typedef struct {
    const char *task, *wording;
    int frames;
    float hand[MOST_TICKS][POSE_SIZE], actions[MOST_TICKS][POSE_SIZE];
    float things[MOST_TICKS][MOST_THINGS][THING_SIZE];
    uint8_t *pictures[CAMERAS]; // (MOST_TICKS, CAMERA_BYTES) each, or NULL
} Take;

// A file that is built in memory, and lives as long as its arena.
typedef struct TakeFile TakeFile;

tops_status take_file_begin(Arena *arena, TakeFile **file, tops_error *error);
tops_status take_file_add(TakeFile *file, const Take *take, tops_error *error);
tops_status take_file_save(const TakeFile *file, const char *path, tops_error *error);
