#include "text/glossary.h"

#include "text/vectors.h"

#include <string.h>

enum { KEY_HALVES = 2 }; // a key is stored as two 32-bit numbers

Glossary glossary_new(Arena *arena, int capacity, int size) {
    return (Glossary){0,
                      capacity,
                      size,
                      table_new(arena, capacity),
                      NEW(arena, uint64_t, capacity),
                      NEW(arena, float, (int64_t)capacity * size)};
}

static const float *add(Glossary *glossary, uint64_t key, const float *vector) {
    int32_t row = glossary->count++;
    glossary->keys[row] = key;
    table_set(glossary->index, key, row);
    return memcpy(glossary->vectors + (int64_t)row * glossary->size, vector,
                  glossary->size * sizeof(float));
}

void glossary_save(const Glossary *glossary, TensorFile *file) {
    tensors_add(file, "language.glossary.keys", TENSOR_I32, SHAPE(glossary->count, KEY_HALVES),
                glossary->keys);
    tensors_add(file, "language.glossary.vectors", TENSOR_F32,
                SHAPE(glossary->count, glossary->size), glossary->vectors);
}

tops_status glossary_load(Arena *arena, const TensorFile *file, int size, Glossary *glossary,
                          tops_error *error) {
    Shape shape = SHAPE(-1, KEY_HALVES);
    const void *keys;
    const float *vectors;
    TRY(tensors_find(file, "language.glossary.keys", TENSOR_I32, &shape, &keys, error));
    int64_t count = shape.sizes[0];
    TRY(tensors_floats(file, "language.glossary.vectors", SHAPE(count, size), &vectors, error));
    *glossary = glossary_new(arena, (int)count, size);
    TRY(arena_check(arena, error));
    for (int64_t row = 0; row < glossary->capacity; row++) {
        uint64_t key;
        memcpy(&key, (const char *)keys + row * sizeof key, sizeof key);
        add(glossary, key, vectors + row * size);
    }
    return TOPS_OK;
}

const float *embed(Embedder *embedder, const char *text) {
    Glossary *fresh = &embedder->fresh;
    uint64_t key = text_key(text);
    const Glossary *glossaries[] = {embedder->stored, fresh};
    for (int i = 0; i < LENGTH(glossaries); i++) {
        int64_t row = glossaries[i] ? table_find(glossaries[i]->index, key) : -1;
        if (row >= 0)
            return glossaries[i]->vectors + row * glossaries[i]->size;
    }
    if (embedder->status != TOPS_OK)
        return NULL;
    SCOPED_ARENA(scratch);
    bool has_room = fresh->count < fresh->capacity;
    Encoding encoding;
    embedder->status = encoder_run(has_room ? &scratch : embedder->arena, embedder->encoder,
                                   embedder->threads, text, &encoding, embedder->error);
    if (embedder->status != TOPS_OK)
        return NULL;
    return has_room ? add(fresh, key, encoding.embedding) : encoding.embedding;
}

float likeness(Embedder *embedder, const char *a, const char *b) {
    const float *first = embed(embedder, a), *second = embed(embedder, b);
    return first && second ? vector_dot(first, second, embedder->encoder->width) : 0;
}
