// A saved flow comes back bit for bit, and a crafted one is refused.
#include "flow/flow.h"

#include <cmocka.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SIZE = 37, TASKS = 5, ROWS = 400 };

// Two components for task 0, one for task 1, and three pooled tasks, of which two have no rows.
static const Flow *fitted_flow(Arena *arena) {
    static float values[2][ROWS][SIZE];
    static const float *rows[2][ROWS];
    static int32_t tasks[ROWS];
    Rng rng = rng_new(1);
    for (int n = 0; n < ROWS; n++) {
        tasks[n] = n < 300 ? 0 : n < 395 ? 1 : 3;
        for (int kind = 0; kind < 2; kind++) {
            rng_normals(&rng, values[kind][n], SIZE);
            rows[kind][n] = values[kind][n];
        }
        for (int i = 0; i < SIZE; i++)
            values[0][n][i] /= 1 + i;
    }
    const Flow *flow;
    assert_int_equal(flow_fit(arena, SIZE, TASKS, (FlowSamples){ROWS, rows[0], tasks},
                              (FlowSamples){ROWS, rows[1], tasks}, 0, 2, &flow, NULL),
                     TOPS_OK);
    return flow;
}

static const Flow *through_a_file(Arena *arena, const Flow *flow) {
    const FileFormat format = {"tops-test", 1};
    char path[] = "/tmp/tops-flow-XXXXXX";
    close(mkstemp(path));
    SCOPED_ARENA(files); // gone before the copy is used
    TensorFile written = {.arena = &files, .config = arena_json(&files, json_object())}, opened;
    flow_save(flow, &written);
    assert_int_equal(tensors_save(&written, format, path, NULL), TOPS_OK);
    assert_int_equal(tensors_open(&files, format, path, &opened, NULL), TOPS_OK);
    unlink(path);
    const Flow *copy;
    assert_int_equal(flow_load(arena, &opened, SIZE, TASKS, &copy, NULL), TOPS_OK);
    return copy;
}

static tops_status wavy(void *context, const float *x, float t, float *v, tops_error *error) {
    (void)context, (void)error;
    for (int i = 0; i < SIZE; i++)
        v[i] = sinf(x[i] + t);
    return TOPS_OK;
}

typedef struct {
    float x0[SIZE], x1[SIZE], x_t[SIZE], u_t[SIZE], spectrum[SIZE];
    int components, rank, expansions, pooled;
} Behaviour;

static Behaviour behaviour(const Flow *flow, int32_t task) {
    FlowTask about = flow_task(flow, task);
    Behaviour seen = {.components = about.components,
                      .rank = about.rank,
                      .expansions = about.expansions,
                      .pooled = about.pooled};
    memcpy(seen.spectrum, about.spectrum, sizeof seen.spectrum);
    Rng rng = rng_new(task);
    flow_sample_source(flow, task, &rng, seen.x0);
    flow_sample_source(flow, task, &rng, seen.x1);
    float workspace[2 * SIZE];
    FlowBatch batch = {1, seen.x1, workspace, wavy, NULL};
    assert_int_equal(flow_integrate(flow, &task, TOPS_SOLVER_SCHEDULE, 2, batch, NULL), TOPS_OK);
    flow_path(flow, task, seen.x0, seen.x1, 0.3f, seen.x_t, seen.u_t);
    return seen;
}

static void a_loaded_flow_behaves_identically(void **state) {
    (void)state;
    SCOPED_ARENA(arena);
    const Flow *flows[2] = {fitted_flow(&arena)};
    assert_int_equal(flow_standard(&arena, SIZE, TASKS, &flows[1], NULL), TOPS_OK);
    for (int k = 0; k < LENGTH(flows); k++) {
        const Flow *copy = through_a_file(&arena, flows[k]);
        for (int task = 0; task < TASKS; task++) {
            Behaviour before = behaviour(flows[k], task), after = behaviour(copy, task);
            assert_memory_equal(&before, &after, sizeof before);
            assert_int_equal(before.expansions > 0, k == 0);
        }
    }
}

static Tensor *tensor_named(const TensorFile *file, const char *name) {
    Tensor *tensor = file->first;
    while (strcmp(tensor->name, name) != 0)
        tensor = tensor->next;
    return tensor;
}

static void pooled_tasks_share_one_entry(void **state) {
    (void)state;
    SCOPED_ARENA(arena);
    TensorFile file = {.arena = &arena};
    flow_save(fitted_flow(&arena), &file);
    assert_int_equal(tensor_named(&file, "flow.entries")->shape.sizes[0], 3);
    const int32_t expected[TASKS] = {0, 1, 2, 2, 2};
    assert_memory_equal(tensor_named(&file, "flow.tasks")->data, expected, sizeof expected);
}

