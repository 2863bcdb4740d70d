// Rotations as datasets write them, and in the continuous form of Zhou et al. (2019): the first
// two rows of the rotation matrix.
#pragma once

#include "base/common.h"

// These numbers are stored in policy files.
typedef enum {
    ROTATION_AXIS_ANGLE,
    ROTATION_EULER, // roll, pitch and yaw about the fixed x, y and z, in radians
    ROTATION_XYZW,
    ROTATION_WXYZ,
    ROTATION_KINDS,
} RotationKind;

enum { SIX_D = 6 };

const char *rotation_name(RotationKind kind);
int rotation_size(RotationKind kind);

void rotation_to_six(RotationKind kind, const float *values, float six[SIX_D]);

// Adds a rotation to a sum of quaternions (xyzw) that began at zero, and whose direction is their
// mean. Of its two quaternions it takes the one nearer to the sum, so that they never cancel.
void rotation_accumulate(RotationKind kind, const float *values, double weight, float sum[4]);

// A rotation can be written in several ways, which an arm's controller may not treat alike. This
// takes the one that is least outside [low, high], and of those the nearest to `near`.
void rotation_from_six(RotationKind kind, const float six[SIX_D], const float *low,
                       const float *high, const float *near, float *values);
