#include "train/measure.h"

#include "data/agreement.h"

#include <math.h>

// A number that barely moves holds mostly sensor noise, which must not be magnified. The floor on
// its scale looks at no other number, because their units may differ.
Scaling scaling_of(float low, float high) {
    float centre = (low + high) / 2;
    return (Scaling){centre, fmaxf((high - low) / 2, fmaxf(1e-3f, 0.01f * fabsf(centre)))};
}

Scaling scaling_kept(Scaling earlier, float low, float high) {
    float reach = fmaxf(earlier.centre - low, high - earlier.centre);
    return reach > 5 * earlier.scale ? (Scaling){earlier.centre, reach / 2} : earlier;
}

static float value_at(const Signal *signal, int64_t frame, int index) {
    return signal->values[frame * signal->size + index];
}

static tops_status measure_extent(Arena *arena, const Signal *signal, int64_t frames,
                                  Extent *extent, tops_error *error) {
    int size = signal->size;
    float *low = arena_copy(arena, signal->values, size, sizeof(float));
    float *high = arena_copy(arena, signal->values, size, sizeof(float));
    float *centre = NEW(arena, float, size),
          *scale = NEW(arena, float, size);
    TRY(arena_check(arena, error));
    for (int64_t frame = 1; frame < frames; frame++)
        for (int i = 0; i < size; i++) {
            low[i] = MIN(low[i], value_at(signal, frame, i));
            high[i] = MAX(high[i], value_at(signal, frame, i));
        }
    for (int i = 0; i < size; i++) {
        // Nothing on a robot is this large, but the marker of a failed reading may be.
        if (low[i] < -1e30f || high[i] > 1e30f)
            return FAIL(error, TOPS_ERROR_DATA, "%s runs from %g to %g, which is no measurement",
                        signal->names[i], low[i], high[i]);
        Scaling scaling = scaling_of(low[i], high[i]);
        centre[i] = scaling.centre;
        scale[i] = scaling.scale;
    }
    *extent = (Extent){size, low, high, centre, scale};
    return TOPS_OK;
}

static float largest_jump(const Demos *demos, int j) {
    float largest = 0;
    for (const Demo *demo = demos->demos; demo < demos->demos + demos->count; demo++)
        for (int64_t frame = demo->start + 1; frame < demo->start + demo->frames; frame++)
            largest = fmaxf(largest, fabsf(value_at(&demos->action, frame, j) -
                                           value_at(&demos->action, frame - 1, j)));
    return largest;
}

static float largest_gap(const Demos *demos, int j, int i) {
    float largest = 0;
    for (int64_t frame = 0; frame < demos->frames; frame++)
        largest = fmaxf(
            largest, fabsf(value_at(&demos->action, frame, j) - value_at(&demos->state, frame, i)));
    return largest;
}

// A sample of the frames is enough to tell which numbers move together.
static int64_t sampling_stride(const Demos *demos) {
    return divide_up(demos->frames, 2048);
}

static double squared_gap(const Demos *demos, int j, int i) {
    double sum = 0;
    for (int64_t frame = 0; frame < demos->frames; frame += sampling_stride(demos)) {
        double gap = value_at(&demos->action, frame, j) - value_at(&demos->state, frame, i);
        sum += gap * gap;
    }
    return sum;
}

// On the same scale as squared_gap.
static double squared_spread(const Demos *demos, int j) {
    double count = 0, sum = 0, squares = 0;
    for (int64_t frame = 0; frame < demos->frames; frame += sampling_stride(demos), count++) {
        double value = value_at(&demos->action, frame, j) - value_at(&demos->action, 0, j);
        sum += value;
        squares += value * value;
    }
    return squares - sum * sum / count;
}

// A position target stays much nearer to the number it drives than to its own mean.
static bool is_near(double gap, double spread) {
    return gap < spread / 4;
}

static int32_t find_followed(const Demos *demos, int j) {
    int32_t nearest = 0;
    double least = INFINITY;
    for (int32_t i = 0; i < demos->state.size; i++) {
        double gap = squared_gap(demos, j, i);
        if (gap < least) {
            least = gap;
            nearest = i;
        }
    }
    return is_near(least, squared_spread(demos, j)) ? nearest : -1;
}

static float allowed_lead(const Demos *demos, int j, int i) {
    return fmaxf(largest_gap(demos, j, i), largest_jump(demos, j));
}

// A joint that was parked has no motion to recognise it by. It is taken for a target when it lies
// beside one in both the action and the state, and is then allowed as long a lead.
static void extend_to_parked(const Demos *demos, int from, int direction, int32_t *follows,
                             float *lead) {
    double spread = squared_spread(demos, from);
    for (int j = from + direction, i = follows[from] + direction;
         j >= 0 && j < demos->action.size && i >= 0 && i < demos->state.size && follows[j] < 0 &&
         is_near(squared_gap(demos, j, i), spread);
         j += direction, i += direction) {
        follows[j] = i;
        lead[j] = fmaxf(allowed_lead(demos, j, i), lead[from]);
    }
}

tops_status envelope_measure(Arena *arena, const Demos *demos, Envelope *envelope,
                             tops_error *error) {
    TRY(measure_extent(arena, &demos->state, demos->frames, &envelope->state, error));
    TRY(measure_extent(arena, &demos->action, demos->frames, &envelope->action, error));
    int size = demos->action.size;
    float *jump = NEW(arena, float, size),
          *lead = NEW(arena, float, size);
    int32_t *follows = NEW(arena, int32_t, size);
    TRY(arena_check(arena, error));
    for (int j = 0; j < size; j++) {
        jump[j] = largest_jump(demos, j);
        follows[j] = find_followed(demos, j);
        lead[j] = follows[j] < 0 ? 0 : allowed_lead(demos, j, follows[j]);
    }
    for (int j = 0; j < size; j++)
        if (follows[j] >= 0) {
            extend_to_parked(demos, j, 1, follows, lead);
            extend_to_parked(demos, j, -1, follows, lead);
        }
    envelope->jump = jump;
    envelope->follows = follows;
    envelope->lead = lead;
    return TOPS_OK;
}

static float magnitude(const Extent *extent) {
    float largest = 0;
    for (int i = 0; i < extent->size; i++)
        largest = fmaxf(largest, fmaxf(-extent->low[i], extent->high[i]));
    return largest;
}

static tops_status inherit_extent(Arena *arena, const char *name, const Extent *earlier, bool mix,
                                  Extent *extent, tops_error *error) {
    float before = magnitude(earlier), now = magnitude(extent);
    if (!mix && units_differ(before, now))
        return FAIL(error, TOPS_ERROR_DATA,
                    "the %s reached %g for the policy and reaches %g now, as if the units differ: "
                    "pass --mix to go on from it",
                    name, before, now);
    float *scale = NEW(arena, float, extent->size);
    TRY(arena_check(arena, error));
    for (int i = 0; i < extent->size; i++)
        scale[i] = scaling_kept((Scaling){earlier->centre[i], earlier->scale[i]}, extent->low[i],
                                extent->high[i])
                       .scale;
    extent->centre = earlier->centre;
    extent->scale = scale;
    return TOPS_OK;
}

tops_status envelope_inherit(Arena *arena, const Envelope *earlier, bool mix, Envelope *envelope,
                             tops_error *error) {
    TRY(inherit_extent(arena, "state", &earlier->state, mix, &envelope->state, error));
    return inherit_extent(arena, "action", &earlier->action, mix, &envelope->action, error);
}
