// What an instruction asks for: which actions, on which things, where. A shallow reading of
// English.
#pragma once

#include "text/lexicon.h"
#include "text/wordpiece.h"

enum { MAX_MENTIONS = 12 }; // of things, of verbs, and of qualities along one axis

typedef struct {
    const char *text;
    Meaning meaning;
} Term;

typedef enum {
    ROLE_OBJECT, // "put the BOWL on the stove"
    ROLE_PLACE,  // "put the bowl on the STOVE"
    ROLE_DETAIL, // "the drawer of the CABINET", "wipe it with the SPONGE"
    ROLE_LOOSE,  // perhaps no thing at all: "is it WARM?"
} Role;

typedef struct {
    const char *text; // "soup bowl"
    const Term *terms;
    int count;
    Term name; // the term that says what it is: "bowl"
    Role role;
} Thing;

typedef struct {
    int count;
    int32_t senses[MAX_MENTIONS]; // each once, in order
} Qualities;

typedef struct {
    int thing_count, verb_count;
    Thing things[MAX_MENTIONS];
    Term verbs[MAX_MENTIONS];
    Qualities qualities[AXES];
    uint32_t relations; // a bit for each
    bool negated;
    bool unreadable; // too long, or not English
} Gist;

// `ignored` is the text_key of a word to leave out. The gist points into the arena and the tokens'
// texts.
tops_status gist_read(Arena *arena, const Lexicon *lexicon, const Tokens *tokens, uint64_t ignored,
                      Gist *gist, tops_error *error);
