// A scripted person. Its motion is a sum of overlapping minimum-jerk strokes (Flash and Hogan,
// 1985): it aims roughly and then corrects, by its own route, at its own pace, and it hesitates.
#pragma once

#include "sim/world.h"

enum { MOST_STROKES = 12 };

typedef struct {
    double start, seconds;
    Pose change;
    double bow[3]; // how far from the straight line it is halfway
} Stroke;

typedef struct {
    Pose start;
    Stroke strokes[MOST_STROKES];
    int count;
    double seconds;
} Script;

Script script_plan(const Task *task, const State *state, Rng *rng);
Pose script_pose(const Script *script, double seconds);
