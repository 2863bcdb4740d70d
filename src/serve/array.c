#include "serve/array.h"

#include "data/media/media.h"

#include <string.h>

static Array doubles(const double *numbers, int rank, int64_t count) {
    return (Array){(const uint8_t *)numbers, 'f', 8, .rank = rank, {count}, count};
}

static tops_status read_list(Arena *arena, const Value *list, Array *array, tops_error *error) {
    double *numbers = NEW(arena, double, list->size);
    TRY(arena_check(arena, error));
    for (uint32_t i = 0; i < list->size; i++) {
        if (list->items[i].kind != VALUE_NUMBER)
            return FAIL(error, TOPS_ERROR_OBSERVATION, "item %u of the list is not a number", i);
        numbers[i] = list->items[i].number;
    }
    *array = doubles(numbers, 1, list->size);
    return TOPS_OK;
}

static tops_status read_type(const Value *dtype, Array *array, tops_error *error) {
    static const char *const known[] = {"f4", "f8", "b1", "u1", "u2", "u4",
                                        "u8", "i1", "i2", "i4", "i8"};
    for (int i = 0; value_is(dtype, VALUE_STRING) && dtype->size == 3 && i < LENGTH(known); i++)
        if (dtype->string[0] && strchr("<>|", dtype->string[0]) &&
            memcmp(dtype->string + 1, known[i], 2) == 0) {
            array->is_big_endian = dtype->string[0] == '>';
            array->kind = known[i][0];
            array->item_size = known[i][1] - '0';
            return TOPS_OK;
        }
    return FAIL(error, TOPS_ERROR_OBSERVATION,
                "its dtype is '%.*s', not float32, float64, an integer or a boolean",
                VALUE_SHOWN(dtype));
}

static tops_status read_shape(const Value *shape, Array *array, tops_error *error) {
    if (!value_is(shape, VALUE_LIST) || shape->size > TOPS_MAX_RANK)
        return FAIL(error, TOPS_ERROR_OBSERVATION, "its shape is not a list of at most %d sizes",
                    TOPS_MAX_RANK);
    array->rank = (int)shape->size;
    array->count = 1;
    for (int axis = 0; axis < array->rank; axis++) {
        double size = shape->items[axis].kind == VALUE_NUMBER ? shape->items[axis].number : 0;
        if (!(size >= 1 && size * (double)array->count <= INT32_MAX) || size != (int)size)
            return FAIL(error, TOPS_ERROR_OBSERVATION, "axis %d of its shape is empty or invalid",
                        axis);
        array->count *= array->shape[axis] = (int64_t)size;
    }
    return TOPS_OK;
}

static tops_status decode_picture(Arena *arena, const Value *data, Array *array,
                                  tops_error *error) {
    Image image;
    tops_status status =
        media_decode_picture(arena, (Bytes){data->string, data->size}, &image, error);
    TRY(status == TOPS_ERROR_DATA ? TOPS_ERROR_OBSERVATION : status);
    *array = (Array){image.pixels,
                     'u',
                     1,
                     .rank = 3,
                     .shape = {image.height, image.width, 3},
                     .count = 3L * image.height * image.width,
                     .row_bytes = image.stride};
    return TOPS_OK;
}

tops_status array_read(Arena *arena, const Value *value, Array *array, tops_error *error) {
    const Value *data = value_get(value, "data");
    const Value *scalar = value_get(value, "__npgeneric__") ? data : value;
    if (value_is(scalar, VALUE_NUMBER)) {
        *array = doubles(&scalar->number, 0, 1);
        return TOPS_OK;
    }
    if (value_is(value, VALUE_LIST))
        return read_list(arena, value, array, error);

    bool is_image = value_get(value, "__image__");
    if (!value_is(data, VALUE_STRING) || !(is_image || value_get(value, "__ndarray__")))
        return FAIL(error, TOPS_ERROR_OBSERVATION, "it is not an array, a list or a number");
    if (is_image && !value_equals(value_get(value, "format"), "raw"))
        return decode_picture(arena, data, array, error);
    *array = (Array){.data = (const uint8_t *)data->string};
    TRY(read_type(value_get(value, "dtype"), array, error));
    TRY(read_shape(value_get(value, "shape"), array, error));
    if (array->count * array->item_size != data->size)
        return FAIL(error, TOPS_ERROR_OBSERVATION,
                    "it has %u bytes, and its shape and dtype need %ld", data->size,
                    (long)(array->count * array->item_size));
    return TOPS_OK;
}

double array_number(const Array *array, int64_t index) {
    int size = array->item_size, unused_bits = 64 - 8 * size;
    const uint8_t *bytes = array->data + index * size;
    union {
        uint64_t bits;
        float f4;
        double f8;
    } item = {0};
    for (int i = 0; i < size; i++)
        item.bits = item.bits << 8 | bytes[array->is_big_endian ? i : size - 1 - i];
    if (array->kind == 'f')
        return size == 4 ? item.f4 : item.f8;
    if (array->kind == 'i')
        return (double)((int64_t)(item.bits << unused_bits) >> unused_bits);
    return (double)item.bits;
}
