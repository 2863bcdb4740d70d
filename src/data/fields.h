// Reading the fields of any open dataset, with the checks that no format should repeat.
#pragma once

#include "data/dataset.h"

const char *field_role_name(FieldRole role);

// Refuses what would not fit in memory.
tops_status allocate_frames(Arena *arena, int64_t frames, int64_t size, float **values,
                            tops_error *error);

// (frames, numbers in a frame), living as long as the arena.
tops_status read_whole_episode(Arena *arena, const Dataset *dataset, const Field *field,
                               int64_t episode, float **values, tops_error *error);

// If `status` is a failure, puts the key and the episode before its message. Returns `status`.
tops_status episode_context(tops_status status, const Dataset *dataset, const Field *field,
                            int64_t episode, tops_error *error);

// Up to the rounding of a side, as between 854 × 480 and 1280 × 720.
bool same_aspect(int64_t height_a, int64_t width_a, int64_t height_b, int64_t width_b);

// Whether a decoded frame can be resized, and is shaped as its camera is said to be.
tops_status camera_check_frame(const Field *camera, int64_t frame, Image image, tops_error *error);
