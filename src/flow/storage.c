// A Flow as tensors. Each float tensor holds one array of every entry, end to end, so the number of
// tensors is fixed and the entries' counts say where each begins. docs/method.md lists them.
#include "flow/constants.h"
#include "flow/entry.h"
#include "flow/vector.h"

#include <math.h>
#include <string.h>

#define MAX_STORED_MAGNITUDE 1e15 // no fit reaches it, and sums of such values stay finite
#define UNIT_TOLERANCE 1e-3       // for sums that should be 1

// A row of "flow.entries".
typedef struct {
    int32_t components, rank, expansions, pooled;
} Counts;

enum { COUNT_COLUMNS = sizeof(Counts) / sizeof(int32_t), PART_COUNT = 7 };

// One entry's share of a float tensor.
typedef struct {
    const char *name;
    const float **values;
    int rows, columns;
} Part;

static Part part_of(const Flow *flow, int entry, int index) {
    Source *source = &flow->entries[entry].source;
    Schedule *schedule = &flow->entries[entry].schedule;
    const Part parts[PART_COUNT] = {
        {"flow.weights", &source->weights, source->components, 1},
        {"flow.deviations", &source->deviations, source->components, 1},
        {"flow.means", &source->means, source->components, flow->size},
        {"flow.factors", &source->factors, source->components * source->rank, flow->size},
        {"flow.spectra", &schedule->spectrum, 1, flow->size},
        {"flow.directions", &schedule->directions, schedule->expansions, flow->size},
        {"flow.rho", &schedule->rho, schedule->expansions, 1},
    };
    return parts[index];
}

static Shape tensor_shape(const Flow *flow, int index) {
    int64_t rows = 0;
    for (int k = 0; k < flow->entry_count; k++)
        rows += part_of(flow, k, index).rows;
    return SHAPE(rows, part_of(flow, 0, index).columns);
}

static void save_floats(const Flow *flow, int index, TensorFile *file) {
    Shape shape = tensor_shape(flow, index);
    float *values = NEW(file->arena, float, shape_count(shape));
    tensors_add(file, part_of(flow, 0, index).name, TENSOR_F32, shape, values);
    for (int k = 0; values && k < flow->entry_count; k++) {
        Part part = part_of(flow, k, index);
        values = mempcpy(values, *part.values, sizeof *values * part.rows * part.columns);
    }
}

void flow_save(const Flow *flow, TensorFile *file) {
    Counts *counts = NEW(file->arena, Counts, flow->entry_count);
    for (int k = 0; counts && k < flow->entry_count; k++) {
        const Entry *entry = &flow->entries[k];
        counts[k] = (Counts){entry->source.components, entry->source.rank,
                             entry->schedule.expansions, entry->pooled};
    }
    tensors_add(file, "flow.entries", TENSOR_I32, SHAPE(flow->entry_count, COUNT_COLUMNS), counts);
    tensors_add(file, "flow.tasks", TENSOR_I32, SHAPE(flow->task_count), flow->entry_of_task);
    for (int index = 0; index < PART_COUNT; index++)
        save_floats(flow, index, file);
}

static bool within(double value, double low, double high) {
    return value >= low && value <= high;
}

static tops_status invalid(const char *name, tops_error *error) {
    return FAIL(error, TOPS_ERROR_DATA, "tensor '%s' holds an impossible value", name);
}

static tops_status load_entries(Arena *arena, const TensorFile *file, int size, int task_count,
                                Flow **flow, tops_error *error) {
    const void *data;
    Shape shape = SHAPE(-1, COUNT_COLUMNS);
    TRY(tensors_find(file, "flow.entries", TENSOR_I32, &shape, &data, error));
    if (!within(shape.sizes[0], 1, task_count))
        return FAIL(error, TOPS_ERROR_DATA, "tensor 'flow.entries' must have 1 to %d rows",
                    task_count);
    TRY(flow_new(arena, size, task_count, shape.sizes[0], flow, error));
    for (int k = 0; k < (*flow)->entry_count; k++) {
        Counts counts = ((const Counts *)data)[k];
        if (!within(counts.components, 1, SOURCE_COMPONENTS) ||
            !within(counts.rank, 0, MIN(SOURCE_RANK, size - 1)) ||
            !within(counts.expansions, 0, size) || !within(counts.pooled, 0, 1))
            return invalid("flow.entries", error);
        (*flow)->entries[k] = (Entry){{.components = counts.components, .rank = counts.rank},
                                      {.expansions = counts.expansions},
                                      counts.pooled};
    }
    return TOPS_OK;
}

