// Pretrained models, from the Hugging Face hub or from a folder.
#pragma once

#include "base/arena.h"

// The path of one file of a model. `model` is a folder, or a name on the hub, whose file is taken
// from the hub's usual cache folder, after a download if it is not there yet.
tops_status hub_file(Arena *arena, const char *model, const char *file, const char **path,
                     tops_error *error);
