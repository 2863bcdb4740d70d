// Planning in the background, on a back end whose plans there are as slow as can be: each is held
// until the caller is asleep, waiting for it. So whatever the caller does meets a plan under way.
#include "allocations.h"
#include "policy/policy.h"
#include "small_policy.h"

#include <cmocka.h>
#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXECUTED = 4, DELAY = 3, ARRIVAL = EXECUTED + DELAY, TICKS = 20 };

static const Backend *real_backend;
static atomic_bool holds_plans, fails_plans;
static atomic_int background_plans;
static _Thread_local bool is_main_thread;

static bool main_thread_sleeps(void) {
    char text[256] = {0};
    int file = open("/proc/self/stat", O_RDONLY);
    bool sleeps = read(file, text, sizeof text - 1) > 0 && strstr(text, ") S ");
    close(file);
    return sleeps;
}

typedef struct {
    Program base;
    const Program *real;
} HeldProgram;

static tops_status run_held(const Program *program, tops_error *error) {
    if (!is_main_thread) {
        while (holds_plans && !main_thread_sleeps())
            usleep(200);
        background_plans++;
        if (fails_plans)
            return FAIL(error, TOPS_ERROR_IO, "the device is gone");
    }
    return program_run(((const HeldProgram *)program)->real, error);
}

static tops_status compile_held(const Backend *backend, Arena *arena, const Op *ops, int count,
                                int threads, const Program **program, tops_error *error) {
    (void)backend;
    HeldProgram *held = NEW(arena, HeldProgram, 1);
    TRY(arena_check(arena, error));
    held->base.start = run_held;
    *program = &held->base;
    return real_backend->compile(real_backend, arena, ops, count, threads, &held->real, error);
}

static int set_up_held(void **state) {
    static Backend held;
    TRY(set_up(state));
    tops_policy *policy = ((Fixture *)*state)->policy;
    real_backend = policy->backend;
    held = *real_backend;
    held.compile = compile_held;
    policy->backend = &held;
    return 0;
}

typedef struct {
    Fixture *fixture;
    tops_runner *runner;
    int tick;
    float actions[TICKS][ACTION];
} Loop;

static Loop open_loop(Fixture *fixture, int threads, bool holds) {
    Loop loop = {.fixture = fixture};
    holds_plans = fails_plans = false;
    assert_int_equal(tops_runner_create(fixture->policy, threads, 3, &loop.runner, NULL), TOPS_OK);
    tops_execution execution = {.executed = EXECUTED, .delay = DELAY};
    assert_int_equal(tops_runner_set_execution(loop.runner, execution, NULL), TOPS_OK);
    holds_plans = holds;
    background_plans = 0;
    return loop;
}

// The observation changes each tick, in the same memory.
static tops_status play_until(Loop *loop, int end, tops_error *error) {
    Fixture *f = loop->fixture;
    for (; loop->tick < end; loop->tick++) {
        f->state[0] = 0.02f * (float)loop->tick;
        memset(f->picture, 10 * loop->tick, sizeof f->picture);
        TRY(tops_runner_step(loop->runner, f->inputs, 2, NULL, loop->actions[loop->tick], error));
    }
    return TOPS_OK;
}

static void finish(Loop *loop) {
    assert_int_equal(play_until(loop, TICKS, NULL), TOPS_OK);
    tops_runner_destroy(loop->runner);
}

// Until the first plan in the background has begun.
static Loop interrupted_loop(Fixture *fixture) {
    Loop loop = open_loop(fixture, 1, true);
    assert_int_equal(play_until(&loop, EXECUTED + 1, NULL), TOPS_OK);
    return loop;
}

static void assert_ends_as_if_undisturbed(Loop *loop) {
    finish(loop);
    Loop plain = open_loop(loop->fixture, 1, false);
    finish(&plain);
    assert_memory_equal(loop->actions, plain.actions, sizeof plain.actions);
}

static tops_status predict(const Loop *loop) {
    float chunk[HORIZON][ACTION];
    return tops_runner_predict(loop->runner, loop->fixture->inputs, 2, NULL, NULL, *chunk, NULL);
}

