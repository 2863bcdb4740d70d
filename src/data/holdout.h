// Setting a share of each task's episodes apart.
#pragma once

#include "data/excerpt.h"

// Marks the takes that are held out. Each has a `demo.task` below `task_count`.
tops_status holdout_choose(Excerpts excerpts, int task_count, double share, tops_error *error);
