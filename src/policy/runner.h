// What the command needs of a runner beyond the public API.
#pragma once

#include "base/arena.h"
#include "base/image.h"

#include <tops/tops.h>

// As tops_runner_create, for a runner that is destroyed with the arena.
tops_status runner_open(Arena *arena, const tops_policy *policy, int threads, uint64_t seed,
                        tops_runner **runner, tops_error *error);

// Its pictures will come from a dataset's cache, already squeezed into squares.
void runner_expect_resized(tops_runner *runner);

// Its pictures will lie as the dataset's did only once they are flipped.
void runner_expect_flipped(tops_runner *runner, Flips flips);
