// Whether several datasets can be used together.
#pragma once

#include "data/excerpt.h"

tops_status check_distinct(const char *const *paths, int count, tops_error *error);

// Keys, shapes and cameras must agree; and, unless `mix`, rates and units.
tops_status check_agreement(Excerpts excerpts, bool mix, tops_error *error);
