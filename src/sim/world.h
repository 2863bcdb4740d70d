// One suite's scene in MuJoCo: its layouts, its physics and its goals.
#pragma once

#include "base/arena.h"
#include "base/random.h"
#include "sim/arm.h"
#include "sim/tasks.h"

enum { FPS = 15, MOST_TICKS = 15 * FPS, NO_TASK = -1 };
enum { THING_X, THING_Y, THING_Z, THING_YAW, THING_SIZE };

#define FULL_OPENING 0.09

typedef struct {
    int suite;
    mjModel *model;
    mjData *data;
} World;

#define HAND_KEY "hand"
#define THINGS_KEY "objects"

typedef struct {
    float hand[POSE_SIZE];
    float things[MOST_THINGS][THING_SIZE]; // zeros after the suite's last
} State;

// Recording and evaluation never share a layout, whatever their seeds.
typedef enum { FOR_RECORDING, FOR_EVALUATION } Purpose;

static inline Rng episode_rng(uint64_t seed, Purpose purpose, int task, int64_t number) {
    return rng_child(rng_child(rng_child(rng_new(seed), purpose), task), number);
}

static inline double draw_in(Rng *rng, Range range) {
    return range.low + (range.high - range.low) * rng_uniform(rng);
}

tops_status world_open(Arena *arena, int suite, World *world, tops_error *error);
void world_reset(World *world, Rng *rng);
tops_status world_step(World *world, const float action[POSE_SIZE], tops_error *error); // one tick
State world_state(const World *world);
int world_task_done(const World *world); // the first of its suite's that is, or NO_TASK
