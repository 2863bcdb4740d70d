// Whether several datasets can be used together.
#pragma once

#include "data/excerpt.h"

// A rate or a size of 0 is unknown, and differs from none.
bool rates_differ(double a, double b);
bool units_differ(double size_a, double size_b);

tops_status check_distinct(const char *const *paths, int count, tops_error *error);

// Keys, shapes and cameras must agree; and, unless `mix`, rates and units.
tops_status check_agreement(Excerpts excerpts, bool mix, tops_error *error);
