#include "report/values.h"

#include <math.h>

json_t *json_figure(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *json_figures(const double *values, int64_t count) {
    json_t *array = json_array();
    for (int64_t i = 0; i < count; i++)
        json_add(&array, json_figure(values[i]));
    return array;
}

json_t *json_floats(const float *values, int64_t count) {
    json_t *array = json_array();
    for (int64_t i = 0; i < count; i++)
        json_add(&array, json_figure(values[i]));
    return array;
}

json_t *json_member(const json_t *object, const char *key) {
    json_t *member = json_object_get(object, key);
    return member ? json_incref(member) : json_null();
}

void json_push(Arena *arena, json_t *array, json_t *value) {
    arena->failed |= json_array_append_new(array, value) != 0;
}
