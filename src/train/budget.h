// How a run's updates or minutes are shared between its stages.
#pragma once

#include "train/checkpoint.h"

// How far through its share a learning stage is, from 0 to 1. Each makes at least one update.
// `now` and the `deadline` of a run of fixed minutes are on the run's clock.
double budget_progress(const Recipe *recipe, const Position *at, double now, double deadline);

// Of the whole run, at this many updates a second. 0 if it needs the rate, and that is 0.
double budget_seconds_left(const Recipe *recipe, const Position *at, double now, double rate);
