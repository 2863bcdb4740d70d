// Which episodes a policy has learned from, so that `predict` can leave them out however the data
// has since been moved, split or added to.
#pragma once

#include "data/demos.h"

typedef struct {
    int64_t count;
    const uint64_t *marks; // a hash of each, in order
} SeenEpisodes;

bool seen_has(SeenEpisodes seen, const Demos *demos, const Demo *demo);

// Stores the demonstrations together with the `earlier` ones.
void seen_save(const Demos *demos, SeenEpisodes earlier, TensorFile *file);
tops_status seen_load(Arena *arena, const TensorFile *file, SeenEpisodes *seen, tops_error *error);
