// Episodes in parallel. Each thread has a station, which opens worlds and canvases as it needs
// them.
#pragma once

#include "sim/camera.h"
#include "sim/sim.h"

typedef struct {
    Arena arena;   // lasts as long as the station
    Arena scratch; // is emptied after each item of work
    World worlds[SUITES];
    Canvas *canvases[SUITES][LOOKS];
    bool has_graphics;
} Station;

tops_status station_world(Station *station, int suite, World **world, tops_error *error);
tops_status station_draw(Station *station, const World *world, Look look, const char *camera,
                         uint8_t *pixels, tops_error *error);

// A fatal error in MuJoCo jumps out of this, so it keeps its memory in the station's arenas.
typedef tops_status Work(void *context, Station *station, int64_t item, tops_error *error);

// Does each of `count` items once, in any order, and stops at the first failure.
tops_status stations_run(int threads, int64_t count, Work *work, void *context, tops_error *error);

typedef struct {
    SimProgress *report;
    int64_t count, done; // episodes
} Progress;

void progress_add(Progress *progress, int64_t episodes); // from any station
