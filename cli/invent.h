// Made-up demonstrations, for timing.
#pragma once

#include "train/trainer.h"

// With the data's sizes as in `sizes`, but one task: more change neither a call's work nor an
// update's.
tops_status invent_lesson(Arena *arena, const RecipeOptions *recipe, const NetworkConfig *sizes,
                          Device device, Lesson **lesson, tops_error *error);

const uint8_t *invent_pixels(Arena *arena, int64_t count);
