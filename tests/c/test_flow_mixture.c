// EM, before calibration hides its scale.
#include "flow/mixture.h"

#include <cmocka.h>
#include <math.h>

enum { SIZE = 12 };

// Component m has a deviation of `length` along axis m and of `noise` along the others, and lies at
// `place` on the last axis.
static const struct {
    double weight, length, noise, place;
} planted[] = {{0.7, 1.0, 0.2, -1}, {0.3, 0.6, 0.1, 1}};

static Rows planted_rows(Arena *arena, int count, double separation, Rng rng) {
    const float **rows = NEW(arena, const float *, count);
    for (int n = 0; n < count; n++) {
        int m = rng_uniform(&rng) >= planted[0].weight;
        float *row = NEW(arena, float, SIZE);
        rng_normals(&rng, row, SIZE);
        for (int i = 0; i < SIZE; i++)
            row[i] *= i == m ? planted[m].length : planted[m].noise;
        row[SIZE - 1] += separation * planted[m].place;
        rows[n] = row;
    }
    return (Rows){SIZE, count, rows};
}

// Straight from the definition: project the row onto each axis in turn.
static double density(const Mixture *mixture, const Component *component, const float *row) {
    double rest[SIZE], value = component->weight;
    for (int i = 0; i < SIZE; i++)
        rest[i] = row[i] - component->mean[i];
    for (int j = 0; j < mixture->rank; j++) {
        double along = 0, variance = component->variances[j];
        for (int i = 0; i < SIZE; i++)
            along += rest[i] * component->axes[j * SIZE + i];
        for (int i = 0; i < SIZE; i++)
            rest[i] -= along * component->axes[j * SIZE + i];
        value *= exp(-along * along / (2 * variance)) / sqrt(2 * M_PI * variance);
    }
    for (int i = 0; i < SIZE; i++)
        value *= exp(-rest[i] * rest[i] / (2 * component->noise));
    return value / pow(2 * M_PI * component->noise, (SIZE - mixture->rank) / 2.0);
}

static double mean_log_likelihood(const Mixture *mixture) {
    double total = 0;
    for (int n = 0; n < mixture->rows.count; n++) {
        double sum = 0;
        for (int m = 0; m < mixture->count; m++)
            sum += density(mixture, &mixture->components[m], mixture->rows.at[n]);
        total += log(sum);
    }
    return total / mixture->rows.count;
}

static void the_likelihood_is_true_and_never_falls(void **state) {
    (void)state;
    int rises = 0;
    for (int seed = 0; seed < 40; seed++) {
        SCOPED_ARENA(arena);
        Rng rng = rng_new(seed);
        int row_count = 5 + rng_below(&rng, 300), count = 1 + rng_below(&rng, 4);
        int rank = rng_below(&rng, SIZE);
        Rows rows = planted_rows(&arena, row_count, 0.2, rng_child(rng, 0));
        Mixture mixture;
        assert_int_equal(mixture_start(&arena, rows, count, rank, rng, &mixture, NULL), TOPS_OK);
        double before = -INFINITY, after;
        for (int round = 0; round < 15; round++) {
            assert_int_equal(mixture_improve(&mixture, &after, NULL), TOPS_OK);
            assert_double_equal(after, mean_log_likelihood(&mixture), 1e-6);
            assert_true(after > before - 1e-6);
            rises += round > 0 && after > before + 1e-3;
            before = after;
        }
    }
    assert_true(rises > 40);
}

static void a_planted_mixture_is_recovered(void **state) {
    (void)state;
    for (int seed = 0; seed < 5; seed++) {
        SCOPED_ARENA(arena);
        Rows rows = planted_rows(&arena, 4000, 1, rng_new(seed));
        Mixture mixture;
        assert_int_equal(mixture_start(&arena, rows, 2, 1, rng_new(~seed), &mixture, NULL),
                         TOPS_OK);
        assert_int_equal(mixture_converge(&mixture, NULL), TOPS_OK);
        assert_int_equal(mixture.count, 2);
        for (int k = 0; k < 2; k++) {
            const Component *found = &mixture.components[k];
            int m = found->weight < 0.5;
            assert_double_equal(found->weight, planted[m].weight, 0.03);
            assert_double_equal(found->mean[SIZE - 1], planted[m].place, 0.02);
            assert_double_equal(sqrt(found->variances[0]), planted[m].length, 0.05);
            assert_double_equal(sqrt(found->noise), planted[m].noise, 0.005);
            assert_true(fabs(found->axes[m]) > 0.999);
        }
    }
}

// I - 1/n has the eigenvalue 1 all but once, which defeats LAPACK's bisection at some sizes.
static void equal_eigenvalues_are_all_found(void **state) {
    (void)state;
    for (int size = 3; size < 60; size++)
        for (int count = 1; count <= 2; count++) {
            SCOPED_ARENA(arena);
            double *matrix = NEW(&arena, double, (size * size)), values[2];
            double *vectors = NEW(&arena, double, (count * size));
            for (int i = 0; i < size * size; i++)
                matrix[i] = (i / size == i % size) - 1.0 / size;
            assert_int_equal(eigen_largest(size, matrix, count, values, vectors, NULL), TOPS_OK);
            for (int j = 0; j < count; j++) {
                double sum = 0, square = 0;
                for (int i = 0; i < size; i++) {
                    sum += vectors[j * size + i];
                    square += pow(vectors[j * size + i], 2);
                }
                assert_double_equal(values[j], 1, 1e-12);
                assert_double_equal(sum, 0, 1e-12);
                assert_double_equal(square, 1, 1e-12);
            }
        }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_likelihood_is_true_and_never_falls),
        cmocka_unit_test(a_planted_mixture_is_recovered),
        cmocka_unit_test(equal_eigenvalues_are_all_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
