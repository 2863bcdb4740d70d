// The worked values of docs/method.md, on a plane whose y axis has a chosen ρ.
#include "flow/diagnostics.h"
#include "flow/entry.h"

#include <cmocka.h>
#include <math.h>

enum { X, Y, SIZE, TOY_SAMPLES = 30000 };
static const int32_t first_task[TOY_SAMPLES];

static const Flow *plane(Arena *arena, float rho) {
    static const float y_axis[SIZE] = {[Y] = 1};
    Flow *flow;
    assert_int_equal(flow_new(arena, SIZE, 1, 1, &flow, NULL), TOPS_OK);
    float *stored = NEW(arena, float, 1);
    *stored = rho;
    *flow->entries = (Entry){.source = source_gaussian(),
                             .schedule = {.expansions = 1, .directions = y_axis, .rho = stored}};
    return flow;
}

// 1 at the time in `context`, and 0 at other times.
static tops_status pulse(void *context, const float *x, float t, float *v, tops_error *error) {
    (void)x, (void)error;
    v[X] = v[Y] = t == *(float *)context;
    return TOPS_OK;
}

static void one_step_has_the_known_weights(void **state) {
    (void)state;
    SCOPED_ARENA(arena);
    const float weights[] = {0.715975f, 0.666667f};
    for (int half = 0; half < 2; half++) {
        float time = half / 2.0f, x[SIZE] = {0}, workspace[2 * SIZE];
        FlowBatch batch = {1, x, workspace, pulse, &time};
        assert_int_equal(
            flow_integrate(plane(&arena, 0.5f), first_task, TOPS_SOLVER_SCHEDULE, 1, batch, NULL),
            TOPS_OK);
        assert_float_equal(x[X], 0.5, 0);
        assert_float_equal(x[Y], weights[half], 1e-6);
    }
}

typedef struct {
    double weight, speed; // a(t) and g(t)
} Progress;

static Progress progress(const Flow *flow, double t) {
    float x0[SIZE] = {[Y] = 1}, x1[SIZE] = {0}, x_t[SIZE], u_t[SIZE];
    flow_path(flow, 0, x0, x1, t, x_t, u_t);
    return (Progress){x_t[Y], -u_t[Y]};
}

static double speed_ratio(const Flow *flow) {
    return progress(flow, 1).speed / progress(flow, 0).speed;
}

static void the_path_speeds_up_by_the_known_ratios(void **state) {
    (void)state;
    SCOPED_ARENA(arena);
    assert_float_equal(speed_ratio(plane(&arena, 0.5f)), 3.297, 5e-4);
    assert_float_equal(speed_ratio(plane(&arena, 0.4f)), 2.486, 5e-4);
}

static void an_expansion_of_three_lowers_the_risk_bound(void **state) {
    (void)state;
    SCOPED_ARENA(arena);
    const float s = 3;
    Schedule schedule = {.expansions = 1, .spectrum = &s};
    assert_int_equal(schedule_set_rho(&arena, &schedule, 1, NULL), TOPS_OK);
    assert_float_equal(schedule.rho[0], 0.4, 1e-7);

    // By Cauchy-Schwarz, the least risk is the squared integral of the root, along any schedule.
    enum { POINTS = 1000 };
    const Flow *flows[] = {plane(&arena, 0), plane(&arena, schedule.rho[0])};
    double risks[2] = {0}, roots[2] = {0};
    for (int k = 0; k < 2; k++)
        for (int point = 0; point < POINTS; point++) {
            Progress at = progress(flows[k], (point + 0.5) / POINTS);
            double root = s * at.speed / hypot(at.weight, s * (1 - at.weight));
            risks[k] += root * root / POINTS;
            roots[k] += root / POINTS;
        }
    assert_float_equal(1 - risks[1] / risks[0], 0.103, 5e-4);
    for (int k = 0; k < 2; k++)
        assert_float_equal(1 - roots[k] * roots[k] / risks[0], 0.121, 5e-4);

    // The diagnostics, which take no such sums, must agree with them.
    flows[1]->entries->schedule.spectrum = &s;
    Diagnosis diagnosis;
    assert_int_equal(flow_diagnose(&arena, flows[1], 0, (Evidence){0}, 0, 1, &diagnosis, NULL),
                     TOPS_OK);
    tops_risk risk = diagnosis.figures.expansion_risk;
    assert_float_equal(risk.linear, 0.3 * 0.3 * risks[0], 1e-4);
    assert_float_equal(1 - risk.scheduled / risk.linear, 0.103, 5e-4);
    assert_float_equal(1 - risk.optimal / risk.linear, 0.121, 5e-4);
}

