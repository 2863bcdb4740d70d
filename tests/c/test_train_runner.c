// The public C API, on a policy that is trained here.
#include "allocations.h"
#include "small_policy.h"

#include <cmocka.h>
#include <pthread.h>
#include <string.h>

static void a_policy_describes_itself(void **state) {
    const tops_policy *policy = ((Fixture *)*state)->policy;
    assert_int_equal(tops_policy_input_count(policy), 2);
    assert_string_equal(tops_policy_input(policy, 1)->key, "front");
    assert_int_equal(tops_policy_input(policy, 1)->type, TOPS_UINT8);
    assert_int_equal(tops_policy_input(policy, 1)->shape[1], WIDTH);
    assert_int_equal(tops_policy_action_size(policy), ACTION);
    assert_int_equal(tops_policy_horizon(policy), HORIZON);
    assert_string_equal(tops_policy_action_name(policy, 1), "b");
    assert_int_equal(tops_policy_task_count(policy), 1);
    assert_string_equal(tops_policy_task(policy, 0), "wave");
    assert_true(tops_policy_fps(policy) == 20);
    assert_null(tops_policy_input(policy, 2));
    assert_null(tops_policy_action_name(policy, -1));
    assert_null(tops_policy_task(policy, 1));
}

static void a_failed_call_writes_nothing(void **state) {
    Fixture *f = *state;
    tops_runner *runner;
    tops_error error;
    float action[ACTION] = {7, 7};
    tops_input twice[] = {f->inputs[0], f->inputs[1], f->inputs[1]};
    assert_int_equal(tops_runner_create(f->policy, 1, 0, &runner, NULL), TOPS_OK);
    assert_int_equal(tops_runner_step(runner, f->inputs, 1, NULL, action, &error),
                     TOPS_ERROR_OBSERVATION);
    assert_non_null(strstr(error.message, "no 'state'"));
    assert_int_equal(tops_runner_step(runner, twice, 3, NULL, action, NULL),
                     TOPS_ERROR_OBSERVATION);
    assert_int_equal(tops_runner_step(runner, NULL, 2, NULL, action, NULL), TOPS_ERROR_OBSERVATION);
    twice[1].rank = 99;
    assert_int_equal(tops_runner_step(runner, twice, 2, NULL, action, NULL),
                     TOPS_ERROR_OBSERVATION);
    assert_int_equal(tops_runner_step(runner, f->inputs, 2, "bow", action, NULL),
                     TOPS_ERROR_INSTRUCTION);
    assert_int_equal(tops_runner_step(runner, f->inputs, 2, NULL, NULL, NULL), TOPS_ERROR_ARGUMENT);
    assert_true(action[0] == 7 && action[1] == 7);
    tops_runner_destroy(runner);
}

typedef struct {
    const Fixture *fixture;
    float actions[20][ACTION];
    bool failed;
} Rollout;

static void play(Rollout *rollout, tops_runner *runner) {
    for (int tick = 0; tick < LENGTH(rollout->actions); tick++)
        rollout->failed |= tops_runner_step(runner, rollout->fixture->inputs, 2, "Wave!",
                                            rollout->actions[tick], NULL) != TOPS_OK;
}

static void *roll_out(void *context) {
    Rollout *rollout = context;
    tops_runner *runner = NULL;
    rollout->failed = tops_runner_create(rollout->fixture->policy, 1, 5, &runner, NULL) != TOPS_OK;
    play(rollout, runner);
    tops_runner_destroy(runner);
    return NULL;
}

static void runners_share_a_policy_between_threads(void **state) {
    Rollout alone = {.fixture = *state}, together[4];
    pthread_t threads[LENGTH(together)];
    roll_out(&alone);
    for (int i = 0; i < LENGTH(together); i++) {
        together[i] = (Rollout){.fixture = *state};
        assert_int_equal(pthread_create(&threads[i], NULL, roll_out, &together[i]), 0);
    }
    for (int i = 0; i < LENGTH(together); i++) {
        pthread_join(threads[i], NULL);
        assert_false(alone.failed || together[i].failed);
        assert_memory_equal(together[i].actions, alone.actions, sizeof alone.actions);
    }
}

static void a_runner_allocates_nothing_once_it_is_made(void **state) {
    Fixture *f = *state;
    if (!start_counting_allocations()) {
        skip();
        return;
    }
    for (int threads = 1; threads <= 2; threads++) {
        tops_runner *runner;
        Rollout rollout = {.fixture = f};
        float chunk[HORIZON][ACTION];
        int before = allocations;
        assert_int_equal(tops_runner_create(f->policy, threads, 0, &runner, NULL), TOPS_OK);
        assert_true(allocations > before);
        before = allocations;
        play(&rollout, runner);
        tops_runner_reset(runner);
        tops_status status = tops_runner_predict(runner, f->inputs, 2, NULL, NULL, *chunk, NULL);
        int made = allocations - before;
        assert_true(status == TOPS_OK && !rollout.failed);
        assert_int_equal(made, 0);
        tops_runner_destroy(runner);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_policy_describes_itself),
        cmocka_unit_test(a_failed_call_writes_nothing),
        cmocka_unit_test(runners_share_a_policy_between_threads),
        cmocka_unit_test(a_runner_allocates_nothing_once_it_is_made),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
