// The last pass. A program of our own kernels alone, as a policy call is, is bound by latency: it
// becomes one line of launches, each with every step that is ready. One that calls libraries keeps
// its branches, so that the GPU can fill the gaps of one with another.
#include "ops/cuda/plan.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    Step *step;
    int latest;  // the greatest depth at which it would hold nothing up
    int level;   // launches are in this order,
    int company; // and steps that agree in both share one
} Place;

static int compare_places(const void *first, const void *second) {
    const Place *a = first, *b = second;
    return a->level != b->level       ? a->level - b->level
           : a->company != b->company ? a->company - b->company
                                      : a->step->index - b->step->index;
}

// Leaves the places in order of depth. `place_of` is by the steps' indices.
static void find_slack(Place *places, int count, Place **place_of) {
    qsort(places, count, sizeof(Place), compare_places);
    for (Place *place = places; place < places + count; place++) {
        place->latest = places[count - 1].level;
        place_of[place->step->index] = place;
    }
    for (int i = count - 1; i >= 0; i--)
        for (const Need *need = places[i].step->needs; need; need = need->next) {
            Place *needed = place_of[need->step->index];
            needed->latest = MIN(needed->latest, places[i].latest - 1);
        }
}

// A step that can wait does so until a level has room for it, where it costs nothing.
static void fill_levels(Place *places, int count, Place *const *place_of, int *blocks) {
    enum { ROOM = 264 }; // blocks that a large GPU runs at once
    for (const Place *place = places; place < places + count; place++)
        if (place->level == place->latest)
            blocks[place->level] += place->step->task.blocks;
    for (Place *place = places; place < places + count; place++) {
        if (place->level == place->latest)
            continue;
        for (const Need *need = place->step->needs; need; need = need->next)
            place->level = MAX(place->level, place_of[need->step->index]->level + 1);
        while (place->level < place->latest && blocks[place->level] &&
               blocks[place->level] + place->step->task.blocks > ROOM)
            place->level++;
        blocks[place->level] += place->step->task.blocks;
    }
}

// Steps of one kernel that are needed by just the same others may as well be launched together.
static void find_company(Place *places, int count, bool *needed_by) {
    for (const Place *place = places; place < places + count; place++)
        for (const Need *need = place->step->needs; need; need = need->next)
            needed_by[(int64_t)need->step->index * count + place->step->index] = true;
    for (int i = count - 1; i >= 0; i--) {
        const Step *step = places[i].step;
        const bool *own = needed_by + (int64_t)step->index * count;
        places[i].company = step->index;
        if (step->kernel == KERNEL_LIBRARY || !memchr(own, true, count))
            continue;
        for (const Place *later = places + i + 1; later < places + count; later++)
            if (later->step->kernel == step->kernel &&
                memcmp(own, needed_by + (int64_t)later->step->index * count, count) == 0) {
                places[i].level = later->level;
                places[i].company = later->company;
                break;
            }
    }
}

static void gather_nodes(Plan *plan, Place *places, const Task *on_device, Task *tasks,
                         int *node_of) {
    enum { LITTLE_SLACK = 4 };
    GraphNode *node = NULL;
    for (int i = 0, joined = 0; i < plan->step_count; i++) {
        const Place *place = &places[i];
        tasks[i] = place->step->task;
        if (!node || joined == MAX_LAUNCH_TASKS || place[-1].level != place->level ||
            place[-1].company != place->company) {
            node = &plan->nodes[plan->node_count++];
            *node = (GraphNode){tasks[i].kernel, .launch.tasks = on_device + i, .call = &tasks[i]};
            joined = 0;
        }
        node->blocks += tasks[i].blocks;
        node->launch.ends[joined++] = node->blocks;
        node->is_urgent |= place->latest - place->level <= LITTLE_SLACK;
        node_of[place->step->index] = plan->node_count - 1;
    }
}

static tops_status link_in_line(Plan *plan, tops_error *error) {
    int *before = NEW(plan->scratch, int, plan->node_count);
    TRY(arena_check(plan->scratch, error));
    for (int i = 0; i < plan->node_count; i++) {
        before[i] = i - 1;
        plan->nodes[i].kernel = KERNEL_ANY; // one function stays in the instruction cache
        plan->nodes[i].is_urgent = true;
        plan->nodes[i].after = &before[i];
        plan->nodes[i].after_count = i > 0;
    }
    return TOPS_OK;
}

// With no edge that others imply.
static tops_status link_by_needs(Plan *plan, const int *node_of, tops_error *error) {
    int64_t count = plan->node_count;
    bool *follows = NEW(plan->scratch, bool, count * count),
         *needs = NEW(plan->scratch, bool, count * count);
    int *edges = NEW(plan->scratch, int, count);
    TRY(arena_check(plan->scratch, error));
    for (const Step *step = plan->steps; step; step = step->next)
        for (const Need *need = step->needs; need; need = need->next)
            needs[node_of[step->index] * count + node_of[need->step->index]] = true;
    for (int i = 0; i < count; i++) {
        GraphNode *node = &plan->nodes[i];
        for (int earlier = i - 1; earlier >= 0; earlier--) {
            if (!needs[i * count + earlier] || follows[i * count + earlier])
                continue;
            edges[node->after_count++] = earlier;
            for (int k = 0; k < earlier; k++)
                follows[i * count + k] |= follows[earlier * count + k];
            follows[i * count + earlier] = true;
        }
        node->after = arena_copy(plan->scratch, edges, node->after_count, sizeof(int));
    }
    return arena_check(plan->scratch, error);
}

tops_status plan_schedule(Plan *plan, tops_error *error) {
    int count = plan->step_count;
    Arena *scratch = plan->scratch;
    Place *places = NEW(scratch, Place, count),
          **place_of = NEW(scratch, Place *, count);
    int *blocks = NEW(scratch, int, count),
        *node_of = NEW(scratch, int, count);
    Task *tasks = NEW(scratch, Task, count),
         *on_device = gpu_alloc(plan->arena, count * sizeof(Task), false);
    plan->nodes = NEW(scratch, GraphNode, count);
    TRY(arena_check(scratch, error));
    TRY(arena_check(plan->arena, error));

    bool calls_libraries = false;
    for (Step *step = plan->steps; step; step = step->next) {
        places[step->index] = (Place){step, .level = step->depth};
        calls_libraries |= step->kernel == KERNEL_LIBRARY;
    }
    find_slack(places, count, place_of);
    if (calls_libraries) {
        bool *needed_by = NEW(scratch, bool, (int64_t)count * count);
        TRY(arena_check(scratch, error));
        find_company(places, count, needed_by);
    } else {
        fill_levels(places, count, place_of, blocks);
    }
    qsort(places, count, sizeof(Place), compare_places);
    gather_nodes(plan, places, on_device, tasks, node_of);
    if (!gpu_copy(on_device, tasks, count * sizeof(Task)))
        return FAIL(error, TOPS_ERROR_UNSUPPORTED, "the GPU has stopped answering");
    return calls_libraries ? link_by_needs(plan, node_of, error) : link_in_line(plan, error);
}
