#include "train/codes.h"

#include "train/measure.h"
#include "train/samples.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static tops_status parse_rotation(const char *text, Rotation *rotation, tops_error *error) {
    for (int kind = 0; kind < ROTATION_KINDS; kind++) {
        size_t length = strlen(rotation_name(kind));
        if (strncmp(text, rotation_name(kind), length) != 0 || text[length] != ':')
            continue;
        char *end;
        long first = strtol(text + length + 1, &end, 10);
        *rotation = (Rotation){kind, (int32_t)first};
        if (end > text + length + 1 && !*end && first >= 0 && first < MAX_CHUNK_SIZE)
            return TOPS_OK;
    }
    return FAIL(
        error, TOPS_ERROR_ARGUMENT,
        "--rotation needs axis-angle, euler, xyzw or wxyz, then its first number in the action, "
        "as in axis-angle:3; not '%s'",
        text);
}

// Degrees, or the wrong columns, would come back from the six numbers as something else.
static tops_status check_rotation(const Demos *demos, Rotation rotation, tops_error *error) {
    int size = rotation_size(rotation.kind);
    for (int64_t frame = 0; frame < demos->frames; frame++) {
        const float *values = demos->action.values + frame * demos->action.size + rotation.first;
        float length = 0, largest = 0;
        for (int i = 0; i < size; i++) {
            length = hypotf(length, values[i]);
            largest = fmaxf(largest, fabsf(values[i]));
        }
        float angle = rotation.kind == ROTATION_EULER ? largest : length;
        if (size == 4 ? fabsf(length - 1) > 0.05f : angle > 2 * M_PI + 1e-3)
            return FAIL(error, TOPS_ERROR_DATA, "--rotation %s:%d is not %s: it reaches %g",
                        rotation_name(rotation.kind), rotation.first,
                        size == 4 ? "a quaternion of length 1" : "within a turn, in radians",
                        angle);
    }
    return TOPS_OK;
}

static int by_first_number(const void *a, const void *b) {
    return ((const Rotation *)a)->first - ((const Rotation *)b)->first;
}

static tops_status choose_rotations(Arena *arena, const Demos *demos,
                                    const Description *description, Coding *coding,
                                    tops_error *error) {
    int count = description->rotation_count;
    Rotation *rotations = NEW(arena, Rotation, count);
    TRY(arena_check(arena, error));
    for (int i = 0; i < count; i++)
        TRY(parse_rotation(description->rotations[i], &rotations[i], error));
    qsort(rotations, count, sizeof(Rotation), by_first_number);
    *coding = (Coding){demos->action.size, coding_size(demos->action.size, rotations, count), count,
                       .rotations = rotations};
    if (coding->size < 0)
        return FAIL(error, TOPS_ERROR_DATA,
                    "the rotations overlap, or do not fit in the action's %d numbers",
                    demos->action.size);
    for (int i = 0; i < count; i++)
        TRY(check_rotation(demos, rotations[i], error));
    return TOPS_OK;
}

// Each position target that is not part of a rotation gets the number that it drives.
static tops_status choose_bases(Arena *arena, const Envelope *envelope, const char *targets,
                                bool relative, Coding *coding, tops_error *error) {
    if (targets && strcmp(targets, "relative") != 0 && strcmp(targets, "absolute") != 0)
        return FAIL(error, TOPS_ERROR_ARGUMENT, "--targets is relative or absolute, not '%s'",
                    targets);
    relative = targets ? strcmp(targets, "relative") == 0 : relative;
    int32_t *base = NEW(arena, int32_t, coding->size);
    TRY(arena_check(arena, error));
    memset(base, -1, coding->size * sizeof(int32_t));
    for (CodePlace at = {0}; relative && at.action < coding->action_size;
         at = coding_next(coding, at))
        if (!coding_rotation_at(coding, at))
            base[at.code] = envelope->follows[at.action];
    coding->base = base;
    if (targets && relative && !coding_relative_count(coding))
        return FAIL(
            error, TOPS_ERROR_DATA,
            "no number of the action follows a number of the state, so none can be relative to it");
    return TOPS_OK;
}

