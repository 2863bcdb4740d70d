// The tabletop's three suites and eight tasks.
#pragma once

#include "base/error.h"

enum { SUITES = 3, TASKS = 8, MOST_THINGS = 5, RECORDED_WORDINGS = 6, UNSEEN_WORDINGS = 4 };

typedef struct {
    double low, high;
} Range;

// A body that each layout puts somewhere new.
typedef struct {
    const char *body;
    double radius; // which no other's may overlap, so that there is room for the fingers
    Range x, y, yaw;
} Placement;

// Both lists end at the first entry with no name, or when they are full.
typedef struct {
    const char *scene;
    Placement placements[MOST_THINGS];
    const char *things[MOST_THINGS]; // the sites whose poses are observed
} Suite;

enum { OPENS = -1 };

typedef struct {
    int suite;
    int thing, container; // among the suite's things; or a drawer's handle, and OPENS
    const char *wordings[RECORDED_WORDINGS]; // the first is the task's own text
    const char *unseen[UNSEEN_WORDINGS];     // kept out of every recording
} Task;

extern const Suite suites[SUITES];
extern const Task tasks[TASKS];

tops_status task_named(const char *text, int *task, tops_error *error);

// The next task of the same suite, and after its last the first.
int task_neighbour(int task);
