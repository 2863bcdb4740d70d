// The weights that a run begins with.
#pragma once

#include "train/trainer.h"

// The parent's if there is one. Otherwise random, with any ResNet's from `vision_model`: a name on
// the hub, a folder, "none", or NULL for the usual one.
tops_status trainer_start(Trainer *trainer, const char *vision_model, tops_error *error);
