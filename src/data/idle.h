// A long motionless start teaches an arm to freeze, so it is trimmed.
#pragma once

#include "data/excerpt.h"

// Moves the start of each such take to just before its first motion, and adds a warning.
tops_status idle_trim(Excerpt *excerpt, int image_side, tops_error *error);
