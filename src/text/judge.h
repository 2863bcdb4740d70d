// Which task an instruction means, when it is not a known wording.
#pragma once

#include "text/ranking.h"

typedef enum { MATCHES_ONE, MATCHES_NONE, MATCHES_SEVERAL } Outcome;

typedef struct {
    Outcome outcome;
    float confidence;
    Ranking nearest;
} Verdict;

// The language has a text model. Writes the instruction's embedding too.
tops_status judge_instruction(const Language *language, Device device, const char *instruction,
                              Verdict *verdict, float *embedding, tops_error *error);
