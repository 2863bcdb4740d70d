// BERT's uncased tokeniser.
#pragma once

#include "text/table.h"

enum { MAX_TOKENS = 256 }; // with the two that frame a text

typedef struct {
    int count;
    Table ids;
    int32_t unknown, start, end;
} Vocabulary;

typedef struct {
    int count, word_count;
    int32_t ids[MAX_TOKENS];
    const char *words[MAX_TOKENS]; // in lower case and without accents; punctuation stands alone
    bool truncated;
} Tokens;

// `lines` is the text of vocab.txt.
tops_status vocabulary_parse(Arena *arena, const char *lines, Vocabulary *vocabulary,
                             tops_error *error);

// `text` is valid UTF-8. The words' texts lie in the arena.
tops_status tokenise(Arena *arena, const Vocabulary *vocabulary, const char *text, Tokens *tokens,
                     tops_error *error);
