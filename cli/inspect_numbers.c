// Numbers of the state and the action that look wrong.
#include "inspect.h"

#include "base/json.h"

#include <inttypes.h>
#include <math.h>

enum { MOST_NAMED = 4 };

typedef struct {
    int64_t steps, small_steps, jumps;
    double small_total, largest;
    int64_t episode, frame; // of the largest
} Steps;

// A jump crosses more than half of the number's range in one frame.
static Steps measure_steps(const Demos *demos, const Signal *signal, int column, double range) {
    Steps s = {0};
    for (const Demo *demo = demos->demos; demo < demos->demos + demos->count; demo++)
        for (int64_t frame = 1; frame < demo->frames; frame++, s.steps++) {
            const float *value = signal->values + (demo->start + frame) * signal->size + column;
            double step = fabs((double)value[0] - value[-signal->size]);
            if (step > range / 2) {
                s.jumps++;
            } else if (step > 0) {
                s.small_steps++;
                s.small_total += step;
            }
            if (step > s.largest) {
                s.largest = step;
                s.episode = demo->episode;
                s.frame = demo->skipped + frame;
            }
        }
    return s;
}

// A switch, such as a gripper, only ever jumps; and a rough signal moves far in every frame.
static bool is_otherwise_smooth(Steps s) {
    return s.small_steps > s.steps / 10 && s.small_steps > 10 * s.jumps &&
           s.largest > 30 * s.small_total / (double)s.small_steps;
}

static void note_jumps(json_t **notes, const char *what, const Demos *demos, const Signal *signal,
                       const Extent *extent) {
    for (int i = 0; i < signal->size; i++) {
        Steps s = measure_steps(demos, signal, i, (double)extent->high[i] - extent->low[i]);
        if (s.jumps > 0 && is_otherwise_smooth(s))
            json_add(notes, json_sprintf("%s: %s jumps %" PRId64 " time%s, by up to %.3g (episode "
                                         "%" PRId64 ", frame %" PRId64 "): a glitch, or an angle "
                                         "that wraps?",
                                         what, signal->names[i], s.jumps, s.jumps == 1 ? "" : "s",
                                         s.largest, s.episode, s.frame));
    }
}

static void note_constants(json_t **notes, const char *what, const Signal *signal,
                           const Extent *extent) {
    SCOPED_ARENA(scratch);
    const char *list = "";
    int count = 0;
    for (int i = 0; list && i < signal->size; i++)
        if (extent->low[i] == extent->high[i] && count++ < MOST_NAMED)
            list = arena_format(&scratch, "%s%s%s = %g", list, *list ? ", " : "", signal->names[i],
                                extent->low[i]);
    if (count > 0)
        json_add(notes, list ? json_sprintf("%s: constant in %d of %d numbers: %s%s", what, count,
                                            signal->size, list, count > MOST_NAMED ? ", ..." : "")
                             : NULL);
}

void note_odd_numbers(json_t **notes, const Demos *demos, const Envelope *envelope) {
    note_constants(notes, "state", &demos->state, &envelope->state);
    note_constants(notes, "action", &demos->action, &envelope->action);
    note_jumps(notes, "state", demos, &demos->state, &envelope->state);
    note_jumps(notes, "action", demos, &demos->action, &envelope->action);
}
