#include "sim/demonstrator.h"
#include "sim/station.h"

#include <cmocka.h>
#include <string.h>

static World open_world(Arena *arena, int suite, Rng *rng) {
    World world;
    assert_int_equal(world_open(arena, suite, &world, NULL), TOPS_OK);
    world_reset(&world, rng);
    return world;
}

// MuJoCo's own kinematics are the oracle for the closed form.
static void joints_put_the_hand_where_it_was_asked(void **state) {
    (void)state;
    SCOPED_ARENA(arena);
    Rng rng = rng_new(1);
    World world = open_world(&arena, 0, &rng);
    static const Range reach[POSE_SIZE] = {{0.3, 0.45},   {-0.25, 0.25}, {0.02, 0.2},
                                           {0.1, M_PI_2}, {-1, 1.6},     {0, FULL_OPENING}};
    for (int trial = 0; trial < 200; trial++) {
        Pose pose;
        for (int i = 0; i < POSE_SIZE; i++)
            pose.at[i] = draw_in(&rng, reach[i]);
        if (trial % 2)
            pose.at[POSE_TILT] = M_PI_2;
        arm_joints(world.model, pose, world.data->qpos);
        mj_kinematics(world.model, world.data);
        Pose found = arm_pose(world.model, world.data);
        for (int i = 0; i < POSE_SIZE; i++)
            assert_double_equal(found.at[i], pose.at[i], 1e-9);
        const double *axes =
            world.data->site_xmat + 9L * mj_name2id(world.model, mjOBJ_SITE, "grip");
        assert_double_equal(axes[6], -sin(pose.at[POSE_TILT]), 1e-9);
        if (trial % 2)
            assert_double_equal(atan2(axes[5], axes[2]), pose.at[POSE_TURN], 1e-9);
    }
}

static void new_layouts_are_at_rest_and_unsolved(void **state) {
    (void)state;
    SCOPED_ARENA(arena);
    Rng rng = rng_new(2);
    for (int suite = 0; suite < SUITES; suite++) {
        World world = open_world(&arena, suite, &rng);
        for (int trial = 0; trial < 100; trial++) {
            world_reset(&world, &rng);
            State before = world_state(&world);
            for (int tick = 0; tick < 3; tick++)
                assert_int_equal(world_step(&world, before.hand, NULL), TOPS_OK);
            State after = world_state(&world);
            for (int i = 0; i < MOST_THINGS; i++)
                for (int k = 0; k < THING_SIZE; k++)
                    assert_float_equal(after.things[i][k], before.things[i][k], 2e-3);
            assert_int_equal(world_task_done(&world), NO_TASK);
        }
    }
}

typedef enum { AS_PLANNED, NEVER_GRASPS, NEVER_LETS_GO } Hand;

static int perform(World *world, int task, Hand hand, Rng *rng) {
    world_reset(world, rng);
    State start = world_state(world);
    Script script = script_plan(&tasks[task], &start, rng);
    bool has_grasped = false;
    for (int tick = 1; tick <= script.seconds * FPS + 1; tick++) {
        float action[POSE_SIZE];
        Pose pose = script_pose(&script, (double)tick / FPS);
        mju_n2f(action, pose.at, POSE_SIZE);
        has_grasped |= action[POSE_OPENING] < 0.01 && action[POSE_Z] < 0.04;
        if (hand == NEVER_GRASPS || (hand == NEVER_LETS_GO && has_grasped))
            action[POSE_OPENING] = hand == NEVER_GRASPS ? FULL_OPENING : 0;
        assert_int_equal(world_step(world, action, NULL), TOPS_OK);
    }
    return world_task_done(world);
}

static void tasks_are_done_by_grasping_and_letting_go(void **state) {
    (void)state;
    SCOPED_ARENA(arena);
    Rng rng = rng_new(3);
    for (int task = 0; task < TASKS; task++) {
        World world = open_world(&arena, tasks[task].suite, &rng);
        int successes = 0;
        for (int trial = 0; trial < 10; trial++)
            successes += perform(&world, task, AS_PLANNED, &rng) == task;
        assert_true(successes >= 9);
        assert_int_equal(perform(&world, task, NEVER_GRASPS, &rng), NO_TASK);
        if (tasks[task].container != OPENS)
            assert_int_equal(perform(&world, task, NEVER_LETS_GO, &rng), NO_TASK);
    }
}

static void evaluation_shares_nothing_with_recording(void **state) {
    (void)state;
    for (int task = 0; task < TASKS; task++) {
        assert_int_not_equal(task_neighbour(task), task);
        assert_int_equal(tasks[task_neighbour(task)].suite, tasks[task].suite);
        assert_int_not_equal(episode_rng(0, FOR_RECORDING, task, 0).state,
                             episode_rng(0, FOR_EVALUATION, task, 0).state);
        for (int i = 0; i < UNSEEN_WORDINGS; i++)
            for (int j = 0; j < RECORDED_WORDINGS; j++)
                assert_string_not_equal(tasks[task].unseen[i], tasks[task].wordings[j]);
    }
}

static tops_status fail_in_mujoco(void *context, Station *station, int64_t item,
                                  tops_error *error) {
    (void)context;
    World *world;
    TRY(station_world(station, 0, &world, error));
    if (item == 3)
        mj_stateSize(world->model, -1);
    return TOPS_OK;
}

static void a_fatal_error_in_mujoco_is_a_status(void **state) {
    (void)state;
    tops_error error;
    assert_int_equal(stations_run(2, 8, fail_in_mujoco, NULL, &error), TOPS_ERROR_UNSUPPORTED);
    assert_non_null(strstr(error.message, "MuJoCo failed: "));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(joints_put_the_hand_where_it_was_asked),
        cmocka_unit_test(new_layouts_are_at_rest_and_unsolved),
        cmocka_unit_test(tasks_are_done_by_grasping_and_letting_go),
        cmocka_unit_test(evaluation_shares_nothing_with_recording),
        cmocka_unit_test(a_fatal_error_in_mujoco_is_a_status),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
