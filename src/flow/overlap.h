// How much the expansion directions depend on the data that they came from, and on the source.
#pragma once

#include "flow/schedule.h"

#include <tops/flow.h>

// From 0 for orthogonal subspaces to 1 for the same one. NaN if either has no directions.
double schedule_overlap(int size, const Schedule *a, const Schedule *b);

// Between the schedules of two halves of the episodes, for each of TOPS_FLOW_SPLITS random splits.
// `episodes` is (chunks.count). One episode cannot be split, and leaves `overlaps` as it was.
tops_status split_overlaps(const Source *source, Rows chunks, const int32_t *episodes, Rng rng,
                           int threads, double *overlaps, tops_error *error);
