// From what the user asked for to everything that a trainer needs.
#pragma once

#include "train/trainer.h"

typedef struct {
    const char *const *datasets;
    int dataset_count;
    Description description;
    RecipeOptions recipe;
    Device device;
    int decoding_threads;   // if more than the device's
    const char *text_model; // a name on the hub, a folder, "none", or NULL for the usual one
    const char *wordings;   // a CSV file, or NULL
    const char *init;       // a policy file, or NULL
    bool forget;            // the policy's tasks may be missing from the data
} LessonOptions;

tops_status lesson_prepare(Arena *arena, const LessonOptions *options, Lesson *lesson,
                           tops_error *error);
