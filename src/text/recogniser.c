#include "text/recogniser.h"

#include "text/vectors.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

// The one part of a language that changes: its text model, loaded by the first selector to need it.
typedef struct SharedEncoder {
    pthread_mutex_t lock;
    Arena arena;
    Encoder encoder;
    bool loaded;
} SharedEncoder;

static void close_shared(void *handle) {
    SharedEncoder *shared = handle;
    arena_free(&shared->arena);
    pthread_mutex_destroy(&shared->lock);
}

static tops_status make_shared(Arena *arena, Recogniser *recogniser, tops_error *error) {
    recogniser->shared = NEW(arena, SharedEncoder, 1);
    TRY(arena_check(arena, error));
    pthread_mutex_init(&recogniser->shared->lock, NULL);
    arena_defer(arena, close_shared, recogniser->shared);
    return arena_check(arena, error);
}

static tops_status load_trained_with(const Language *language, const Backend *backend,
                                     SharedEncoder *shared, tops_error *error) {
    const char *model = getenv("TOPS_TEXT_MODEL");
    model = model && *model ? model : language->model;
    TRY(encoder_load(&shared->arena, model, backend, &shared->encoder, error));
    if (shared->encoder.fingerprint != language->recogniser->fingerprint ||
        shared->encoder.width != language->embedding_size)
        return FAIL(error, TOPS_ERROR_DATA, "%s is not the model that this policy was trained with",
                    model);
    return TOPS_OK;
}

static tops_status share_encoder(const Language *language, const Backend *backend,
                                 const Encoder **encoder, tops_error *error) {
    SharedEncoder *shared = language->recogniser->shared;
    pthread_mutex_lock(&shared->lock);
    tops_status status =
        shared->loaded ? TOPS_OK : load_trained_with(language, backend, shared, error);
    shared->loaded = status == TOPS_OK;
    if (!shared->loaded) {
        arena_free(&shared->arena);
        error_append(error, " (TOPS_TEXT_MODEL can name its folder; known wordings need no model)");
    }
    pthread_mutex_unlock(&shared->lock);
    *encoder = &shared->encoder;
    return error_context(status, error, "a new instruction needs the text model");
}

tops_status recogniser_learn(Arena *arena, Language *language, Recogniser *recogniser,
                             uint64_t seed, Device device, tops_error *error) {
    (void)seed;
    SCOPED_ARENA(model);
    Encoder encoder;
    tops_status status = encoder_load(&model, language->model, device.backend, &encoder, error);
    if (status != TOPS_OK) {
        error_append(error, " (`--text-model FOLDER` names one, and `--text-model none` trains "
                            "without a text model)");
        return status;
    }
    int size = language->embedding_size = encoder.width;
    float *embeddings = NEW(arena, float, (int64_t)language->wording_count *size);
    TRY(arena_check(arena, error));
    for (int64_t i = 0; i < language->wording_count; i++) {
        SCOPED_ARENA(scratch);
        Encoding encoding;
        TRY(encoder_run(&scratch, &encoder, device.threads, language->wordings[i].text, &encoding,
                        error));
        memcpy(embeddings + i * size, encoding.embedding, size * sizeof(float));
    }
    language->embeddings = embeddings;
    recogniser->fingerprint = encoder.fingerprint;
    return make_shared(arena, recogniser, error);
}

void recogniser_save(const Language *language, TensorFile *file) {
    tensors_add(file, "language.fingerprint", TENSOR_I32, SHAPE(2),
                &language->recogniser->fingerprint);
    tensors_add(file, "language.embeddings", TENSOR_F32,
                SHAPE(language->wording_count, language->embedding_size), language->embeddings);
}

tops_status recogniser_load(Arena *arena, const TensorFile *file, Language *language,
                            Recogniser *recogniser, tops_error *error) {
    const void *data;
    TRY(tensors_find(file, "language.fingerprint", TENSOR_I32, &SHAPE(2), &data, error));
    memcpy(&recogniser->fingerprint, data, sizeof recogniser->fingerprint);
    Shape shape = SHAPE(language->wording_count, -1);
    TRY(tensors_find(file, "language.embeddings", TENSOR_F32, &shape, &data, error));
    if (shape.sizes[1] < 1 || shape.sizes[1] > MAX_EMBEDDING_SIZE ||
        !all_finite(data, shape_count(shape)))
        return FAIL(error, TOPS_ERROR_DATA, "its embeddings are invalid");
    language->embedding_size = (int)shape.sizes[1];
    language->embeddings = arena_copy(arena, data, shape_count(shape), sizeof(float));
    return make_shared(arena, recogniser, error);
}

tops_status recogniser_judge(const Language *language, Device device, const char *instruction,
                             Verdict *verdict, float *embedding, tops_error *error) {
    SCOPED_ARENA(scratch);
    const Encoder *encoder;
    Encoding encoding;
    TRY(share_encoder(language, device.backend, &encoder, error));
    TRY(encoder_run(&scratch, encoder, device.threads, instruction, &encoding, error));
    int size = language->embedding_size;
    memcpy(embedding, encoding.embedding, size * sizeof(float));
    Ranking ranking = {0};
    for (int32_t i = 0; i < language->wording_count; i++) {
        float cosine = vector_dot(embedding, language->embeddings + (int64_t)i * size, size);
        ranking_offer(&ranking, (Ranked){language->wordings[i].task, i, cosine});
    }
    float best = ranking.best[0].score, second = ranking.count > 1 ? ranking.best[1].score : 0;
    int outcome = best < 0.75f            ? MATCHES_NONE
                  : best - second < 0.05f ? MATCHES_SEVERAL
                                          : MATCHES_ONE;
    *verdict = verdict_of(&ranking, outcome, clamp(best, 0, 1));
    return TOPS_OK;
}
