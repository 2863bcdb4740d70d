// What a language learns and stores in order to judge new instructions.
#pragma once

#include "text/glossary.h"
#include "text/language.h"
#include "text/lexicon.h"

typedef struct Recogniser {
    Table known;
    // The rest is there only with a text model.
    uint64_t fingerprint; // the model's
    uint64_t tag;         // the text_key of a word that says nothing of the tasks, or 0
    Lexicon lexicon;
    Glossary glossary;
    const float *classifier; // NULL unless the language is_classified
    struct SharedEncoder *shared;
} Recogniser;

// These fill in the recogniser, and the embeddings of a language that has its model and wordings.
tops_status recogniser_learn(Arena *arena, Language *language, Recogniser *recogniser,
                             uint64_t seed, Device device, tops_error *error);
tops_status recogniser_load(Arena *arena, const TensorFile *file, Language *language,
                            Recogniser *recogniser, tops_error *error);
void recogniser_save(const Language *language, TensorFile *file);

// Loads the text model if no selector has yet.
tops_status recogniser_encoder(const Language *language, const Backend *backend,
                               const Encoder **encoder, tops_error *error);
