// The English that embeddings get wrong. To MiniLM "open" is close to "close", and "door" to
// "window", as close as to their synonyms; so common words are listed with what they mean.
#pragma once

#include "text/table.h"

typedef enum {
    PART_OTHER,      // not listed: it may be a noun, an adjective or a verb
    PART_THING,      // "bowl"
    PART_CATEGORY,   // "container"
    PART_ACTION,     // "open"
    PART_QUALITY,    // "red", "left", "2"
    PART_RELATION,   // "under"
    PART_DETERMINER, // "the"
    PART_NEGATION,   // "never"
    PART_FILLER,     // "please"
    PART_END,        // past either end of the text
} Part;

typedef enum {
    ACTION_PUT,
    ACTION_TAKE,
    ACTION_REMOVE,
    ACTION_PUSH,
    ACTION_SLIDE,
    ACTION_PULL,
    ACTION_OPEN,
    ACTION_CLOSE,
    ACTION_START,
    ACTION_STOP,
    ACTION_TURN,
    ACTION_SWITCH,
    ACTION_PRESS,
    ACTION_POUR,
    ACTION_STACK,
    ACTION_GIVE,
    ACTION_THROW,
    ACTION_CONNECT, // the others have no names here
} Action;

typedef enum {
    RELATION_IN,
    RELATION_ON,
    RELATION_FROM,
    RELATION_UNDER,
    RELATION_BESIDE, // the others have no names here
} Relation;

// Qualities along one axis exclude each other.
typedef enum {
    AXIS_PLACE,
    AXIS_WAY,
    AXIS_SPIN,
    AXIS_COLOUR,
    AXIS_SIZE,
    AXIS_LABEL, // numbers and letters
    AXES,
} Axis;

#define ALL_CATEGORIES UINT32_MAX // what "object" covers

typedef struct {
    Part part;
    int32_t sense;       // the same for synonyms; an Action or a Relation, for those parts
    Axis axis;           // of a quality
    uint32_t categories; // a bit for each that a thing is in, or that a category word covers
} Meaning;

typedef struct {
    Table index;
    Meaning *meanings;
    int count;
} Lexicon;

tops_status lexicon_create(Arena *arena, Lexicon *lexicon, tops_error *error);

// `word` is in lower case. It may be a plural, or end in -ed or -ing.
Meaning lexicon_find(const Lexicon *lexicon, const char *word);

// From 0 for the same action, through those that can stand for each other, to 1.
float action_distance(int a, int b);