// Of one number of the code, before it is scaled, over all the chunks.
typedef struct {
    float low, high;
    double mean_square;
} Spread;

static tops_status measure_spreads(Arena *scratch, const Demos *demos, Coding coding, int horizon,
                                   Spread **spreads, tops_error *error) {
    float *ones = NEW(scratch, float, coding.size),
          *chunk = NEW(scratch, float, (int64_t)horizon * coding.size);
    coding.centre = NEW(scratch, float, coding.size);
    coding.scale = ones;
    *spreads = NEW(scratch, Spread, coding.size);
    TRY(arena_check(scratch, error));
    for (int k = 0; k < coding.size; k++) {
        ones[k] = 1;
        (*spreads)[k] = (Spread){INFINITY, -INFINITY, 0};
    }
    double share = 1 / ((double)demos->frames * horizon);
    for (const Demo *demo = demos->demos; demo < demos->demos + demos->count; demo++)
        for (Sample sample = {demo, 0}; sample.frame < demo->frames; sample.frame++) {
            sample_chunk(demos, &coding, horizon, sample, sample_state(demos, sample), chunk);
            for (const float *code = chunk; code < chunk + (int64_t)horizon * coding.size;)
                for (Spread *spread = *spreads; spread < *spreads + coding.size; spread++, code++)
                    *spread = (Spread){MIN(spread->low, *code), MAX(spread->high, *code),
                                       spread->mean_square + share * *code * *code};
        }
    return TOPS_OK;
}

// With `earlier`, its scaling is kept as far as it can be.
static tops_status choose_scaling(Arena *arena, const Demos *demos, const Envelope *envelope,
                                  const Coding *earlier, int horizon, Coding *coding,
                                  tops_error *error) {
    if ((int64_t)horizon * coding->size > MAX_CHUNK_SIZE)
        return FAIL(error, TOPS_ERROR_UNSUPPORTED,
                    "a chunk of %d actions of %d numbers is over the limit of %d: lower --horizon",
                    horizon, coding->size, MAX_CHUNK_SIZE);
    SCOPED_ARENA(scratch);
    Spread *spreads;
    TRY(measure_spreads(&scratch, demos, *coding, horizon, &spreads, error));
    float *centre = NEW(arena, float, coding->size),
          *scale = NEW(arena, float, coding->size);
    TRY(arena_check(arena, error));
    for (int k = 0; k < coding->size; k++) {
        float low = spreads[k].low, high = spreads[k].high;
        Scaling scaling = scaling_of(low, high);
        if (earlier) {
            scaling = scaling_kept((Scaling){earlier->centre[k], earlier->scale[k]}, low, high);
        } else if (coding->base[k] >= 0) {
            // Most moves are far shorter than the longest, and they are where precision counts.
            float usual = fmaxf(2 * (float)sqrt(spreads[k].mean_square), fmaxf(-low, high) / 4);
            scaling = scaling_of(-usual, usual);
        }
        // A joint that hardly moves must not have the noise on its state magnified into its target.
        float least = coding->base[k] < 0 ? 0 : 0.05f * envelope->state.scale[coding->base[k]];
        centre[k] = scaling.centre;
        scale[k] = fmaxf(scaling.scale, least);
    }
    coding->centre = centre;
    coding->scale = scale;
    return TOPS_OK;
}

tops_status coding_measure(Arena *arena, const Demos *demos, const Envelope *envelope,
                           const Description *description, bool relative, int horizon,
                           Coding *coding, tops_error *error) {
    TRY(choose_rotations(arena, demos, description, coding, error));
    TRY(choose_bases(arena, envelope, description->targets, relative, coding, error));
    return choose_scaling(arena, demos, envelope, NULL, horizon, coding, error);
}

tops_status coding_inherit(Arena *arena, const Demos *demos, const Envelope *envelope,
                           const Coding *earlier, int horizon, Coding *coding, tops_error *error) {
    *coding = *earlier;
    for (int i = 0; i < coding->rotation_count; i++)
        TRY(check_rotation(demos, coding->rotations[i], error));
    return choose_scaling(arena, demos, envelope, earlier, horizon, coding, error);
}
