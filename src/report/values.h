// JSON values for the page, on the terms of base/json.h.
#pragma once

#include "base/arena.h"
#include "base/json.h"

json_t *json_figure(double value); // null for NaN, which stands for "not known"
json_t *json_figures(const double *values, int64_t count);
json_t *json_floats(const float *values, int64_t count);

// Another reference to a member of the object, or null if it has none.
json_t *json_member(const json_t *object, const char *key);

// For an array that belongs to an arena, where a failure then shows.
void json_push(Arena *arena, json_t *array, json_t *value);
