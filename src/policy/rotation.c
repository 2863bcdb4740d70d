#include "policy/rotation.h"

#include <math.h>

typedef struct {
    double x, y, z, w;
} Quaternion;

typedef struct {
    double m[3][3];
} Frame;

const char *rotation_name(RotationKind kind) {
    static const char *const names[ROTATION_KINDS] = {"axis-angle", "euler", "xyzw", "wxyz"};
    return names[kind];
}

int rotation_size(RotationKind kind) {
    return kind == ROTATION_XYZW || kind == ROTATION_WXYZ ? 4 : 3;
}

static Quaternion to_quaternion(RotationKind kind, const float *v) {
    if (kind == ROTATION_XYZW)
        return (Quaternion){v[0], v[1], v[2], v[3]};
    if (kind == ROTATION_WXYZ)
        return (Quaternion){v[1], v[2], v[3], v[0]};
    if (kind == ROTATION_AXIS_ANGLE) {
        double angle = hypotf(hypotf(v[0], v[1]), v[2]),
               share = angle > 0 ? sin(angle / 2) / angle : 0;
        return (Quaternion){v[0] * share, v[1] * share, v[2] * share, cos(angle / 2)};
    }
    double c[3], s[3];
    for (int i = 0; i < 3; i++)
        sincos(v[i] / 2.0, &s[i], &c[i]);
    return (Quaternion){
        s[0] * c[1] * c[2] - c[0] * s[1] * s[2], c[0] * s[1] * c[2] + s[0] * c[1] * s[2],
        c[0] * c[1] * s[2] - s[0] * s[1] * c[2], c[0] * c[1] * c[2] + s[0] * s[1] * s[2]};
}

// Never zero, so that it can divide.
static double squared_length(Quaternion q) {
    return fmax(q.x * q.x + q.y * q.y + q.z * q.z + q.w * q.w, 1e-30);
}

void rotation_to_six(RotationKind kind, const float *values, float six[SIX_D]) {
    Quaternion q = to_quaternion(kind, values);
    double s = 2 / squared_length(q);
    six[0] = (float)(1 - s * (q.y * q.y + q.z * q.z));
    six[1] = (float)(s * (q.x * q.y - q.z * q.w));
    six[2] = (float)(s * (q.x * q.z + q.y * q.w));
    six[3] = (float)(s * (q.x * q.y + q.z * q.w));
    six[4] = (float)(1 - s * (q.x * q.x + q.z * q.z));
    six[5] = (float)(s * (q.y * q.z - q.x * q.w));
}

void rotation_accumulate(RotationKind kind, const float *values, double weight, float sum[4]) {
    Quaternion q = to_quaternion(kind, values);
    double length = sqrt(squared_length(q));
    double share =
        copysign(weight / length, q.x * sum[0] + q.y * sum[1] + q.z * sum[2] + q.w * sum[3]);
    const double parts[4] = {q.x, q.y, q.z, q.w};
    for (int i = 0; i < 4; i++)
        sum[i] += (float)(share * parts[i]);
}

static void make_unit(double v[3]) {
    double length = hypot(hypot(v[0], v[1]), v[2]);
    for (int i = 0; i < 3; i++)
        v[i] /= length; // two parallel rows are no rotation, and give NaN for the caller to refuse
}

// The network's two rows are nearly orthonormal. Gram-Schmidt makes them exactly so.
static Frame to_frame(const float six[SIX_D]) {
    Frame f = {{{six[0], six[1], six[2]}, {six[3], six[4], six[5]}}};
    double *a = f.m[0], *b = f.m[1];
    make_unit(a);
    double along = a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
    for (int i = 0; i < 3; i++)
        b[i] -= along * a[i];
    make_unit(b);
    for (int i = 0; i < 3; i++)
        f.m[2][i] = a[(i + 1) % 3] * b[(i + 2) % 3] - a[(i + 2) % 3] * b[(i + 1) % 3];
    return f;
}