static void the_arm_moves_on_until_a_plan_is_due_and_then_waits_for_it(void **state) {
    Loop loop = open_loop(*state, 1, true);
    assert_int_equal(play_until(&loop, ARRIVAL, NULL), TOPS_OK);
    assert_int_equal(background_plans, 0);
    assert_int_equal(play_until(&loop, ARRIVAL + 1, NULL), TOPS_OK);
    assert_int_equal(background_plans, 1);
    assert_int_equal(tops_runner_late_plans(loop.runner), 1);
    assert_ends_as_if_undisturbed(&loop);
}

static void predict_leaves_a_plan_alone(void **state) {
    Loop loop = interrupted_loop(*state);
    assert_int_equal(predict(&loop), TOPS_OK);
    assert_int_equal(play_until(&loop, ARRIVAL + 1, NULL), TOPS_OK);
    assert_int_equal(tops_runner_late_plans(loop.runner), 0); // predict let it finish
    assert_ends_as_if_undisturbed(&loop);
}

static void setting_the_solver_leaves_a_plan_alone(void **state) {
    Loop loop = interrupted_loop(*state);
    const tops_policy *policy = loop.fixture->policy;
    assert_int_equal(
        tops_runner_set_solver(loop.runner, policy->solver, policy->solver_steps, NULL), TOPS_OK);
    assert_ends_as_if_undisturbed(&loop);
}

static void reset_forgets_a_plan(void **state) {
    Loop loop = interrupted_loop(*state);
    tops_runner_reset(loop.runner);
    loop.tick = 0;
    assert_ends_as_if_undisturbed(&loop);
}

static void destroy_lets_a_plan_finish(void **state) {
    tops_runner_destroy(interrupted_loop(*state).runner);
    assert_int_equal(background_plans, 1);
}

static void a_failed_plan_fails_the_call_at_which_it_is_due_and_no_other(void **state) {
    Loop loop = open_loop(*state, 1, true);
    tops_error error;
    fails_plans = true;
    loop.actions[ARRIVAL][0] = 7;
    assert_int_equal(play_until(&loop, TICKS, &error), TOPS_ERROR_IO);
    assert_int_equal(loop.tick, ARRIVAL);
    assert_string_equal(error.message, "planning in the background failed: the device is gone");
    assert_true(loop.actions[ARRIVAL][0] == 7);
    fails_plans = false;
    finish(&loop);
}

static void a_forked_child_goes_on_with_the_episode(void **state) {
    Loop plain = open_loop(*state, 1, false);
    finish(&plain);
    for (int end = EXECUTED; end <= TICKS; end += TICKS - EXECUTED) { // no more ticks, or all
        Loop loop = interrupted_loop(*state);
        pid_t child = fork();
        if (child == 0) {
            alarm(120);
            background_plans = 0;
            bool plays = play_until(&loop, end, NULL) == TOPS_OK;
            tops_runner_destroy(loop.runner);
            _exit(!plays || (background_plans > 0) != (end == TICKS) ||
                  memcmp((char *)loop.actions, (char *)plain.actions,
                         end * sizeof *plain.actions) != 0);
        }
        int status;
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_int_equal(status, 0);
        assert_ends_as_if_undisturbed(&loop);
    }
}

static void neither_thread_allocates(void **state) {
    if (!start_counting_allocations()) {
        skip();
        return;
    }
    for (int threads = 1; threads <= 2; threads++) {
        Loop loop = open_loop(*state, threads, false);
        int before = allocations;
        bool works = play_until(&loop, TICKS, NULL) == TOPS_OK && predict(&loop) == TOPS_OK;
        int made = allocations - before;
        assert_true(works && background_plans > 0);
        assert_int_equal(made, 0);
        tops_runner_destroy(loop.runner);
    }
}

int main(void) {
    is_main_thread = true;
    alarm(600); // a deadlock is a failure
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_arm_moves_on_until_a_plan_is_due_and_then_waits_for_it),
        cmocka_unit_test(predict_leaves_a_plan_alone),
        cmocka_unit_test(setting_the_solver_leaves_a_plan_alone),
        cmocka_unit_test(reset_forgets_a_plan),
        cmocka_unit_test(destroy_lets_a_plan_finish),
        cmocka_unit_test(a_failed_plan_fails_the_call_at_which_it_is_due_and_no_other),
        cmocka_unit_test(a_forked_child_goes_on_with_the_episode),
        cmocka_unit_test(neither_thread_allocates),
    };
    return cmocka_run_group_tests(tests, set_up_held, tear_down);
}
