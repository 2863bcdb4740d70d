// What must not change while a run is under way. Threads, the device and paths may.
#pragma once

#include "train/trainer.h"

json_t *settings_describe(const Trainer *trainer, const char *vision_model);