// Each row of this table is the quaternion times four times one of its parts. The largest is exact.
static Quaternion frame_to_quaternion(Frame f) {
    double (*m)[3] = f.m;
    double xy = m[0][1] + m[1][0], xz = m[0][2] + m[2][0], yz = m[1][2] + m[2][1];
    double xw = m[2][1] - m[1][2], yw = m[0][2] - m[2][0], zw = m[1][0] - m[0][1];
    const double table[4][4] = {{1 + m[0][0] - m[1][1] - m[2][2], xy, xz, xw},
                                {xy, 1 - m[0][0] + m[1][1] - m[2][2], yz, yw},
                                {xz, yz, 1 - m[0][0] - m[1][1] + m[2][2], zw},
                                {xw, yw, zw, 1 + m[0][0] + m[1][1] + m[2][2]}};
    int best = 0;
    for (int i = 1; i < 4; i++)
        best = table[i][i] > table[best][best] ? i : best;
    double scale = 0.5 / sqrt(table[best][best]);
    const double *q = table[best];
    return (Quaternion){q[0] * scale, q[1] * scale, q[2] * scale, q[3] * scale};
}

typedef struct {
    const float *low, *high, *near;
} Preference;

static double misfit(Preference p, int i, double value) {
    return 1000 * fmax(0, fmax(p.low[i] - value, value - p.high[i])) + fabs(value - p.near[i]);
}

static double best_turn(Preference p, int i, double angle) {
    double base = p.near[i] + remainder(angle - p.near[i], 2 * M_PI), best = base;
    for (int turns = -1; turns <= 1; turns += 2)
        if (misfit(p, i, base + turns * 2 * M_PI) < misfit(p, i, best))
            best = base + turns * 2 * M_PI;
    return best;
}

static void euler_angles(Frame f, double sign, Preference p, double *v) {
    double level = hypot(f.m[0][0], f.m[1][0]);
    // Pointing straight up or down, yaw is free: it stays where it was, and roll does the turning.
    double yaw = level > 1e-6 ? atan2(sign * f.m[1][0], sign * f.m[0][0]) : p.near[2], s, c;
    sincos(yaw, &s, &c);
    v[0] = best_turn(p, 0, atan2(s * f.m[0][2] - c * f.m[1][2], c * f.m[1][1] - s * f.m[0][1]));
    v[1] = best_turn(p, 1, atan2(-f.m[2][0], sign * level));
    v[2] = best_turn(p, 2, yaw);
}

// Every kind has two ways to write a rotation, told apart by a sign.
static void write_rotation(RotationKind kind, Frame f, double sign, Preference p, double v[4]) {
    if (kind == ROTATION_EULER) {
        euler_angles(f, sign, p, v);
        return;
    }
    Quaternion q = frame_to_quaternion(f);
    double sine = hypot(hypot(q.x, q.y), q.z), scale = sign;
    if (kind == ROTATION_AXIS_ANGLE)
        scale = sine > 0 ? sign * 2 * atan2(sine, sign * q.w) / sine : 0;
    int first = kind == ROTATION_WXYZ;
    v[first] = q.x * scale;
    v[first + 1] = q.y * scale;
    v[first + 2] = q.z * scale;
    v[first ? 0 : 3] = q.w * scale;
}

void rotation_from_six(RotationKind kind, const float six[SIX_D], const float *low,
                       const float *high, const float *near, float *values) {
    Preference preference = {low, high, near};
    Frame frame = to_frame(six);
    double ways[2][4] = {0}, misfits[2] = {0};
    for (int way = 0; way < 2; way++) {
        write_rotation(kind, frame, way ? -1 : 1, preference, ways[way]);
        for (int i = 0; i < rotation_size(kind); i++)
            misfits[way] += misfit(preference, i, ways[way][i]);
    }
    for (int i = 0; i < rotation_size(kind); i++)
        values[i] = (float)ways[misfits[1] < misfits[0]][i];
}
