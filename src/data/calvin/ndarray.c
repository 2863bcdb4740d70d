#include "data/calvin/ndarray.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

Dtype dtype_parse(Bytes name) {
    char text[10] = "";
    if (name.size < LENGTH(text))
        memcpy(text, name.data, name.size);
    const char *kind = text + strspn(text, "<>|=");
    if (!isalpha((unsigned char)*kind) || kind[1 + strspn(kind + 1, "0123456789")])
        return (Dtype){{'?', 0}, false};
    int size = (int)strtol(kind + 1, NULL, 10);
    return (Dtype){{*kind, *kind == 'U' ? 4 * size : size}, text[0] == '>'};
}

bool dtype_is_number(Dtype dtype) {
    NumberType type = dtype.type;
    return strchr("biuf", type.kind) && (type.size == 2 || type.size == 4 || type.size == 8 ||
                                         (type.size == 1 && type.kind != 'f'));
}

int64_t ndarray_count(const NdArray *array) {
    double count = 1;
    for (int axis = 0; axis < array->rank; axis++)
        count *= array->sizes[axis];
    return count > INT32_MAX ? -1 : (int64_t)count;
}

tops_status ndarray_check_size(const NdArray *array, tops_error *error) {
    int64_t count = ndarray_count(array);
    if (count < 0 || count * array->dtype.type.size != array->data.size)
        return FAIL(error, TOPS_ERROR_DATA,
                    "it is truncated or damaged: an array's %" PRId64 " bytes do not fit its shape",
                    array->data.size);
    return TOPS_OK;
}

// The header is a Python dictionary: {'descr': '<f8', 'fortran_order': False, 'shape': (2, 3), }
static const char *header_value(const char *header, const char *key) {
    const char *found = strstr(header, key);
    return found ? found + strlen(key) + strspn(found + strlen(key), ": ") : "";
}

static bool parse_sizes(const char *text, NdArray *array) {
    if (*text++ != '(')
        return false;
    for (char *end; isdigit((unsigned char)*text); text = end + strspn(end, ", ")) {
        if (array->rank == MAX_ARRAY_RANK)
            return false;
        array->sizes[array->rank++] = strtoll(text, &end, 10);
    }
    return *text == ')';
}

static tops_status parse_header(const char *header, NdArray *array, tops_error *error) {
    const char *type = header_value(header, "'descr'"),
               *order = header_value(header, "'fortran_order'");
    if (!*type || !*order || !parse_sizes(header_value(header, "'shape'"), array))
        return FAIL(error, TOPS_ERROR_DATA, "its .npy header is damaged, or has over %d axes",
                    MAX_ARRAY_RANK);
    array->is_fortran = *order == 'T';
    array->dtype = dtype_parse((Bytes){type + 1, (int64_t)strcspn(type + 1, "'")});
    return dtype_is_number(array->dtype) ? ndarray_check_size(array, error) : TOPS_OK;
}

tops_status npy_parse(Bytes file, NdArray *array, tops_error *error) {
    enum { VERSION_AT = 6, LENGTH_AT = 8, LONGEST_PREFIX = 12, LONGEST_HEADER = 4096 };
    const char *data = file.data;
    TRY(refuse_lfs_pointer(file, error));
    if (file.size < LONGEST_PREFIX || memcmp(data, "\x93NUMPY", VERSION_AT) != 0)
        return FAIL(error, TOPS_ERROR_DATA, "it is not a .npy file");
    int length_size = data[VERSION_AT] == 1 ? 2 : 4;
    int64_t length = (int64_t)load_bits(data + LENGTH_AT, length_size, false);
    int64_t start = LENGTH_AT + length_size + length;
    if (start > file.size)
        return FAIL(error, TOPS_ERROR_DATA, "it is truncated within its .npy header");
    char header[LONGEST_HEADER + 1] = "";
    memcpy(header, data + start - length, MIN(length, LONGEST_HEADER));
    *array = (NdArray){.data = {data + start, file.size - start}};
    return parse_header(header, array, error);
}

Bytes ndarray_element(const NdArray *array, int64_t index) {
    int64_t position = index;
    if (array->is_fortran) {
        position = 0;
        for (int axis = array->rank; axis-- > 0; index /= array->sizes[axis])
            position = position * array->sizes[axis] + index % array->sizes[axis];
    }
    int size = array->dtype.type.size;
    return (Bytes){(const char *)array->data.data + position * size, size};
}

double ndarray_number(const NdArray *array, int64_t index) {
    Dtype dtype = array->dtype;
    return number_from_bits(dtype.type, load_bits(ndarray_element(array, index).data,
                                                  dtype.type.size, dtype.big_endian));
}