// Loads the flow with one stored value replaced.
static tops_status load_altered(Arena *arena, const Flow *flow, const char *name, int64_t index,
                                double value, const Flow **loaded, tops_error *error) {
    TensorFile file = {.arena = arena};
    flow_save(flow, &file);
    Tensor *tensor = tensor_named(&file, name);
    int64_t count = shape_count(tensor->shape);
    void *copy =
        memcpy(NEW(arena, float, count), tensor->data, count * sizeof(float));
    if (tensor->type == TENSOR_I32)
        ((int32_t *)copy)[index % count] = value;
    else
        ((float *)copy)[index % count] = value;
    tensor->data = copy;
    return flow_load(arena, &file, SIZE, TASKS, loaded, error);
}

static void impossible_values_are_refused_by_name(void **state) {
    (void)state;
    static const struct {
        const char *name;
        int index;
        double value;
    } cases[] = {
        {"flow.tasks", 4, 3},         {"flow.tasks", 0, -1},          {"flow.entries", 0, 0},
        {"flow.entries", 0, 1 << 30}, {"flow.entries", 1, -1},        {"flow.entries", 1, 21},
        {"flow.entries", 2, -1},      {"flow.entries", 2, SIZE + 1},  {"flow.entries", 3, 2},
        {"flow.weights", 0, -0.5},    {"flow.weights", 2, 0.5},       {"flow.deviations", 1, 0},
        {"flow.means", 7, NAN},       {"flow.factors", 7, 1e38},      {"flow.spectra", 0, 0.5},
        {"flow.spectra", 1, 1e6},     {"flow.spectra", SIZE - 1, -1}, {"flow.directions", 5, 2},
        {"flow.rho", 0, 1},           {"flow.rho", 1, -INFINITY},
    };
    SCOPED_ARENA(arena);
    const Flow *flow = fitted_flow(&arena), *loaded;
    for (int k = 0; k < LENGTH(cases); k++) {
        tops_error error;
        assert_int_equal(load_altered(&arena, flow, cases[k].name, cases[k].index, cases[k].value,
                                      &loaded, &error),
                         TOPS_ERROR_DATA);
        assert_non_null(strstr(error.message, cases[k].name));
    }
}

static void a_flow_of_another_shape_is_refused(void **state) {
    (void)state;
    SCOPED_ARENA(arena);
    TensorFile file = {.arena = &arena};
    const Flow *loaded;
    assert_int_equal(flow_load(&arena, &file, SIZE, TASKS, &loaded, NULL), TOPS_ERROR_DATA);
    flow_save(fitted_flow(&arena), &file);
    assert_int_equal(flow_load(&arena, &file, SIZE + 1, TASKS, &loaded, NULL), TOPS_ERROR_DATA);
    assert_int_equal(flow_load(&arena, &file, SIZE, TASKS + 1, &loaded, NULL), TOPS_ERROR_DATA);
    assert_int_equal(flow_load(&arena, &file, SIZE, 2, &loaded, NULL), TOPS_ERROR_DATA);
    assert_int_equal(flow_load(&arena, &file, 0, TASKS, &loaded, NULL), TOPS_ERROR_ARGUMENT);
}

static void whatever_loads_is_safe_to_run(void **state) {
    (void)state;
    static const double values[] = {-1, 0, 0.5, 1, 2, 19, SIZE, 1e9};
    SCOPED_ARENA(arena);
    const Flow *flow = fitted_flow(&arena), *loaded;
    TensorFile file = {.arena = &arena};
    flow_save(flow, &file);
    Rng rng = rng_new(2);
    int accepted = 0;
    for (const Tensor *tensor = file.first; tensor; tensor = tensor->next)
        for (int trial = 0; trial < 100; trial++) {
            SCOPED_ARENA(scratch);
            int64_t index = rng_below(&rng, INT32_MAX);
            if (load_altered(&scratch, flow, tensor->name, index, values[trial % LENGTH(values)],
                             &loaded, NULL) != TOPS_OK)
                continue;
            accepted++;
            for (int task = 0; task < TASKS; task++) {
                Behaviour seen = behaviour(loaded, task);
                for (int i = 0; i < SIZE; i++)
                    assert_true(isfinite(seen.x_t[i] + seen.u_t[i]));
            }
        }
    assert_true(accepted > 100);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loaded_flow_behaves_identically),
        cmocka_unit_test(pooled_tasks_share_one_entry),
        cmocka_unit_test(impossible_values_are_refused_by_name),
        cmocka_unit_test(a_flow_of_another_shape_is_refused),
        cmocka_unit_test(whatever_loads_is_safe_to_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
