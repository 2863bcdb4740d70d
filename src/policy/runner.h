// What the command needs of a runner beyond the public API.
#pragma once

#include <tops/tops.h>

// Its pictures will come from a dataset's cache, already squeezed into squares.
void runner_expect_resized(tops_runner *runner);
