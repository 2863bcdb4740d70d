// From the pictures that a client sends to the dense ones that a runner takes.
#pragma once

#include "serve/array.h"

// `wanted` is the policy's input. `is_padded` means with bars, up to another aspect ratio. What is
// no picture is passed on, for the runner to refuse.
tops_status pictures_convert(Arena *arena, const Array *sent, bool is_padded,
                             const tops_input *wanted, tops_input *input, tops_error *error);
