#include "sim/demonstrator.h"

typedef struct {
    Script script;
    Pose pose;    // where the last stroke ends
    double clock; // when the next one starts
    double pace;  // above 1 is slow
    Rng *rng;
} Person;

static double about(Person *person, double middle, double spread) {
    float normal;
    rng_normals(person->rng, &normal, 1);
    return middle + spread * clamp(normal, -2, 2);
}

static double between(Person *person, double low, double high) {
    return draw_in(person->rng, (Range){low, high});
}

// The next stroke starts when `overlap` of this one is still to come.
static void move(Person *person, Pose to, double overlap) {
    Script *script = &person->script;
    Stroke *stroke = &script->strokes[script->count++];
    double *change = stroke->change.at;
    mju_sub(change, to.at, person->pose.at, POSE_SIZE);
    double length = mju_norm3(change), turn = hypot(change[POSE_TILT], change[POSE_TURN]);
    stroke->start = person->clock;
    stroke->seconds = person->pace * about(person, 1, 0.08) * (0.35 + fmax(2 * length, 0.5 * turn));
    if (length > 0.13) {
        double level = hypot(change[POSE_X], change[POSE_Y]), swerve = about(person, 0, 0.08);
        stroke->bow[0] = -swerve * change[POSE_Y];
        stroke->bow[1] = swerve * change[POSE_X];
        stroke->bow[2] = between(person, 0, 0.12) * level;
    }
    person->pose = to;
    person->clock += (1 - overlap) * stroke->seconds;
    script->seconds = fmax(script->seconds, stroke->start + stroke->seconds);
}

static void maybe_hesitate(Person *person) {
    if (rng_uniform(person->rng) < 0.25)
        person->clock = person->script.seconds + between(person, 0.1, 0.4);
}

static Pose missed(Person *person, Pose pose, double spread) {
    for (int i = POSE_X; i <= POSE_Z; i++)
        pose.at[i] = about(person, pose.at[i], spread);
    pose.at[POSE_TURN] = about(person, pose.at[POSE_TURN], 10 * spread);
    return pose;
}

static Pose raised(Pose pose, double height) {
    pose.at[POSE_Z] += height;
    return pose;
}

static void approach(Person *person, Pose pose) {
    move(person, missed(person, pose, 0.015), 0.3);
    move(person, missed(person, pose, 0.004), 0.6);
    maybe_hesitate(person);
}

static void set_fingers(Person *person, double opening) {
    Pose pose = person->pose;
    pose.at[POSE_OPENING] = opening;
    move(person, pose, 0);
}

static Pose from_above(const float *thing, double opening) {
    return (Pose){
        {thing[THING_X], thing[THING_Y], thing[THING_Z], M_PI_2, thing[THING_YAW], opening}};
}

static void put_in(Person *person, const float *thing, const float *container) {
    Pose grasp = from_above(thing, FULL_OPENING), release = from_above(container, 0);
    approach(person, raised(grasp, between(person, 0.07, 0.11)));
    move(person, missed(person, raised(grasp, 0.002), 0.0015), 0.1);
    set_fingers(person, 0);
    move(person, raised(person->pose, between(person, 0.1, 0.13)), 0.45);
    approach(person, raised(release, between(person, 0.1, 0.13)));
    move(person, missed(person, raised(release, 0.03), 0.004), 0.15);
    set_fingers(person, FULL_OPENING);
    move(person, raised(person->pose, 0.06), 0);
}

static Pose drawn_out(Pose pose, const float *handle, double distance) {
    pose.at[POSE_X] -= distance * cosf(handle[THING_YAW]);
    pose.at[POSE_Y] -= distance * sinf(handle[THING_YAW]);
    return pose;
}

static void pull_open(Person *person, const float *handle) {
    Pose grasp = {{handle[THING_X], handle[THING_Y], handle[THING_Z], between(person, 0.15, 0.3),
                   M_PI_2, 0.06}};
    approach(person, drawn_out(grasp, handle, between(person, 0.06, 0.09)));
    move(person, missed(person, drawn_out(grasp, handle, -0.005), 0.002), 0.1);
    set_fingers(person, 0);
    maybe_hesitate(person);
    move(person, drawn_out(person->pose, handle, between(person, 0.11, 0.125)), 0);
    set_fingers(person, 0.06);
}

Script script_plan(const Task *task, const State *state, Rng *rng) {
    Person person = {.rng = rng};
    person.pace = between(&person, 0.8, 1.25);
    mju_f2n(person.pose.at, state->hand, POSE_SIZE);
    person.script.start = person.pose;
    if (task->container == OPENS)
        pull_open(&person, state->things[task->thing]);
    else
        put_in(&person, state->things[task->thing], state->things[task->container]);
    return person.script;
}

Pose script_pose(const Script *script, double seconds) {
    Pose pose = script->start;
    for (const Stroke *s = script->strokes; s < script->strokes + script->count; s++) {
        double t = mju_clip((seconds - s->start) / s->seconds, 0, 1);
        double done = t * t * t * (10 - 15 * t + 6 * t * t);
        mju_addToScl(pose.at, s->change.at, done, POSE_SIZE);
        mju_addToScl3(pose.at, s->bow, 4 * done * (1 - done));
    }
    return pose;
}
