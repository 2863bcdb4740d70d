// Three witnesses rank the tasks: the sentence embeddings, the classifiers, and a comparison word
// by word. Only the last can say that the best of them is still not what was asked for.
#include "text/judge.h"

#include "text/classifier.h"
#include "text/mismatch.h"
#include "text/recogniser.h"
#include "text/vectors.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_CANDIDATES = 256, CANDIDATES_A_TASK = 16, FRESH_TERMS = 64 };

// On the scale of mismatches.
#define COSINE_WEIGHT 3.f
#define LEAST_LEAD 0.15f // over the second task

static int by_falling_score(const void *first, const void *second) {
    const Ranked *a = first, *b = second;
    return a->score != b->score ? (a->score < b->score ? 1 : -1) : a->wording - b->wording;
}

// The wordings worth comparing word by word, each with its cosine.
static tops_status shortlist(Arena *arena, const Language *language, const float *embedding,
                             Ranked **candidates, int *count, tops_error *error) {
    Ranked *all = *candidates = NEW(arena, Ranked, language->wording_count);
    int *taken = NEW(arena, int, language->task_count),
        size = language->embedding_size;
    TRY(arena_check(arena, error));
    for (int32_t i = 0; i < language->wording_count; i++)
        all[i] = (Ranked){language->wordings[i].task, i,
                          vector_dot(embedding, language->embeddings + (int64_t)i * size, size)};
    qsort(all, language->wording_count, sizeof *all, by_falling_score);
    *count = 0;
    for (int i = 0; i < language->wording_count && *count < MAX_CANDIDATES; i++)
        if (taken[all[i].task]++ < CANDIDATES_A_TASK)
            all[(*count)++] = all[i];
    return TOPS_OK;
}

static tops_status compare_words(Embedder *embedder, const Language *language, const Tokens *said,
                                 const Ranked *candidates, int count, float *costs,
                                 tops_error *error) {
    Arena *arena = embedder->arena;
    const Recogniser *recogniser = language->recogniser;
    Gist instruction, *wordings = NEW(arena, Gist, count);
    TRY(gist_read(arena, &recogniser->lexicon, said, recogniser->tag, &instruction, error));
    for (int i = 0; i < count; i++) {
        Tokens tokens;
        TRY(tokenise(arena, &embedder->encoder->vocabulary,
                     language->wordings[candidates[i].wording].text, &tokens, error));
        TRY(gist_read(arena, &recogniser->lexicon, &tokens, recogniser->tag, &wordings[i], error));
    }
    mismatches(embedder, &instruction, wordings, count, costs);
    return embedder->status;
}

// Adds the other witnesses to each candidate's cosine.
static Ranking rank(const Language *language, const Ranked *candidates, int count,
                    const float *costs, const float *logits) {
    // Classifiers that saw one wording of each task have learnt little of what matters in it.
    float trust = 1.1f - (float)language->task_count / language->wording_count;
    Ranking nearest = {0};
    for (int i = 0; i < count; i++) {
        Ranked offer = candidates[i];
        offer.score = COSINE_WEIGHT * offer.score + trust * logits[offer.task] - costs[i];
        ranking_offer(&nearest, offer);
    }
    return nearest;
}

// The best task must also win on words alone: embeddings always lean one way, even where nothing in
// "press the button" says which. The confidence is its share of a softmax over the nearest tasks
// and "none of them".
static Verdict decide(Ranking nearest, const Ranked *candidates, int count, const float *costs) {
    const Ranked *best = nearest.best;
    float own = INFINITY, rival = INFINITY;
    for (int i = 0; i < count; i++) {
        float *least = candidates[i].task == best->task ? &own : &rival;
        *least = fminf(*least, costs[i]);
    }
    float odds = expf(own - MOST_MISMATCH);
    for (int i = 0; i < nearest.count; i++)
        odds += expf(best[i].score - best->score);
    bool leads = nearest.count == 1 || (own < rival && best[0].score - best[1].score > LEAST_LEAD);
    Outcome outcome = own >= MOST_MISMATCH ? MATCHES_NONE : leads ? MATCHES_ONE : MATCHES_SEVERAL;
    return (Verdict){outcome, 1 / odds, nearest};
}

tops_status judge_instruction(const Language *language, Device device, const char *instruction,
                              Verdict *verdict, float *embedding, tops_error *error) {
    SCOPED_ARENA(scratch);
    const Recogniser *recogniser = language->recogniser;
    Embedder embedder = {&scratch, .threads = device.threads, .stored = &recogniser->glossary,
                         .fresh = glossary_new(&scratch, FRESH_TERMS, language->embedding_size),
                         .error = error};
    float *logits = NEW(&scratch, float, language->task_count),
          costs[MAX_CANDIDATES];
    Encoding encoding;
    Ranked *candidates;
    int count;
    TRY(arena_check(&scratch, error));
    TRY(recogniser_encoder(language, device.backend, &embedder.encoder, error));
    TRY(encoder_run(&scratch, embedder.encoder, device.threads, instruction, &encoding, error));
    memcpy(embedding, encoding.embedding, language->embedding_size * sizeof(float));
    TRY(shortlist(&scratch, language, embedding, &candidates, &count, error));
    TRY(compare_words(&embedder, language, &encoding.tokens, candidates, count, costs, error));
    if (is_classified(language))
        classifier_add_logits(language, recogniser->classifier, embedding, logits);
    *verdict = decide(rank(language, candidates, count, costs, logits), candidates, count, costs);
    return TOPS_OK;
}
