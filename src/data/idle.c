// Each number is judged against its own travel and its own noise, so units do not matter.
#include "data/idle.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum {
    LONG_START = 20, // frames; a shorter pause ends within about one chunk of actions
    KEPT = 5,        // frames before the motion
    OPENING = 11,    // frames that show a number's resting value and its noise
    GLITCH = 2,      // frames for which a sensor may be wrong
    CREEP = 4,       // frames over which even a slow start gets further
};
static const double SHARE_OF_TRAVEL = 0.02;
static const double SHARE_OF_VALUE = 1e-4; // a parked joint has no travel but its drift
static const double FAINT = 0.05;          // of the tolerance: less is a sensor's drift
static const double TIMES_NOISE = 4;       // for white noise, some eight deviations

// One number through one episode.
typedef struct {
    const float *values;
    int64_t stride, frames;
} Track;

static Track track_of(const Signal *signal, int column, const Demo *demo) {
    return (Track){signal->values + demo->start * signal->size + column, signal->size,
                   demo->frames};
}

static double at(Track track, int64_t frame) {
    return track.values[frame * track.stride];
}

static double travel(Track track) {
    double low = INFINITY, high = -INFINITY;
    for (int64_t frame = 0; frame < track.frames; frame++) {
        low = MIN(low, at(track, frame));
        high = MAX(high, at(track, frame));
    }
    return high - low;
}

// Second differences, to which smooth motion adds little. First readings are often stale.
static double opening_noise(Track track) {
    double sum = 0;
    for (int frame = GLITCH + 2; frame < OPENING; frame++)
        sum += fabs(at(track, frame) - 2 * at(track, frame - 1) + at(track, frame - 2));
    return sum / (OPENING - GLITCH - 2);
}

static int compare_doubles(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double resting_value(Track track) {
    double opening[OPENING];
    for (int frame = 0; frame < OPENING; frame++)
        opening[frame] = at(track, frame);
    qsort(opening, OPENING, sizeof opening[0], compare_doubles);
    return opening[OPENING / 2];
}

// The frame at which the number leaves `rest`, or the episode's length.
static int64_t first_motion(Track track, double rest, double tolerance, int forgiven) {
    int64_t frame = 0, away = 0;
    for (; frame < track.frames && away <= forgiven; frame++)
        away = fabs(at(track, frame) - rest) > tolerance ? away + 1 : 0;
    if (away <= forgiven)
        return track.frames;
    // A gentle motion began well before it passed the tolerance.
    frame -= away;
    while (frame > 0 &&
           fabs(at(track, frame - 1) - rest) >
               MAX(fabs(at(track, MAX(frame - 1 - CREEP, 0)) - rest), FAINT * tolerance))
        frame--;
    return frame;
}

typedef enum { CONSTANT, NOISY, MOVING } Behaviour;

// Lowers each take's onset to where this number first moves.
static Behaviour watch_column(const Excerpt *excerpt, SignalName name, int column,
                              int64_t *onsets) {
    const Signal *signal = signal_of(excerpt, name);
    double travels = 0, noises = 0, count = 0;
    for (int64_t i = 0; i < excerpt->count; i++) {
        Track track = track_of(signal, column, &excerpt->takes[i].demo);
        if (track.frames > LONG_START) {
            travels += travel(track);
            noises += opening_noise(track);
            count++;
        }
    }
    double tolerance = MAX(SHARE_OF_TRAVEL * travels, TIMES_NOISE * noises) / MAX(count, 1);
    for (int64_t i = 0; i < excerpt->count; i++) {
        Track track = track_of(signal, column, &excerpt->takes[i].demo);
        if (onsets[i] < LONG_START || track.frames <= LONG_START)
            continue;
        // With no state to show otherwise, a steady action other than zero may be a steady speed.
        double rest = excerpt->state.size > 0 ? resting_value(track) : 0;
        int64_t onset = first_motion(track, rest, MAX(tolerance, SHARE_OF_VALUE * fabs(rest)),
                                     name == STATE ? GLITCH : 0);
        onsets[i] = MIN(onsets[i], onset);
    }
    return travels == 0 ? CONSTANT : travels > 3 * TIMES_NOISE * noises ? MOVING : NOISY;
}

static void skip_frames(Demo *demo, int64_t count, int64_t frame_bytes) {
    demo->skipped = count;
    demo->start += count;
    demo->frames -= count;
    for (int i = 0; i < MAX_CAMERAS && demo->pixels[i]; i++)
        demo->pixels[i] += count * frame_bytes;
}

tops_status idle_trim(Excerpt *excerpt, int image_side, tops_error *error) {
    SCOPED_ARENA(scratch);
    int64_t *onsets = NEW(&scratch, int64_t, excerpt->count);
    TRY(arena_check(&scratch, error));
    for (int64_t i = 0; i < excerpt->count; i++)
        onsets[i] = excerpt->takes[i].demo.frames;
    int columns[MOVING + 1] = {0};
    for (SignalName name = STATE; name <= ACTION; name++)
        for (int column = 0; column < signal_of(excerpt, name)->size; column++)
            columns[watch_column(excerpt, name, column, onsets)]++;
    // Where nearly everything is as rough as noise, that roughness may be the motion.
    if (columns[NOISY] > 3 * columns[MOVING])
        return TOPS_OK;

    int64_t episodes = 0, frames = 0;
    const Demo *longest = NULL;
    for (int64_t i = 0; i < excerpt->count; i++) {
        Demo *demo = &excerpt->takes[i].demo;
        if (onsets[i] < LONG_START || onsets[i] == demo->frames)
            continue;
        skip_frames(demo, onsets[i] - KEPT, 3L * image_side * image_side);
        episodes++;
        frames += demo->skipped;
        if (!longest || demo->skipped > longest->skipped)
            longest = demo;
    }
    if (!longest)
        return TOPS_OK;
    json_t *warning = json_sprintf(
        "the motionless start of %" PRId64 " episode%s is trimmed: %" PRId64
        " frames in all, and at most %" PRId64 " (episode %" PRId64 ")",
        episodes, episodes == 1 ? "" : "s", frames, longest->skipped, longest->episode);
    scratch.failed |= json_array_append_new(excerpt->warnings, warning);
    return arena_check(&scratch, error);
}
