// CALVIN's language annotations, each of which is one episode.
#pragma once

#include "data/dataset.h"

// Sets the dataset's episodes, at least one, and gives the time step at which each starts.
tops_status annotations_read(Arena *arena, const char *path, Dataset *dataset,
                             const int64_t **starts, tops_error *error);
