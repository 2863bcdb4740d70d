// A control loop at the policy's own rate, which plans the next chunk while the arm moves.
//
//     control_loop POLICY INSTRUCTION TICKS JOINT...
//
// The arm is a stand-in that starts at JOINT... and goes wherever it is sent, so the policy must
// take the joints as its only input and give a target for each. Each tick's targets are printed.
// For a real arm, replace read_arm and move_arm, and add a tops_input for each camera.
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <tops/tops.h>

enum { MAX_JOINTS = 32, DELAY_TICKS = 2, NANOSECONDS = 1000000000 };

typedef struct {
    int size;
    float joints[MAX_JOINTS];
} Arm;

static void read_arm(const Arm *arm, float *joints) {
    memcpy(joints, arm->joints, arm->size * sizeof(float));
}

static void move_arm(Arm *arm, const float *targets) {
    memcpy(arm->joints, targets, arm->size * sizeof(float));
    for (int j = 0; j < arm->size; j++)
        printf("%.9g%c", targets[j], j + 1 < arm->size ? ' ' : '\n');
}

// Counted from the start of the tick, so that a slow one is never made up for by hurrying the arm.
static void sleep_out_tick(struct timespec start, double fps) {
    long long nanoseconds = start.tv_nsec + (long long)(NANOSECONDS / fps);
    struct timespec end = {start.tv_sec + nanoseconds / NANOSECONDS, nanoseconds % NANOSECONDS};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL) == EINTR)
        continue;
}

static const char *find_misfit(const tops_policy *policy, const Arm *arm) {
    if (tops_policy_input_count(policy) != 1 || tops_policy_action_size(policy) != arm->size)
        return "the policy must take the joints alone, and give one target for each";
    return tops_policy_fps(policy) > 0 ? NULL : "the policy has no rate: train it with --fps";
}

// Returns what went wrong, or NULL.
static const char *control(const tops_policy *policy, tops_runner *runner, const char *instruction,
                           long ticks, Arm *arm, tops_error *error) {
    const char *misfit = find_misfit(policy, arm);
    if (misfit)
        return misfit;
    int task;
    float confidence; // selecting now keeps the text model out of the first tick
    if (tops_runner_set_execution(runner, (tops_execution){.delay = DELAY_TICKS}, error) ||
        tops_runner_select(runner, instruction, &task, &confidence, error))
        return error->message;

    float joints[MAX_JOINTS], targets[MAX_JOINTS];
    tops_input input = {tops_policy_input(policy, 0)->key, joints, TOPS_FLOAT32, 1, {arm->size}};
    for (long tick = 0; tick < ticks; tick++) {
        struct timespec start;
        clock_gettime(CLOCK_MONOTONIC, &start);
        read_arm(arm, joints);
        if (tops_runner_step(runner, &input, 1, instruction, targets, error))
            return error->message; // a real arm must be stopped here
        move_arm(arm, targets);
        sleep_out_tick(start, tops_policy_fps(policy));
    }
    if (tops_runner_late_plans(runner))
        fprintf(stderr, "%lld plans were late: raise the delay\n",
                (long long)tops_runner_late_plans(runner));
    return NULL;
}

static int usage(void) {
    fprintf(stderr, "usage: control_loop POLICY INSTRUCTION TICKS JOINT...\n");
    return 2;
}

int main(int argc, char **argv) {
    Arm arm = {.size = argc - 4};
    if (arm.size < 1 || arm.size > MAX_JOINTS)
        return usage();
    char *rest;
    long ticks = strtol(argv[3], &rest, 10);
    for (int j = 0; j < arm.size && !*rest; j++)
        arm.joints[j] = strtof(argv[4 + j], &rest);
    if (*rest)
        return usage();

    tops_policy *policy = NULL;
    tops_runner *runner = NULL;
    tops_error error;
    const char *problem = error.message;
    if (tops_policy_open(argv[1], "cpu", &policy, &error) == TOPS_OK &&
        tops_runner_create(policy, 1, 0, &runner, &error) == TOPS_OK)
        problem = control(policy, runner, argv[2], ticks, &arm, &error);
    if (problem)
        fprintf(stderr, "control_loop: %s\n", problem);
    tops_runner_destroy(runner);
    tops_policy_close(policy);
    return problem != NULL;
}
