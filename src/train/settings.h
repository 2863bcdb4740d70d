// What must not change while a run is under way. Threads, the device and paths may.
#pragma once

#include "train/trainer.h"

json_t *settings_describe(const Trainer *trainer, const char *vision_model);

// Fails with the first difference, as in "its seed is 0, not 1".
tops_status settings_compare(const json_t *theirs, json_t *ours, tops_error *error);
