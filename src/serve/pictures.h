// From the pictures that a client sends to those that the policy's dataset held.
#pragma once

#include "serve/array.h"

typedef struct {
    bool flips_rows, flips_columns;
    bool is_padded; // with bars that make it up to another aspect ratio
} PictureChange;

// `wanted` is the policy's input. What is no picture is passed on, for the runner to refuse.
tops_status pictures_convert(Arena *arena, const Array *sent, PictureChange change,
                             const tops_input *wanted, tops_input *input, tops_error *error);
