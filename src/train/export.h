// From a trainer to the contents of a policy file.
#pragma once

#include "train/trainer.h"

// The file lives in the arena, and borrows from the trainer.
tops_status trainer_export(const Trainer *trainer, int64_t updates, Arena *arena, TensorFile *file,
                           tops_error *error);
