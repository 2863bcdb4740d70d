// Training as a person at a terminal meets it.
#pragma once

#include "train/train.h"

// Says what it chose, shows progress, and from then on takes a signal as a request for a
// checkpoint.
tops_status train_aloud(Arena *arena, TrainOptions options, TrainResult *result, tops_error *error);

void stop_at_once_on_signals(void); // for what follows training