// The toy: from N(0, 0.3² I) to an equal mixture at (0, ±2) with a deviation of 0.15.
static const double source_variance = 0.3 * 0.3, mode_variance = 0.15 * 0.15, mode_y = 2;

// E[u_t | x_t] along an axis whose modes are at ±mode.
static double exact_velocity(double x, double t, double rho, double mode) {
    double a = (1 - t) * exp(rho * t), b = 1 - a, g = exp(rho * t) * (1 - (1 - t) * rho);
    double variance = a * a * source_variance + b * b * mode_variance;
    double expected_mode = mode * tanh(x * b * mode / variance);
    double slope = (b * mode_variance - a * source_variance) / variance;
    return g * (expected_mode + slope * (x - b * expected_mode));
}

static tops_status toy_field(void *context, const float *x, float t, float *v, tops_error *error) {
    (void)error;
    for (int i = 0; i < TOY_SAMPLES * SIZE; i += SIZE) {
        v[i + X] = exact_velocity(x[i + X], t, 0, 0);
        v[i + Y] = exact_velocity(x[i + Y], t, *(float *)context, mode_y);
    }
    return TOPS_OK;
}

static void the_exact_field_gives_the_toy_table(void **state) {
    (void)state;
    static const struct {
        float rho;
        int steps;
        double capture, mid_band; // percent
    } table[] = {
        {0, 1, 80.6, 10.8},    {0, 2, 95.5, 0.8},     {-0.5f, 1, 2.5, 13.2},
        {-0.5f, 2, 82.9, 0.9}, {0.5f, 1, 78.0, 13.6}, {0.5f, 2, 97.1, 0.1},
    };
    SCOPED_ARENA(arena);
    float *x = NEW(&arena, float, (TOY_SAMPLES * SIZE));
    float *workspace = NEW(&arena, float, (2 * TOY_SAMPLES * SIZE));
    for (int row = 0; row < LENGTH(table); row++) {
        float rho = table[row].rho;
        const Flow *flow = plane(&arena, rho);
        Rng rng = rng_new(row);
        for (int n = 0; n < TOY_SAMPLES; n++)
            flow_sample_source(flow, 0, &rng, x + n * SIZE);
        FlowBatch batch = {TOY_SAMPLES, x, workspace, toy_field, &rho};
        assert_int_equal(
            flow_integrate(flow, first_task, TOPS_SOLVER_SCHEDULE, table[row].steps, batch, NULL),
            TOPS_OK);
        int captured = 0, in_mid_band = 0;
        for (int i = 0; i < TOY_SAMPLES * SIZE; i += SIZE) {
            captured += hypotf(x[i + X], fabsf(x[i + Y]) - mode_y) < 0.6;
            in_mid_band += fabsf(x[i + Y]) < 1;
        }
        assert_float_equal(100.0 * captured / TOY_SAMPLES, table[row].capture, 1);
        assert_float_equal(100.0 * in_mid_band / TOY_SAMPLES, table[row].mid_band, 1);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_step_has_the_known_weights),
        cmocka_unit_test(the_path_speeds_up_by_the_known_ratios),
        cmocka_unit_test(an_expansion_of_three_lowers_the_risk_bound),
        cmocka_unit_test(the_exact_field_gives_the_toy_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
