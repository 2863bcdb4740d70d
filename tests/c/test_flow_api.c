// What only a C caller can do, and awkward shapes under the sanitizers.
#include "flow/flow.h"

#include <cmocka.h>
#include <omp.h>

#define assert_ok(call) assert_int_equal(call, TOPS_OK)
#define assert_refused(call) assert_int_equal(call, TOPS_ERROR_ARGUMENT)

enum { SIZE = 2 };
static const float chunk[SIZE] = {0.5f, -1};
static const int32_t task = 0;
static const tops_samples one = {1, chunk, &task}, none = {0};

// 1 in as many places as `context` says.
static tops_status drift(void *context, const float *x, float t, float *v, tops_error *error) {
    (void)x, (void)t, (void)error;
    for (int i = 0; i < *(int *)context; i++)
        v[i] = 1;
    return TOPS_OK;
}

static tops_status stop_late(void *context, const float *x, float t, float *v, tops_error *error) {
    return t < 0.5f ? FAIL(error, TOPS_ERROR_INTERRUPTED, "enough")
                    : drift(context, x, t, v, error);
}

static void wrong_calls_are_refused(void **state) {
    (void)state;
    tops_flow *flow;
    assert_refused(tops_flow_fit(SIZE, 1, one, none, 0, 1, NULL, NULL));
    assert_refused(tops_flow_fit(-1, 1, one, none, 0, 1, &flow, NULL));
    assert_refused(tops_flow_fit(SIZE, 0, one, none, 0, 1, &flow, NULL));
    assert_refused(tops_flow_fit(SIZE, 1, none, one, 0, 1, &flow, NULL));
    assert_refused(tops_flow_fit(SIZE, 1, one, none, 0, -1, &flow, NULL));
    assert_refused(tops_flow_fit(SIZE, 1, (tops_samples){1, NULL, &task}, none, 0, 1, &flow, NULL));
    assert_refused(tops_flow_fit(SIZE, 1, one, (tops_samples){1, chunk, NULL}, 0, 1, &flow, NULL));
    assert_refused(tops_flow_fit(SIZE, 1, one, (tops_samples){.count = -1}, 0, 1, &flow, NULL));
    assert_null(flow);
    tops_flow_free(flow);

    assert_ok(tops_flow_fit(SIZE, 1, one, none, 0, 0, &flow, NULL));
    float x[SIZE], u[SIZE], t = 0;
    int size = SIZE;
    assert_refused(tops_flow_sample_source(NULL, 1, &task, 0, x, NULL));
    assert_refused(tops_flow_sample_source(flow, 1, &task, 0, NULL, NULL));
    assert_refused(tops_flow_sample_source(flow, 1, &(int32_t){-1}, 0, x, NULL));
    assert_refused(tops_flow_path(flow, 1, &task, chunk, chunk, NULL, x, u, NULL));
    assert_refused(tops_flow_path(flow, 1, &task, chunk, chunk, &t, x, NULL, NULL));
    assert_refused(tops_flow_integrate(flow, 1, &task, chunk, NULL, NULL, 0, 1, x, NULL));
    // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): that is the mistake
    assert_refused(tops_flow_integrate(flow, 1, &task, chunk, drift, &size, 3, 1, x, NULL));
    assert_refused(tops_reverse(SIZE, INT64_MAX, chunk, drift, &size, 1, x, NULL));
    assert_refused(tops_flow_describe(flow, 0, NULL, NULL));
    assert_refused(tops_flow_source_moments(flow, 0, NULL, NULL, NULL));
    assert_ok(tops_flow_integrate(flow, 0, NULL, NULL, drift, &(int){0}, 0, 1, NULL, NULL));
    tops_flow_free(flow);
}

static void a_solver_works_in_place_and_changes_nothing_when_it_fails(void **state) {
    (void)state;
    float x[SIZE] = {3, 4};
    tops_error error;
    assert_int_equal(tops_reverse(SIZE, 1, x, stop_late, &(int){SIZE}, 4, x, &error),
                     TOPS_ERROR_INTERRUPTED);
    assert_string_equal(error.message, "enough");
    assert_int_equal(tops_reverse(SIZE, 1, x, drift, &(int){SIZE - 1}, 4, x, NULL),
                     TOPS_ERROR_NUMERIC);
    assert_true(x[0] == 3 && x[1] == 4);
    assert_ok(tops_reverse(SIZE, 1, x, drift, &(int){SIZE}, 4, x, NULL));
    assert_true(x[0] == 2 && x[1] == 3);
}

static void a_fit_leaves_the_callers_openmp_setting(void **state) {
    (void)state;
    omp_set_num_threads(3);
    tops_flow *flow;
    assert_ok(tops_flow_fit(SIZE, 1, one, one, 0, 2, &flow, NULL));
    assert_int_equal(omp_get_max_threads(), 3);
    tops_flow_free(flow);
}

static void any_shape_fits_and_runs(void **state) {
    (void)state;
    static const int sizes[] = {1, 2, 3, 17, 21, 22}, counts[] = {1, 2, 31, 32, 128, 129, 300};
    for (int seed = 0; seed < LENGTH(sizes) * LENGTH(counts); seed++) {
        SCOPED_ARENA(arena);
        Rng rng = rng_new(seed);
        int size = sizes[seed % LENGTH(sizes)], count = counts[seed / LENGTH(sizes)];
        int task_count = 1 + rng_below(&rng, 3), length = count * size;
        float *x = NEW(&arena, float, length);
        int32_t *tasks = NEW(&arena, int32_t, count);
        rng_normals(&rng, x, length);
        for (int n = 0; n < count; n++)
            tasks[n] = rng_below(&rng, task_count);
        tops_samples samples = {count, x, tasks};
        tops_flow *flow;
        assert_ok(tops_flow_fit(size, task_count, samples, samples, seed, 1, &flow, NULL));
        assert_ok(tops_flow_sample_source(flow, count, tasks, seed, x, NULL));
        assert_ok(tops_flow_integrate(flow, count, tasks, x, drift, &length, seed % 3, 2, x, NULL));
        tops_flow_free(flow);
    }
}

static void solvers_have_names_and_costs(void **state) {
    (void)state;
    static const char *const names[] = {"schedule", "euler", "midpoint"};
    static const int evaluations[] = {10, 5, 10};
    tops_solver solver;
    for (int k = 0; k < LENGTH(names); k++) {
        assert_ok(solver_named(names[k], &solver, NULL));
        assert_string_equal(solver_name(solver), names[k]);
        assert_int_equal(solver_evaluations(solver, 5), evaluations[k]);
    }
    assert_refused(solver_named("heun", &solver, NULL));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wrong_calls_are_refused),
        cmocka_unit_test(a_solver_works_in_place_and_changes_nothing_when_it_fails),
        cmocka_unit_test(a_fit_leaves_the_callers_openmp_setting),
        cmocka_unit_test(any_shape_fits_and_runs),
        cmocka_unit_test(solvers_have_names_and_costs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
