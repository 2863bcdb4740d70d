#include "serve/reply.h"

#include <string.h>

static int append(void *context, const char *bytes, size_t size) {
    Reply *reply = context;
    int result = msgpack_sbuffer_write(&reply->bytes, bytes, size);
    reply->is_incomplete |= result != 0;
    return result;
}

void reply_begin(Reply *reply) {
    *reply = (Reply){.packer = {reply, append}, .bytes = reply->bytes};
    msgpack_sbuffer_clear(&reply->bytes);
}

void reply_free(Reply *reply) {
    msgpack_sbuffer_destroy(&reply->bytes);
}

void reply_plain_text(Reply *reply, const char *text) {
    reply->is_text = true;
    append(reply, text, strlen(text));
}

void reply_map(Reply *reply, int pairs) {
    msgpack_pack_map(&reply->packer, pairs);
}

void reply_string(Reply *reply, const char *text) {
    msgpack_pack_str_with_body(&reply->packer, text, strlen(text));
}

void reply_json(Reply *reply, const json_t *value) {
    msgpack_packer *packer = &reply->packer;
    const char *key;
    json_t *item;
    size_t index;
    if (json_is_object(value)) {
        reply_map(reply, (int)json_object_size(value));
        json_object_foreach ((json_t *)value, key, item) {
            reply_string(reply, key);
            reply_json(reply, item);
        }
    } else if (json_is_array(value)) {
        msgpack_pack_array(packer, json_array_size(value));
        json_array_foreach (value, index, item)
            reply_json(reply, item);
    } else if (json_is_string(value)) {
        reply_string(reply, json_string_value(value));
    } else if (json_is_integer(value)) {
        msgpack_pack_int64(packer, json_integer_value(value));
    } else if (json_is_real(value)) {
        msgpack_pack_double(packer, json_real_value(value));
    } else if (json_is_boolean(value)) {
        (json_is_true(value) ? msgpack_pack_true : msgpack_pack_false)(packer);
    } else {
        msgpack_pack_nil(packer);
    }
}

static void array_key(Reply *reply, KeyStyle style, const char *key) {
    if (style == KEYS_TEXT)
        reply_string(reply, key);
    else
        msgpack_pack_bin_with_body(&reply->packer, key, strlen(key));
}

void reply_array(Reply *reply, KeyStyle style, const float *values, const int *shape, int rank) {
    size_t bytes = sizeof(float);
    reply_map(reply, 4);
    array_key(reply, style, "__ndarray__");
    msgpack_pack_true(&reply->packer);
    array_key(reply, style, "dtype");
    reply_string(reply, "<f4");
    array_key(reply, style, "shape");
    msgpack_pack_array(&reply->packer, rank);
    for (int axis = 0; axis < rank; axis++) {
        msgpack_pack_int(&reply->packer, shape[axis]);
        bytes *= shape[axis];
    }
    array_key(reply, style, "data");
    msgpack_pack_bin_with_body(&reply->packer, values, bytes);
}
