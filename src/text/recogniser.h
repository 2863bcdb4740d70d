// The part of a language that tells which task a new instruction means.
#pragma once

#include "text/encoder.h"
#include "text/ranking.h"

typedef struct Recogniser {
    Table known;
    // The rest is there only with a text model.
    uint64_t fingerprint;
    struct SharedEncoder *shared;
} Recogniser;

enum { NEAREST_SHOWN = 3 };

typedef struct {
    enum { MATCHES_ONE, MATCHES_NONE, MATCHES_SEVERAL } outcome;
    float confidence;
    int count;
    Ranked nearest[NEAREST_SHOWN];
} Verdict;

static inline Verdict verdict_of(const Ranking *ranking, int outcome, float confidence) {
    Verdict verdict = {outcome, confidence, MIN(ranking->count, NEAREST_SHOWN), {{0}}};
    for (int i = 0; i < verdict.count; i++)
        verdict.nearest[i] = ranking->best[i];
    return verdict;
}

// These fill in the recogniser, and the embeddings of a language that has its model and wordings.
tops_status recogniser_learn(Arena *arena, Language *language, Recogniser *recogniser,
                             uint64_t seed, Device device, tops_error *error);
tops_status recogniser_load(Arena *arena, const TensorFile *file, Language *language,
                            Recogniser *recogniser, tops_error *error);
void recogniser_save(const Language *language, TensorFile *file);

// Loads the text model if no selector has yet. Writes the instruction's embedding too.
tops_status recogniser_judge(const Language *language, Device device, const char *instruction,
                             Verdict *verdict, float *embedding, tops_error *error);
