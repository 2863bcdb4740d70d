// The best few of many wordings, at most one for each task.
#pragma once

#include "text/language.h"

enum { MAX_RANKED = 3 };

typedef struct {
    int32_t task, wording;
    float score;
} Ranked;

typedef struct {
    int count;
    Ranked best[MAX_RANKED]; // highest score first, and the earlier of equals
} Ranking;

static inline void ranking_offer(Ranking *ranking, Ranked offer) {
    Ranked *best = ranking->best;
    if (ranking->count == MAX_RANKED && offer.score <= best[MAX_RANKED - 1].score)
        return;
    int place = 0;
    while (place < ranking->count && best[place].task != offer.task)
        place++;
    if (place < ranking->count && offer.score <= best[place].score)
        return;
    if (place == MAX_RANKED)
        place--;
    else if (place == ranking->count)
        ranking->count++;
    for (; place > 0 && best[place - 1].score < offer.score; place--)
        best[place] = best[place - 1];
    best[place] = offer;
}
