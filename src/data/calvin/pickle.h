// Reading a pickle as data. No code is run, and nothing here recurses.
#pragma once

#include "data/calvin/value.h"

// Takes protocols 2 to 5. The values point into `pickle`, and may hold themselves.
tops_status pickle_parse(Arena *arena, Bytes pickle, const Value **root, tops_error *error);
