#include "train/budget.h"

#include <math.h>

// The longest that each learning stage may take, when the user gave no budget.
static double stage_limit(const Recipe *recipe) {
    return 60 * recipe->most_minutes / (recipe->method.fits_flow ? 2 : 1);
}

// It lags at first, so that on a machine that is fast enough the clock never decides anything, and
// the run repeats exactly.
static double progress_to_limit(const Recipe *recipe, double seconds) {
    double limit = stage_limit(recipe), grace = limit / 20;
    return limit ? fmin(1, (seconds - grace) / (limit - grace)) : 0;
}

double budget_progress(const Recipe *recipe, const Position *at, double now, double deadline) {
    double share = at->stage == STAGE_WARM_UP && recipe->method.fits_flow ? 0.5 : 1;
    if (at->stage_updates == 0)
        return 0;
    if (recipe->steps) {
        double steps_left_at_start = (double)(recipe->steps - at->updates + at->stage_updates);
        return fmax((double)at->stage_updates / floor(share * steps_left_at_start),
                    progress_to_limit(recipe, now - at->stage_began));
    }
    double seconds = share * (deadline - at->stage_began);
    return seconds > 0 ? fmin(1, (now - at->stage_began) / seconds) : 1;
}

double budget_seconds_left(const Recipe *recipe, const Position *at, double now, double rate) {
    if (!recipe->steps)
        return fmax(0, 60 * recipe->minutes - now);
    double by_updates = rate ? (double)(recipe->steps - at->updates) / rate : 0;
    if (!recipe->most_minutes)
        return by_updates;
    double stages = at->stage == STAGE_WARM_UP && recipe->method.fits_flow ? 2 : 1;
    return fmin(by_updates, fmax(0, stages * stage_limit(recipe) - (now - at->stage_began)));
}
