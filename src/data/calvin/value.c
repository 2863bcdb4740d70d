#include "data/calvin/value.h"

#include "base/text.h"

#include <math.h>
#include <string.h>
#include <utf8proc.h>

static const Value nothing = {.kind = VALUE_OTHER};

static bool spells(Bytes bytes, const char *text) {
    return bytes.size == (int64_t)strlen(text) && memcmp(bytes.data, text, bytes.size) == 0;
}

static bool is_text(const Value *value, const char *text) {
    return value->kind == VALUE_TEXT && spells(value->bytes, text);
}

const Value *value_member(const Value *dict, const char *key) {
    for (int64_t i = dict->kind == VALUE_DICT ? dict->list.count - 2 : -1; i >= 0; i -= 2)
        if (is_text(dict->list.items[i], key))
            return dict->list.items[i + 1];
    return &nothing;
}

int64_t value_length(const Value *sequence) {
    if (sequence->kind == VALUE_ARRAY && sequence->array.rank > 0)
        return sequence->array.sizes[0];
    return sequence->kind == VALUE_LIST ? sequence->list.count : -1;
}

const Value *value_item(const Value *list, int64_t index) {
    return list->kind == VALUE_LIST && index < list->list.count ? list->list.items[index]
                                                                : &nothing;
}

static bool is_array(const Value *value, int rank) {
    return value->kind == VALUE_ARRAY && value->array.rank == rank;
}

static bool integer_in(const NdArray *array, int64_t index, int64_t *integer) {
    double number = dtype_is_number(array->dtype) ? ndarray_number(array, index) : NAN;
    if (number != floor(number) || fabs(number) > 0x1p53)
        return false;
    *integer = (int64_t)number;
    return true;
}

static bool integer_at(const Value *sequence, int64_t index, int64_t *integer) {
    if (is_array(sequence, 1))
        return integer_in(&sequence->array, index, integer);
    const Value *item = value_item(sequence, index);
    if (item->kind != VALUE_INTEGER)
        return is_array(item, 0) && integer_in(&item->array, 0, integer);
    *integer = item->integer;
    return true;
}

bool value_pair_at(const Value *sequence, int64_t index, int64_t pair[2]) {
    if (is_array(sequence, 2))
        return sequence->array.sizes[1] == 2 && integer_in(&sequence->array, 2 * index, &pair[0]) &&
               integer_in(&sequence->array, 2 * index + 1, &pair[1]);
    const Value *item = value_item(sequence, index);
    return value_length(item) == 2 && integer_at(item, 0, &pair[0]) &&
           integer_at(item, 1, &pair[1]);
}

// NumPy's text is UTF-32, padded with zeros.
static bool text_in(const NdArray *array, int64_t index, char *text) {
    if (array->dtype.type.kind != 'U')
        return false;
    Bytes stored = ndarray_element(array, index);
    int64_t length = 0;
    for (int64_t at = 0; at < stored.size; at += 4) {
        uint8_t bytes[4];
        int32_t point =
            (int32_t)load_bits((const char *)stored.data + at, 4, array->dtype.big_endian);
        if (point == 0)
            break;
        int64_t size = utf8proc_codepoint_valid(point) ? utf8proc_encode_char(point, bytes) : 0;
        if (size == 0 || length + size > MAX_INSTRUCTION_BYTES)
            return false;
        memcpy(text + length, bytes, size);
        length += size;
    }
    text[length] = '\0';
    return true;
}

bool value_text_at(const Value *sequence, int64_t index, char text[MAX_INSTRUCTION_BYTES + 1]) {
    if (is_array(sequence, 1))
        return text_in(&sequence->array, index, text);
    const Value *item = value_item(sequence, index);
    if (item->kind != VALUE_TEXT)
        return is_array(item, 0) && text_in(&item->array, 0, text);
    if (item->bytes.size > MAX_INSTRUCTION_BYTES)
        return false;
    *(char *)mempcpy(text, item->bytes.data, item->bytes.size) = '\0';
    return (int64_t)strlen(text) == item->bytes.size && text_is_utf8(text);
}

static tops_status fail_misshapen(tops_error *error) {
    return FAIL(error, TOPS_ERROR_DATA, "its pickle is damaged: it describes an object wrongly");
}

// `shape` is NULL for a scalar. An array of a kind that is never read becomes a VALUE_OTHER.
static tops_status make_array(const Value *dtype, const Value *shape, bool is_fortran,
                              const Value *data, Value *made, tops_error *error) {
    int64_t rank = shape ? value_length(shape) : 0;
    if (dtype->kind != VALUE_DTYPE || rank < 0)
        return fail_misshapen(error);
    if (dtype->dtype.type.kind == 'O' && data->kind == VALUE_LIST && rank <= 1) {
        *made = *data;
        made->list.capacity = made->list.count; // growing must not write into the shared items
        return TOPS_OK;
    }
    if (rank > MAX_ARRAY_RANK ||
        (!dtype_is_number(dtype->dtype) && dtype->dtype.type.kind != 'U')) {
        *made = nothing;
        return TOPS_OK;
    }
    if (data->kind != VALUE_BYTES)
        return fail_misshapen(error);
    NdArray array = {
        .dtype = dtype->dtype, .rank = (int)rank, .is_fortran = is_fortran, .data = data->bytes};
    for (int axis = 0; axis < rank; axis++)
        if (!integer_at(shape, axis, &array.sizes[axis]) || array.sizes[axis] < 0)
            return fail_misshapen(error);
    *made = (Value){.kind = VALUE_ARRAY, .array = array};
    return ndarray_check_size(&array, error);
}

