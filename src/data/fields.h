// Working with any open dataset, with the checks that no format should repeat.
#pragma once

#include "data/dataset.h"
#include "data/spec.h"

const char *field_role_name(FieldRole role);

static inline const char *episode_task(const Episode *episode) {
    return episode->label ? episode->label : episode->task;
}

// The option --episodes, which may be NULL; and that range closed, if the dataset has it.
tops_status episodes_parse(const char *option, Range *range, tops_error *error);
tops_status episodes_fit(const Dataset *dataset, Range *range, tops_error *error);

// `counts` is a JSON object. Returns the count before. A failure shows in the arena.
int64_t count_one_more(Arena *arena, json_t *counts, const char *text);

// File names, and so messages, may be in any encoding, and JSON takes only UTF-8. NULL is null.
json_t *json_any_text(const char *text);

// Refuses what would not fit in memory.
tops_status allocate_frames(Arena *arena, int64_t frames, int64_t size, float **values,
                            tops_error *error);

// (frames, numbers in a frame), living as long as the arena.
tops_status read_whole_episode(Arena *arena, const Dataset *dataset, const Field *field,
                               int64_t episode, float **values, tops_error *error);

// If `status` is a failure, puts the key and the episode before its message. Returns `status`.
tops_status episode_context(tops_status status, const Dataset *dataset, const Field *field,
                            int64_t episode, tops_error *error);

// Whether a decoded frame can be resized, and is shaped as its camera is said to be.
tops_status camera_check_frame(const Field *camera, int64_t frame, Image image, tops_error *error);
