#include "sim/world.h"

#include "base/embed.h"

#include <string.h>

EMBED(table_xml, "sim/scenes/table.xml");
EMBED(drawers_xml, "sim/scenes/drawers.xml");
EMBED(cubes_xml, "sim/scenes/cubes.xml");
EMBED(vegetables_xml, "sim/scenes/vegetables.xml");

static const struct {
    const char *name, *text;
} files[] = {{"table.xml", table_xml},
             {"drawers.xml", drawers_xml},
             {"cubes.xml", cubes_xml},
             {"vegetables.xml", vegetables_xml}};

enum { STEPS_A_TICK = 14 };

#define OPEN_DRAWER 0.08 // pulled out this far
#define AT_REST 0.05     // slower than this, in metres a second

static void free_model(void *model) {
    mj_deleteModel(model);
}

static void free_data(void *data) {
    mj_deleteData(data);
}

static tops_status compile_scene(const char *name, mjModel **model, tops_error *error) {
    mjVFS folder;
    mj_defaultVFS(&folder);
    for (int i = 0; i < LENGTH(files); i++)
        mj_addBufferVFS(&folder, files[i].name, files[i].text, (int)strlen(files[i].text));
    char problem[512] = "";
    mjSpec *spec = mj_parseXML(name, &folder, problem, sizeof problem);
    *model = spec ? mj_compile(spec, &folder) : NULL;
    if (!*model)
        error_set(error, "MuJoCo cannot build %s: %s", name, spec ? mjs_getError(spec) : problem);
    mj_deleteSpec(spec);
    mj_deleteVFS(&folder);
    return *model ? TOPS_OK : TOPS_ERROR_UNSUPPORTED;
}

tops_status world_open(Arena *arena, int suite, World *world, tops_error *error) {
    mjModel *model;
    TRY(compile_scene(suites[suite].scene, &model, error));
    model->opt.timestep = 1.0 / (FPS * STEPS_A_TICK);
    arena_defer(arena, free_model, model);
    TRY(arena_check(arena, error));
    *world = (World){suite, model, arena_defer(arena, free_data, mj_makeData(model))};
    return arena_check(arena, error);
}

static void place(const World *world, const char *name, double x, double y, double yaw) {
    const mjModel *m = world->model;
    mjData *d = world->data;
    long body = mj_name2id(m, mjOBJ_BODY, name), mocap = m->body_mocapid[body];
    double *position =
        mocap >= 0 ? d->mocap_pos + 3 * mocap : d->qpos + m->jnt_qposadr[m->body_jntadr[body]];
    position[0] = x;
    position[1] = y;
    mju_axisAngle2Quat(mocap >= 0 ? d->mocap_quat + 4 * mocap : position + 3, (double[]){0, 0, 1},
                       yaw);
}

// Fails as soon as two are too close, so that every roomy layout is as likely as any other.
static bool try_layout(const World *world, Rng *rng) {
    const Placement *all = suites[world->suite].placements;
    double x[MOST_THINGS], y[MOST_THINGS];
    for (int i = 0; i < MOST_THINGS && all[i].body; i++) {
        x[i] = draw_in(rng, all[i].x);
        y[i] = draw_in(rng, all[i].y);
        for (int j = 0; j < i; j++)
            if (hypot(x[i] - x[j], y[i] - y[j]) < all[i].radius + all[j].radius)
                return false;
        place(world, all[i].body, x[i], y[i], draw_in(rng, all[i].yaw));
    }
    return true;
}

void world_reset(World *world, Rng *rng) {
    // The hand starts anywhere above the things, open or shut, as it is after a failed try.
    static const Range home[POSE_SIZE] = {{0.2, 0.42},   {-0.25, 0.25}, {0.09, 0.2},
                                          {1.5, M_PI_2}, {-0.6, 0.6},   {-0.03, FULL_OPENING}};
    mj_resetData(world->model, world->data);
    while (!try_layout(world, rng))
        continue;
    Pose start;
    for (int i = 0; i < POSE_SIZE; i++)
        start.at[i] = draw_in(rng, home[i]);
    start.at[POSE_OPENING] = fmax(start.at[POSE_OPENING], 0);
    arm_joints(world->model, start, world->data->qpos);
    mju_copy(world->data->ctrl, world->data->qpos, ARM_JOINTS);
    mj_forward(world->model, world->data);
}

