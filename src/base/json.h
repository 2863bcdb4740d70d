// Building JSON values. Each function takes over the references it is given, and a failed
// allocation anywhere inside a value makes the whole of it NULL, so one check at the end is enough.
#pragma once

#include "base/common.h"

#include <jansson.h>

typedef struct {
    const char *key;
    json_t *value;
} JsonField;

// json_fields({"name", json_string(name)}, {"size", json_integer(size)})
#define json_fields(...) json_object_of((const JsonField[]){__VA_ARGS__, {NULL, NULL}})
json_t *json_object_of(const JsonField *fields); // up to one with no key

void json_add(json_t **array, json_t *value);
json_t *json_texts(const char *const *texts, int count);
json_t *json_integers(const int64_t *values, int64_t count);
json_t *json_real_or_null(double value); // null for 0, which stands for "not known"
json_t *json_text_or_null(const char *text);
