// Budgets, on a clock that the test moves.
#include "train/budget.h"

#include <cmocka.h>

static Recipe recipe_for(RecipeOptions options, int64_t frames) {
    Recipe recipe;
    assert_int_equal(recipe_choose(&options, &recipe, NULL), TOPS_OK);
    recipe_set_pace(&recipe, &options, false, frames);
    return recipe;
}

typedef struct {
    int64_t updates;
    double seconds, foretold;
    bool clock_mattered;
} Outcome;

static Outcome run_at(const Recipe *recipe, double rate) {
    Position at = {.stage = STAGE_WARM_UP};
    Outcome outcome = {.foretold = budget_seconds_left(recipe, &at, 0, rate)};
    for (int stage = 0; stage < (recipe->method.fits_flow ? 2 : 1); stage++) {
        at = (Position){stage ? STAGE_CONTINUATION : STAGE_WARM_UP, at.updates,
                        .stage_began = outcome.seconds};
        outcome.seconds += 1; // the first update is slow
        for (double progress = 0; progress < 1;) {
            at.updates++;
            at.stage_updates++;
            outcome.seconds += 1 / rate;
            progress = budget_progress(recipe, &at, outcome.seconds, 0);
            outcome.clock_mattered |= progress != budget_progress(recipe, &at, at.stage_began, 0);
        }
    }
    outcome.updates = at.updates;
    return outcome;
}

static void more_data_gets_more_updates(void **state) {
    (void)state;
    assert_int_equal(recipe_for((RecipeOptions){0}, 7500).steps, 20000);
    assert_int_equal(recipe_for((RecipeOptions){0}, 120000).steps, 80000);
    assert_int_equal(recipe_for((RecipeOptions){0}, 1).steps, 4000);
    assert_int_equal(recipe_for((RecipeOptions){.preset = "paper"}, 7500).steps, 150000);
}

static void only_a_slow_machine_meets_the_limit(void **state) {
    (void)state;
    static const char *const methods[] = {"tops", "fm"};
    for (int i = 0; i < LENGTH(methods); i++) {
        Recipe recipe = recipe_for((RecipeOptions){.method = methods[i]}, 30000);
        Outcome fast = run_at(&recipe, 100), slow = run_at(&recipe, 2);
        assert_int_equal(fast.updates, 40000);
        assert_false(fast.clock_mattered);
        assert_double_equal(fast.foretold, fast.seconds, 3);
        assert_double_equal(slow.seconds, 3600, 3);
        assert_double_equal(slow.foretold, slow.seconds, 3);
    }
}

static void a_users_steps_and_the_papers_have_no_limit(void **state) {
    (void)state;
    Recipe given = recipe_for((RecipeOptions){.steps = 40000}, 30000);
    Recipe paper = recipe_for((RecipeOptions){.preset = "paper"}, 30000);
    assert_int_equal(run_at(&given, 2).updates, 40000);
    assert_int_equal(run_at(&paper, 2).updates, 150000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(more_data_gets_more_updates),
        cmocka_unit_test(only_a_slow_machine_meets_the_limit),
        cmocka_unit_test(a_users_steps_and_the_papers_have_no_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