tops_status world_step(World *world, const float action[POSE_SIZE], tops_error *error) {
    mjData *data = world->data;
    Pose target;
    mju_f2n(target.at, action, POSE_SIZE);
    double change[ARM_JOINTS];
    arm_joints(world->model, target, change);
    mju_subFrom(change, data->ctrl, ARM_JOINTS);
    // The servos' targets glide, since a jump each tick would shake things out of the hand.
    for (int i = 0; i < STEPS_A_TICK; i++) {
        mju_addToScl(data->ctrl, change, 1.0 / STEPS_A_TICK, ARM_JOINTS);
        mj_step(world->model, data);
    }
    // MuJoCo goes on after these, from the start of the episode or without some contacts.
    for (int i = 0; i < mjNWARNING; i++)
        if (data->warning[i].number)
            return FAIL(error, TOPS_ERROR_NUMERIC, "the simulation failed: %s",
                        mju_warningText(i, data->warning[i].lastinfo));
    return TOPS_OK;
}

static long site_of(const World *world, int thing) {
    return mj_name2id(world->model, mjOBJ_SITE, suites[world->suite].things[thing]);
}

State world_state(const World *world) {
    State state = {0};
    Pose hand = arm_pose(world->model, world->data);
    for (int i = 0; i < POSE_SIZE; i++)
        state.hand[i] = (float)hand.at[i];
    for (int i = 0; i < MOST_THINGS && suites[world->suite].things[i]; i++) {
        long site = site_of(world, i);
        const double *axes = world->data->site_xmat + 9 * site;
        mju_n2f(state.things[i], world->data->site_xpos + 3 * site, 3);
        // Everything here looks the same after half a turn.
        state.things[i][THING_YAW] = (float)remainder(atan2(axes[3], axes[0]), M_PI);
    }
    return state;
}

static bool is_held(const World *world, int body) {
    const mjModel *m = world->model;
    int arm = mj_name2id(m, mjOBJ_BODY, "turret");
    for (int i = 0; i < world->data->ncon; i++) {
        const int *geoms = world->data->contact[i].geom;
        for (int side = 0; side < 2; side++)
            if (m->geom_bodyid[geoms[side]] == body &&
                m->body_rootid[m->geom_bodyid[geoms[1 - side]]] == arm)
                return true;
    }
    return false;
}

static bool is_inside(const World *world, long site, long space) {
    const mjData *d = world->data;
    double apart[3], local[3];
    mju_sub3(apart, d->site_xpos + 3 * site, d->site_xpos + 3 * space);
    mju_mulMatTVec3(local, d->site_xmat + 9 * space, apart);
    for (int i = 0; i < 3; i++)
        if (fabs(local[i]) > world->model->site_size[3 * space + i])
            return false;
    return true;
}

static bool is_done(const World *world, const Task *task) {
    const mjModel *m = world->model;
    long site = site_of(world, task->thing);
    int body = m->site_bodyid[site], joint = m->body_jntadr[body];
    if (task->container == OPENS)
        return world->data->qpos[m->jnt_qposadr[joint]] >= OPEN_DRAWER;
    return is_inside(world, site, site_of(world, task->container)) && !is_held(world, body) &&
           mju_norm3(world->data->qvel + m->jnt_dofadr[joint]) < AT_REST;
}

int world_task_done(const World *world) {
    for (int i = 0; i < TASKS; i++)
        if (tasks[i].suite == world->suite && is_done(world, &tasks[i]))
            return i;
    return NO_TASK;
}
