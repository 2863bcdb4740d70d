#include "sim/arm.h"

#include <math.h>

const char *const pose_names[POSE_SIZE] = {"x", "y", "z", "tilt", "turn", "gripper"};

enum { BASE, SHOULDER, ELBOW, WRIST_PITCH, WRIST_ROLL, LEFT_FINGER, RIGHT_FINGER };

static const double *offset_of(const mjModel *model, int joint) {
    return model->body_pos + 3L * model->jnt_bodyid[joint];
}

static long grip_site(const mjModel *model) {
    return mj_name2id(model, mjOBJ_SITE, "grip");
}

void arm_joints(const mjModel *model, Pose pose, double joints[ARM_JOINTS]) {
    const double *p = pose.at;
    double upper = offset_of(model, ELBOW)[0], fore = offset_of(model, WRIST_PITCH)[0];
    double hand = model->site_pos[3 * grip_site(model)], tilt = p[POSE_TILT];

    // Where the wrist must be, seen from the shoulder.
    double out = hypot(p[POSE_X], p[POSE_Y]) - hand * cos(tilt);
    double down = offset_of(model, SHOULDER)[2] - p[POSE_Z] - hand * sin(tilt);
    double cosine = (out * out + down * down - upper * upper - fore * fore) / (2 * upper * fore);
    double bend = acos(mju_clip(cosine, -1, 1));

    joints[BASE] = atan2(p[POSE_Y], p[POSE_X]);
    joints[SHOULDER] = atan2(down, out) - atan2(fore * sin(bend), upper + fore * cos(bend));
    joints[ELBOW] = bend;
    joints[WRIST_PITCH] = tilt - joints[SHOULDER] - bend;
    joints[WRIST_ROLL] = joints[BASE] * sin(tilt) - p[POSE_TURN];
    joints[LEFT_FINGER] = joints[RIGHT_FINGER] = p[POSE_OPENING] / 2;
}

Pose arm_pose(const mjModel *model, const mjData *data) {
    const double *q = data->qpos, *grip = data->site_xpos + 3 * grip_site(model);
    double tilt = q[SHOULDER] + q[ELBOW] + q[WRIST_PITCH];
    return (Pose){{grip[0], grip[1], grip[2], tilt, q[BASE] * sin(tilt) - q[WRIST_ROLL],
                   q[LEFT_FINGER] + q[RIGHT_FINGER]}};
}
