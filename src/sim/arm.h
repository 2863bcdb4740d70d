// Between the pose of the hand and the arm's joints, in closed form.
#pragma once

#include <mujoco/mujoco.h>

// A pose is an action, and the arm's state. The arm has five joints, so the hand always points
// away from its base: by `tilt` below the level, and rolled so that `turn` is its yaw when it
// points down. The opening is the gap between the fingers. Metres and radians.
enum { POSE_X, POSE_Y, POSE_Z, POSE_TILT, POSE_TURN, POSE_OPENING, POSE_SIZE };
enum { ARM_JOINTS = 7 }; // with the two fingers

extern const char *const pose_names[POSE_SIZE];

typedef struct {
    double at[POSE_SIZE];
} Pose;

// Out of reach, the arm stretches toward the pose.
void arm_joints(const mjModel *model, Pose pose, double joints[ARM_JOINTS]);
Pose arm_pose(const mjModel *model, const mjData *data);
