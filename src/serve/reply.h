// A message on its way to a client.
#pragma once

#include "base/common.h"

#include <jansson.h>
#include <msgpack.h>

typedef struct {
    msgpack_packer packer;
    msgpack_sbuffer bytes;
    bool is_text;       // and not msgpack
    bool is_incomplete; // memory ran out
} Reply;

// Empties it, keeping its memory. A reply starts as zeros, and stays where it is.
void reply_begin(Reply *reply);
void reply_free(Reply *reply);

void reply_plain_text(Reply *reply, const char *text);

void reply_map(Reply *reply, int pairs);
void reply_string(Reply *reply, const char *text);
void reply_json(Reply *reply, const json_t *value);

// A NumPy array. openpi's clients know it by binary keys, and vla-eval's by text.
typedef enum { KEYS_BINARY, KEYS_TEXT } KeyStyle;
void reply_array(Reply *reply, KeyStyle style, const float *values, const int *shape, int rank);
