#include "base/json.h"

json_t *json_object_of(const JsonField *fields) {
    json_t *object = json_object();
    bool failed = false;
    for (; fields->key; fields++)
        failed |= json_object_set_new(object, fields->key, fields->value) != 0;
    if (!failed)
        return object;
    json_decref(object);
    return NULL;
}

void json_add(json_t **array, json_t *value) {
    if (json_array_append_new(*array, value) == 0)
        return;
    json_decref(*array);
    *array = NULL;
}

json_t *json_texts(const char *const *texts, int count) {
    json_t *array = json_array();
    for (int i = 0; i < count; i++)
        json_add(&array, json_string(texts[i]));
    return array;
}

json_t *json_integers(const int64_t *values, int64_t count) {
    json_t *array = json_array();
    for (int64_t i = 0; i < count; i++)
        json_add(&array, json_integer(values[i]));
    return array;
}

json_t *json_real_or_null(double value) {
    return value ? json_real(value) : json_null();
}

json_t *json_text_or_null(const char *text) {
    return text ? json_string(text) : json_null();
}
