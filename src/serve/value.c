// msgpack-c's parser, with our own builder. Its ready-made one allocates whatever a header
// declares, so five bytes could ask for 96 GiB, and it stops at a nesting of 32.
#include "serve/value.h"

#include <string.h>

enum { MAX_VALUES = 1 << 18, MAX_NESTING = 64 };

#define MSGPACK_EMBED_STACK_SIZE MAX_NESTING
#include <msgpack/unpack.h>
#include <msgpack/unpack_define.h>

typedef struct {
    Arena *arena;
    int64_t values; // declared so far
    Value *spare;   // what is left of the last block
    int64_t spare_count;
} Builder;

static int open_container(Builder *builder, ValueKind kind, int64_t count, Value *value) {
    builder->values += count;
    if (builder->values > MAX_VALUES)
        return -1;
    if (count > builder->spare_count) {
        builder->spare_count = MAX(count, BLOCK_VALUES);
        builder->spare = NEW(builder->arena, Value, builder->spare_count);
        if (!builder->spare)
            return -1;
    }
    *value = (Value){kind, .items = builder->spare};
    builder->spare += count;
    builder->spare_count -= count;
    return 0;
}

static int set(Value *value, Value to) {
    *value = to;
    return 0;
}

static int add_item(Value *list, Value item) {
    return set(&list->items[list->size++], item);
}

static int add_pair(Value *map, Value key, Value item) {
    Value *pair = map->items + 2L * map->size++;
    pair[0] = key;
    return set(&pair[1], item);
}

#define build_root(builder) ((Value){0})
#define build_nil(builder, value) set(value, (Value){0})
#define build_ext(builder, start, bytes, size, value) build_nil(builder, value)
#define build_double(builder, x, value) set(value, (Value){VALUE_NUMBER, .number = (x)})
#define build_float build_double
#define build_int8 build_double
#define build_int16 build_double
#define build_int32 build_double
#define build_int64 build_double
#define build_uint8 build_double
#define build_uint16 build_double
#define build_uint32 build_double
#define build_uint64 build_double
#define build_true(builder, value) build_double(builder, 1, value)
#define build_false(builder, value) build_double(builder, 0, value)
#define build_str(builder, start, bytes, size, value)                                              \
    set(value, (Value){VALUE_STRING, size, .string = (size) ? (bytes) : ""})
#define build_bin build_str
#define build_array(builder, count, value) open_container(builder, VALUE_LIST, count, value)
#define build_map(builder, count, value) open_container(builder, VALUE_MAP, 2L * (count), value)
#define build_array_item(builder, list, item) add_item(list, item)
#define build_map_item(builder, map, key, item) add_pair(map, key, item)

#define msgpack_unpack_struct(name) struct parser##name
#define msgpack_unpack_func(result, name) static inline result parser##name
#define msgpack_unpack_callback(name) build##name
#define msgpack_unpack_object Value
#define msgpack_unpack_user Builder
#include <msgpack/unpack_template.h>

tops_status value_unpack(Arena *arena, Bytes message, Tree *tree, tops_error *error) {
    struct parser_context parser;
    parser_init(&parser);
    parser.user = (Builder){arena, 0, tree->first_block, BLOCK_VALUES};
    size_t used = 0;
    int result = message.size ? parser_execute(&parser, message.data, message.size, &used) : 0;
    TRY(arena_check(arena, error));
    if (parser.user.values > MAX_VALUES)
        return FAIL(error, TOPS_ERROR_DATA,
                    "the message has over %d values: send pictures as arrays, not lists",
                    MAX_VALUES);
    if (result == MSGPACK_UNPACK_NOMEM_ERROR)
        return FAIL(error, TOPS_ERROR_DATA, "the message is nested over %d deep", MAX_NESTING);
    if (result == 0)
        return FAIL(error, TOPS_ERROR_DATA, "the message is msgpack that is cut short");
    tree->root = parser_data(&parser);
    if (result < 0 || (int64_t)used < message.size || tree->root.kind != VALUE_MAP)
        return FAIL(error, TOPS_ERROR_DATA, "the message is not one msgpack map");
    return TOPS_OK;
}

bool value_is(const Value *value, ValueKind kind) {
    return value && value->kind == kind;
}

static bool has_bytes(const Value *value, const char *bytes, size_t size) {
    return value_is(value, VALUE_STRING) && value->size == size &&
           memcmp(value->string, bytes, size) == 0;
}

bool value_equals(const Value *value, const char *text) {
    return has_bytes(value, text, strlen(text));
}

static const Value *get(const Value *map, const char *key, size_t size) {
    for (int64_t i = 0; value_is(map, VALUE_MAP) && i < map->size; i++)
        if (has_bytes(&map->items[2 * i], key, size))
            return &map->items[2 * i + 1];
    return NULL;
}

const Value *value_get(const Value *map, const char *key) {
    return get(map, key, strlen(key));
}

const Value *value_find(const Value *map, const char *path) {
    const Value *found = value_get(map, path);
    const char *slash = strchr(path, '/');
    return found || !slash ? found : value_find(get(map, path, slash - path), slash + 1);
}
