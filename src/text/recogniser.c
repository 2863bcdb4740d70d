#include "text/recogniser.h"

#include "text/classifier.h"
#include "text/mismatch.h"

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

static tops_status make_unstored_parts(Arena *arena, Recogniser *recogniser, tops_error *error) {
    TRY(lexicon_create(arena, &recogniser->lexicon, error));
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

tops_status recogniser_encoder(const Language *language, const Backend *backend,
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

// Some datasets end every task with a tag, such as "demo" or "v2". It is an unlisted word that ends
// most tasks, after various words, none of which makes it the name of a thing.
static tops_status find_tag(const Language *language, const Vocabulary *vocabulary,
                            Recogniser *recogniser, tops_error *error) {
    SCOPED_ARENA(scratch);
    int tasks = language->task_count;
    Table endings = table_new(&scratch, 2L * tasks);
    TRY(arena_check(&scratch, error));
    for (int task = 0; task < tasks; task++) {
        SCOPED_ARENA(texts);
        Tokens tokens;
        TRY(tokenise(&texts, vocabulary, language->wordings[task].text, &tokens, error));
        if (tokens.word_count < 2)
            continue;
        const char *last = tokens.words[tokens.word_count - 1];
        const char *before = tokens.words[tokens.word_count - 2];
        Part leading = lexicon_find(&recogniser->lexicon, before).part;
        if (lexicon_find(&recogniser->lexicon, last).part != PART_OTHER ||
            leading == PART_DETERMINER || leading == PART_QUALITY || leading == PART_ACTION)
            continue;
        uint64_t word = text_key(last), pair = word + text_key(before);
        int32_t uses = MAX(table_find(endings, word), 0) + 1;
        int32_t pair_uses = MAX(table_find(endings, pair), 0) + 1;
        table_set(endings, word, uses);
        table_set(endings, pair, pair_uses);
        if (uses > tasks / 2 && pair_uses < uses)
            recogniser->tag = word;
    }
    return TOPS_OK;
}

// Embeds each wording, and for the glossary its things and verbs.
static tops_status embed_wordings(Arena *arena, Language *language, Recogniser *recogniser,
                                  const Encoder *encoder, int threads, tops_error *error) {
    enum { MOST_TERMS = 4096, TERMS_A_WORDING = 16 };
    int size = language->embedding_size = encoder->width;
    int64_t count = language->wording_count;
    float *embeddings = NEW(arena, float, count * size);
    Embedder embedder = {.encoder = encoder, .threads = threads, .error = error};
    embedder.fresh = glossary_new(arena, (int)MIN(count * TERMS_A_WORDING, MOST_TERMS), size);
    TRY(arena_check(arena, error));
    for (int64_t i = 0; i < count; i++) {
        SCOPED_ARENA(scratch);
        Encoding encoding;
        Gist gist;
        TRY(encoder_run(&scratch, encoder, threads, language->wordings[i].text, &encoding, error));
        memcpy(embeddings + i * size, encoding.embedding, size * sizeof(float));
        TRY(gist_read(&scratch, &recogniser->lexicon, &encoding.tokens, recogniser->tag, &gist,
                      error));
        embedder.arena = &scratch;
        if (embedder.fresh.count < embedder.fresh.capacity)
            mismatch_prepare(&embedder, &gist);
        TRY(embedder.status);
    }
    language->embeddings = embeddings;
    recogniser->glossary = embedder.fresh;
    return TOPS_OK;
}

tops_status recogniser_learn(Arena *arena, Language *language, Recogniser *recogniser,
                             uint64_t seed, Device device, tops_error *error) {
    SCOPED_ARENA(model);
    Encoder encoder;
    tops_status status = encoder_load(&model, language->model, device.backend, &encoder, error);
    if (status != TOPS_OK) {
        error_append(error, " (`--text-model FOLDER` names one, and `--text-model none` trains "
                            "without a text model)");
        return status;
    }
    recogniser->fingerprint = encoder.fingerprint;
    TRY(make_unstored_parts(arena, recogniser, error));
    TRY(find_tag(language, &encoder.vocabulary, recogniser, error));
    TRY(embed_wordings(arena, language, recogniser, &encoder, device.threads, error));
    return is_classified(language)
               ? classifier_learn(arena, language, seed, device, &recogniser->classifier, error)
               : TOPS_OK;
}

// A hash is stored as two 32-bit numbers.
#define HASH_SHAPE SHAPE(2)

void recogniser_save(const Language *language, TensorFile *file) {
    const Recogniser *recogniser = language->recogniser;
    tensors_add(file, "language.fingerprint", TENSOR_I32, HASH_SHAPE, &recogniser->fingerprint);
    tensors_add(file, "language.tag", TENSOR_I32, HASH_SHAPE, &recogniser->tag);
    tensors_add(file, "language.embeddings", TENSOR_F32,
                SHAPE(language->wording_count, language->embedding_size), language->embeddings);
    glossary_save(&recogniser->glossary, file);
    if (is_classified(language))
        classifier_save(language, recogniser->classifier, file);
}

static tops_status load_hash(const TensorFile *file, const char *name, uint64_t *hash,
                             tops_error *error) {
    const void *data;
    TRY(tensors_find(file, name, TENSOR_I32, &HASH_SHAPE, &data, error));
    memcpy(hash, data, sizeof *hash);
    return TOPS_OK;
}

tops_status recogniser_load(Arena *arena, const TensorFile *file, Language *language,
                            Recogniser *recogniser, tops_error *error) {
    TRY(load_hash(file, "language.fingerprint", &recogniser->fingerprint, error));
    TRY(load_hash(file, "language.tag", &recogniser->tag, error));
    const void *data;
    Shape shape = SHAPE(language->wording_count, -1);
    TRY(tensors_find(file, "language.embeddings", TENSOR_F32, &shape, &data, error));
    if (shape.sizes[1] < 1 || shape.sizes[1] > MAX_EMBEDDING_SIZE ||
        !all_finite(data, shape_count(shape)))
        return FAIL(error, TOPS_ERROR_DATA, "its embeddings are invalid");
    language->embedding_size = (int)shape.sizes[1];
    language->embeddings = arena_copy(arena, data, shape_count(shape), sizeof(float));
    TRY(glossary_load(arena, file, language->embedding_size, &recogniser->glossary, error));
    if (is_classified(language))
        TRY(classifier_load(arena, file, language, &recogniser->classifier, error));
    return make_unstored_parts(arena, recogniser, error);
}
