// MiniLM, or another uncased BERT that was trained for mean pooling.
#pragma once

#include "nn/passes.h"
#include "text/wordpiece.h"

enum { MAX_EMBEDDING_SIZE = 4096 };

// Immutable, so threads may share it.
typedef struct {
    int width, inner_width, layers, heads;
    float epsilon;
    uint64_t fingerprint; // of everything that decides its output
    Vocabulary vocabulary;
    const float *token_table, *position_table, *segment; // on the host
    const Backend *backend;
    Weights weights;
} Encoder;

// `model` is a folder or a name on the hub.
tops_status encoder_load(Arena *arena, const char *model, const Backend *backend, Encoder *encoder,
                         tops_error *error);

typedef struct {
    Tokens tokens;
    float *embedding; // (width): the mean of the tokens' outputs, at length 1
} Encoding;

// `text` is valid UTF-8.
tops_status encoder_run(Arena *arena, const Encoder *encoder, int threads, const char *text,
                        Encoding *encoding, tops_error *error);