// Protocol 2 has no bytes, so it writes them as text, a character for each.
static tops_status make_bytes(Arena *arena, int64_t *budget, const Value *text, Value *made,
                              tops_error *error) {
    if (text->kind != VALUE_TEXT || text->bytes.size > *budget)
        return fail_misshapen(error);
    *budget -= text->bytes.size;
    const uint8_t *from = text->bytes.data;
    uint8_t *bytes = NEW(arena, uint8_t, text->bytes.size);
    TRY(arena_check(arena, error));
    int64_t size = 0;
    for (int64_t i = 0; i < text->bytes.size; i++)
        if ((from[i] & 0xc0) == 0x80 && size > 0) // the second byte of a character in UTF-8
            bytes[size - 1] = (uint8_t)(bytes[size - 1] << 6 | (from[i] & 0x3f));
        else
            bytes[size++] = from[i];
    *made = (Value){.kind = VALUE_BYTES, .bytes = {bytes, size}};
    return TOPS_OK;
}

typedef struct Maker {
    const char *module, *name;
    enum { BLANK, DTYPE, SCALAR, BUFFER, LATIN_1, NO_BYTES } makes;
} Maker;

tops_status value_find_maker(Bytes module, Bytes name, Value *value, tops_error *error) {
    // NumPy 2 renamed numpy.core.
    static const Maker makers[] = {
        {"numpy", "ndarray", BLANK},
        {"numpy", "dtype", DTYPE},
        {"numpy.core.multiarray", "_reconstruct", BLANK},
        {"numpy._core.multiarray", "_reconstruct", BLANK},
        {"numpy.core.multiarray", "scalar", SCALAR},
        {"numpy._core.multiarray", "scalar", SCALAR},
        {"numpy.core.numeric", "_frombuffer", BUFFER},
        {"numpy._core.numeric", "_frombuffer", BUFFER},
        {"_codecs", "encode", LATIN_1},
        {"__builtin__", "bytes", NO_BYTES},
    };
    for (int i = 0; i < LENGTH(makers); i++)
        if (spells(module, makers[i].module) && spells(name, makers[i].name)) {
            *value = (Value){.kind = VALUE_MAKER, .maker = &makers[i]};
            return TOPS_OK;
        }
    return FAIL(error, TOPS_ERROR_UNSUPPORTED,
                "its pickle asks for %.*s.%.*s, and tops runs no code: save only dictionaries, "
                "lists, text, numbers and NumPy arrays in it",
                (int)MIN(module.size, 80), (const char *)module.data, (int)MIN(name.size, 80),
                (const char *)name.data);
}

tops_status value_make(Arena *arena, int64_t *budget, const Value *maker, const Value *arguments,
                       Value *made, tops_error *error) {
    if (maker->kind != VALUE_MAKER)
        return fail_misshapen(error);
    const Value *first = value_item(arguments, 0), *second = value_item(arguments, 1);
    const Value *order = value_item(arguments, 3);
    *made = nothing;
    switch (maker->maker->makes) {
    case BLANK: // its state follows
        break;
    case DTYPE:
        if (first->kind != VALUE_TEXT)
            return fail_misshapen(error);
        *made = (Value){.kind = VALUE_DTYPE, .dtype = dtype_parse(first->bytes)};
        break;
    case SCALAR:
        return make_array(first, NULL, false, second, made, error);
    case BUFFER:
        if (is_text(order, "C") || is_text(order, "F"))
            return make_array(second, value_item(arguments, 2), is_text(order, "F"), first, made,
                              error);
        break;
    case LATIN_1:
        return make_bytes(arena, budget, first, made, error);
    case NO_BYTES:
        *made = (Value){.kind = VALUE_BYTES, .bytes = {"", 0}};
    }
    return TOPS_OK;
}

// A state begins with a version. A dtype's goes on with its byte order, and an array's with its
// shape, dtype, order and data.
tops_status value_set_state(Value *value, const Value *state, tops_error *error) {
    if (value->kind == VALUE_DTYPE) {
        value->dtype.big_endian = is_text(value_item(state, 1), ">");
        return TOPS_OK;
    }
    int64_t is_fortran;
    if (value->kind != VALUE_OTHER || state->kind != VALUE_LIST ||
        !integer_at(state, 3, &is_fortran))
        return fail_misshapen(error);
    return make_array(value_item(state, 2), value_item(state, 1), is_fortran, value_item(state, 4),
                      value, error);
}
