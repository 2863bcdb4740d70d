// Embeddings of single words and short phrases. A policy stores those of its own wordings, so that
// judging an instruction has only the instruction's to compute.
#pragma once

#include "base/safetensors.h"
#include "text/encoder.h"

typedef struct Glossary {
    int count, capacity, size;
    Table index;
    uint64_t *keys; // (capacity)
    float *vectors; // (capacity, size)
} Glossary;

// Looks in `stored`, then in `fresh`, which keeps what had to be computed while it has room.
// A failure is remembered, and its embedding is NULL.
typedef struct {
    Arena *arena;
    const Encoder *encoder;
    int threads;
    const Glossary *stored; // may be NULL
    Glossary fresh;
    tops_status status;
    tops_error *error;
} Embedder;

Glossary glossary_new(Arena *arena, int capacity, int size); // check the arena before using it
void glossary_save(const Glossary *glossary, TensorFile *file);
tops_status glossary_load(Arena *arena, const TensorFile *file, int size, Glossary *glossary,
                          tops_error *error);

const float *embed(Embedder *embedder, const char *text);
float likeness(Embedder *embedder, const char *a, const char *b); // their cosine
