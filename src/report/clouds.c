// Samples of D numbers, as points that can be drawn.
#include "report/sections.h"

#include "flow/linalg.h"
#include "flow/vector.h"
#include "report/values.h"

#include <string.h>

enum {
    FEWEST_ROWS = 8,
    MOST_POINTS = 400,
    POWER_ROUNDS = 30, // an axis that has not settled by then has a rival that would do as well
};

typedef struct {
    int count;
    const float *at[2 * MOST_POINTS];
} Chosen;

// Up to `most` of the rows that the task was fitted to, at equal distances.
static Chosen choose_rows(const Flow *flow, int task, FlowSamples samples, int most) {
    bool pooled = flow_task(flow, task).pooled;
    int64_t total = 0, seen = 0;
    for (int64_t n = 0; n < samples.count; n++)
        total += pooled || samples.tasks[n] == task;
    Chosen chosen = {0};
    for (int64_t n = 0; n < samples.count; n++)
        if ((pooled || samples.tasks[n] == task) && seen++ * most >= chosen.count * total)
            chosen.at[chosen.count++] = samples.rows[n];
    return chosen;
}

static Chosen draw_source(Arena *arena, const Flow *flow, int size, int task, int count) {
    float *values = NEW(arena, float, (count * size));
    Rng rng = rng_new(task);
    Chosen drawn = {0};
    for (; values && drawn.count < count; values += size) {
        flow_sample_source(flow, task, &rng, values);
        drawn.at[drawn.count++] = values;
    }
    return drawn;
}

// For each axis, the rows' places along it. A picture needs only three decimals.
static json_t *project(int size, const float *const *rows, int count, const float *axes,
                       int axis_count) {
    json_t *coordinates = json_array();
    for (int k = 0; k < axis_count; k++) {
        json_t *places = json_array();
        for (int n = 0; n < count; n++)
            json_add(&places, json_figure(round(1e3 * dot(size, rows[n], axes + k * size)) / 1e3));
        json_add(&coordinates, places);
    }
    return coordinates;
}

// The two axes along which the rows lie farthest from the origin, by power iteration. `axes` is
// (2, size). One that the rows have no room for, as when D is 1, is left at 0.
static void find_plane(int size, const float *const *rows, int count, float *axes, float *next) {
    Rng rng = rng_new(0);
    for (int k = 0; k < MIN(2, size); k++) {
        float *axis = axes + k * size;
        rng_normals(&rng, axis, size);
        for (int round = 0; round < POWER_ROUNDS; round++) {
            memset(next, 0, size * sizeof *next);
            for (int n = 0; n < count; n++)
                add_scaled(size, next, dot(size, rows[n], axis), rows[n]);
            if (k == 1)
                add_scaled(size, next, -dot(size, next, axes), axes);
            float length = sqrtf(dot(size, next, next));
            for (int i = 0; i < size; i++)
                axis[i] = length > 0 ? next[i] / length : 0;
        }
    }
}

// The root of the mean variance of their numbers, which calibration makes σ0 for a source.
static double deviation(int size, const Chosen *rows, double *mean) {
    rows_mean((Rows){size, rows->count, rows->at}, NULL, mean);
    double sum = 0;
    for (int n = 0; n < rows->count; n++)
        sum += squared_distance(size, rows->at[n], mean);
    return sqrt(sum / rows->count / size);
}

// Any rows look wide in the plane that they chose. So half choose it, and the others are drawn.
json_t *describe_clouds(const Flow *flow, int size, int task, FlowSamples bank) {
    Chosen images = choose_rows(flow, task, bank, 2 * MOST_POINTS);
    if (images.count < FEWEST_ROWS)
        return json_null();
    SCOPED_ARENA(scratch);
    int count = images.count / 2;
    float *axes = NEW(&scratch, float, 2 * size),
          *next = NEW(&scratch, float, size);
    double *mean = NEW(&scratch, double, size);
    Chosen samples = draw_source(&scratch, flow, size, task, count);
    if (scratch.failed)
        return NULL;
    find_plane(size, images.at + count, count, axes, next); // a bank is in random order
    return json_fields({"images", project(size, images.at, count, axes, 2)},
                       {"source", project(size, samples.at, count, axes, 2)},
                       {"deviation", json_figure(deviation(size, &images, mean))});
}

// Along the direction that expands the most.
json_t *describe_stretch(const Flow *flow, int size, int task, FlowSamples chunks) {
    FlowTask fit = flow_task(flow, task);
    Chosen ends = choose_rows(flow, task, chunks, MOST_POINTS);
    if (ends.count < FEWEST_ROWS || fit.expansions == 0)
        return json_null();
    SCOPED_ARENA(scratch);
    Chosen starts = draw_source(&scratch, flow, size, task, ends.count);
    if (scratch.failed)
        return NULL;
    return json_fields({"source", project(size, starts.at, starts.count, fit.directions, 1)},
                       {"chunks", project(size, ends.at, ends.count, fit.directions, 1)});
}