static tops_status load_tasks(const TensorFile *file, Flow *flow, tops_error *error) {
    const void *data;
    TRY(tensors_find(file, "flow.tasks", TENSOR_I32, &SHAPE(flow->task_count), &data, error));
    memcpy(flow->entry_of_task, data, flow->task_count * sizeof *flow->entry_of_task);
    for (int task = 0; task < flow->task_count; task++)
        if (!within(flow->entry_of_task[task], 0, flow->entry_count - 1))
            return invalid("flow.tasks", error);
    return TOPS_OK;
}

static tops_status load_floats(Arena *arena, const TensorFile *file, Flow *flow, int index,
                               tops_error *error) {
    const char *name = part_of(flow, 0, index).name;
    Shape shape = tensor_shape(flow, index);
    int64_t count = shape_count(shape);
    const float *stored;
    TRY(tensors_floats(file, name, shape, &stored, error));
    float *values = NEW(arena, float, count);
    TRY(arena_check(arena, error));
    for (int64_t i = 0; i < count; i++) {
        if (fabsf(stored[i]) > MAX_STORED_MAGNITUDE)
            return invalid(name, error);
        values[i] = stored[i];
    }
    for (int k = 0; k < flow->entry_count; k++) {
        Part part = part_of(flow, k, index);
        *part.values = values;
        values += part.rows * part.columns;
    }
    return TOPS_OK;
}

static tops_status check_source(const Source *source, tops_error *error) {
    double total = 0;
    for (int m = 0; m < source->components; m++) {
        if (source->weights[m] < 0)
            return invalid("flow.weights", error);
        if (source->deviations[m] <= 0)
            return invalid("flow.deviations", error);
        total += source->weights[m];
    }
    return fabs(total - 1) < UNIT_TOLERANCE ? TOPS_OK : invalid("flow.weights", error);
}

static tops_status check_schedule(const Schedule *schedule, int size, tops_error *error) {
    const float *spectrum = schedule->spectrum;
    for (int j = 0; j < size; j++)
        if (!within(spectrum[j], 0, spectrum[MAX(j - 1, 0)]) ||
            (spectrum[j] > 1) != (j < schedule->expansions))
            return invalid("flow.spectra", error);
    for (int j = 0; j < schedule->expansions; j++) {
        const float *direction = schedule->directions + j * size;
        if (fabsf(dot(size, direction, direction) - 1) > UNIT_TOLERANCE)
            return invalid("flow.directions", error);
        if (fabsf(schedule->rho[j]) > MAX_RHO) // the solver divides by g(t) ≥ 1 - κ
            return invalid("flow.rho", error);
    }
    return TOPS_OK;
}

tops_status flow_load(Arena *arena, const TensorFile *file, int size, int task_count,
                      const Flow **flow, tops_error *error) {
    TRY(flow_check_limits(size, task_count, error));
    Flow *loaded;
    TRY(load_entries(arena, file, size, task_count, &loaded, error));
    TRY(load_tasks(file, loaded, error));
    for (int index = 0; index < PART_COUNT; index++)
        TRY(load_floats(arena, file, loaded, index, error));
    for (int k = 0; k < loaded->entry_count; k++) {
        TRY(check_source(&loaded->entries[k].source, error));
        TRY(check_schedule(&loaded->entries[k].schedule, size, error));
    }
    *flow = loaded;
    return TOPS_OK;
}
