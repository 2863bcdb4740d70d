#include "text/gist.h"

#include <ctype.h>
#include <string.h>

enum { MARGIN = 2 }; // terms of PART_END on each side, so that rules may look around freely

typedef struct {
    Arena *arena;
    Gist *gist;
    Role role;       // of the next thing
    bool determined; // "the" has begun a thing that is yet to be named
    bool in_aside;   // after "so that" or "in order to"

} Reader;

// Whether the term is one of these words, which have spaces between them.
static bool is(const Term *term, const char *words) {
    size_t length = strlen(term->text);
    for (const char *at = words; length && (at = strstr(at, term->text)); at++)
        if ((at == words || at[-1] == ' ') && (at[length] == ' ' || !at[length]))
            return true;
    return false;
}

static Part part_of(const Term *term) {
    return term->meaning.part;
}

static bool is_content(const Term *term) {
    return part_of(term) <= PART_CATEGORY;
}

static bool ends_in(const Term *term, const char *ending) {
    size_t length = strlen(term->text), ending_length = strlen(ending);
    return length > ending_length + 3 && strcmp(term->text + length - ending_length, ending) == 0;
}

// Drops hyphens, and spells out "n't". Other endings after an apostrophe say nothing.
static int list_terms(Arena *arena, const Lexicon *lexicon, const Tokens *tokens, uint64_t ignored,
                      Term *terms) {
    int count = 0;
    for (int i = 0; i < tokens->word_count; i++) {
        Term term = {.text = tokens->words[i]};
        Term next = {.text = i + 1 < tokens->word_count ? tokens->words[i + 1] : ""};
        if (count && is(&term, "' \u2019") && is(&next, "t s d m ll re ve")) {
            if (is(&next, "t")) {
                const char *verb = is(&terms[count - 1], "isn aren") ? "is"
                                   : is(&terms[count - 1], "don")    ? "do"
                                                                     : "would";
                terms[count - 1] = (Term){verb, {.part = PART_FILLER}};
                terms[count++] = (Term){"not", {.part = PART_NEGATION}};
            }
            i++;
            continue;
        }
        if (is(&term, "-") && isdigit((unsigned char)*next.text)) {
            const char *negative = arena_format(arena, "%s-", tokens->words[++i]);
            term.text = negative ? negative : "";
        }
        if (is(&term, "- _") || text_key(term.text) == ignored)
            continue;
        terms[count++] = (Term){term.text, lexicon_find(lexicon, term.text)};
    }
    return count;
}

// Some words mean something else among certain neighbours.
static Meaning meaning_in_context(const Lexicon *lexicon, const Term *term) {
    const Term *before = term - 1, *after = term + 1;
    bool follows_determiner = part_of(before) == PART_DETERMINER;
    if (part_of(term) == PART_ACTION && // "the switch", "the wooden cutting board"
        (follows_determiner || (ends_in(term, "ing") && is_content(after))))
        return (Meaning){.part = PART_OTHER};
    if (is(term, "can") && (follows_determiner || part_of(before) == PART_QUALITY))
        return (Meaning){.part = PART_OTHER};
    if ((is(term, "first") && follows_determiner) || (is(term, "one") && is_content(before)))
        return lexicon_find(lexicon, "1");
    if (is(term, "a") && is_content(before) && !is_content(after) && part_of(after) != PART_QUALITY)
        return (Meaning){PART_QUALITY, -1, .axis = AXIS_LABEL}; // "bin A"
    if (is(term, "but") && part_of(after) == PART_DETERMINER)
        return (Meaning){.part = PART_NEGATION};
    if (is(term, "hand") && is(after, "me us over it the"))
        return lexicon_find(lexicon, "give");
    if (is(term, "next close") && is(after, "to"))
        return lexicon_find(lexicon, "beside");
    if (is(term, "top") && !is_content(after) && part_of(after) != PART_QUALITY &&
        !is(after, "one"))
        return lexicon_find(lexicon, "on"); // "on top of", "the cabinet's top"
    if ((is(term, "in") && is(after, "order front")) ||
        (is(term, "right") && is(after, "now away")))
        return (Meaning){.part = PART_FILLER};
    return term->meaning;
}

// Returns whether there is room for one more.
static bool make_room(Gist *gist, int count) {
    gist->unreadable |= count == MAX_MENTIONS;
    return count < MAX_MENTIONS;
}

static void add_verb(Reader *reader, Term verb) {
    Gist *gist = reader->gist;
    if (make_room(gist, gist->verb_count))
        gist->verbs[gist->verb_count++] = verb;
}

static void keep_thing(Gist *gist, Thing thing) {
    if (make_room(gist, gist->thing_count))
        gist->things[gist->thing_count++] = thing;
}

static void add_quality(Gist *gist, Meaning quality) {
    Qualities *qualities = &gist->qualities[quality.axis];
    for (int i = 0; i < qualities->count; i++)
        if (qualities->senses[i] == quality.sense)
            return;
    if (make_room(gist, qualities->count))
        qualities->senses[qualities->count++] = quality.sense;
}

static Thing name_thing(Arena *arena, const Term *terms, int count, Role role) {
    Thing thing = {terms[0].text, terms, count, terms[count - 1], role};
    for (int i = 1; i < count; i++)
        thing.text = arena_format(arena, "%s %s", thing.text, terms[i].text);
    for (int i = count - 1; i >= 0 && part_of(&thing.name) == PART_OTHER; i--)
        if (part_of(&terms[i]) == PART_THING) // a "door handle" is of a door
            thing.name = terms[i];
    return thing;
}

// "A bottle of wine" is a wine bottle.
static void join_to_last_thing(Reader *reader, const Term *terms, int count) {
    Thing *last = &reader->gist->things[reader->gist->thing_count - 1];
    Term *joined = NEW(reader->arena, Term, count + last->count);
    if (!joined)
        return;
    memcpy(mempcpy(joined, terms, count * sizeof *terms), last->terms, last->count * sizeof *terms);
    *last = name_thing(reader->arena, joined, count + last->count, last->role);
}

static void add_thing(Reader *reader, const Term *terms, int count) {
    Gist *gist = reader->gist;
    if (gist->thing_count && is(terms - 1, "of") && is_content(terms - 2)) {
        join_to_last_thing(reader, terms, count);
        return;
    }
    Thing thing = name_thing(reader->arena, terms, count, reader->role);
    bool stands_alone = !reader->determined && reader->role == ROLE_OBJECT;
    if (part_of(&thing.name) == PART_OTHER && (stands_alone || reader->in_aside) &&
        !(part_of(terms - 1) == PART_ACTION || part_of(terms - 1) == PART_QUALITY))
        thing.role = ROLE_LOOSE;
    keep_thing(gist, thing);
}

// An unlisted verb shows by its place: "SITUATE the bowl", "UNSCREW lid".
static bool begins_with_verb(const Reader *reader, const Term *first, int count) {
    const Term *before = first - 1, *after = first + count;
    if (reader->determined || reader->role != ROLE_OBJECT || part_of(before) == PART_ACTION ||
        part_of(before) == PART_QUALITY || is_content(before))
        return false;
    if (part_of(before) == PART_END)
        return count > 1 ? part_of(first) == PART_OTHER || part_of(after) != PART_RELATION
                         : part_of(after) == PART_DETERMINER || is(after, "it up down at") ||
                               (part_of(first) == PART_OTHER && part_of(after) != PART_END &&
                                part_of(after) != PART_FILLER);
    return count == 1 && part_of(first) != PART_THING &&
           (part_of(after) == PART_DETERMINER || part_of(after) == PART_RELATION ||
            is(after, "it them up down"));
}

// Reads a run of content words, and returns how many it took.
static int read_content(Reader *reader, const Term *first) {
    int count = 1;
    while (is_content(first + count))
        count++;
    if (begins_with_verb(reader, first, count)) {
        add_verb(reader, (Term){first->text, {.part = PART_OTHER}});
        return 1;
    }
    const Term *last = first + count - 1;
    bool ends_with_verb = part_of(last) == PART_OTHER && ends_in(last, "ed") &&
                          (count > 1 || !reader->determined); // "I want the towel IRONED"
    if (count > ends_with_verb)
        add_thing(reader, first, count - ends_with_verb);
    if (ends_with_verb)
        add_verb(reader, *last);
    reader->role = ROLE_OBJECT;
    reader->determined = false;
    return count;
}

static bool last_verb_is(const Gist *gist, Action action) {
    const Term *last = gist->verb_count ? &gist->verbs[gist->verb_count - 1] : NULL;
    return last && part_of(last) == PART_ACTION && last->meaning.sense == (int32_t)action;
}

// "Turn ... on", "shut ... off" and "pull ... out" are actions, not places.
static bool read_particle(Reader *reader, const Term *term) {
    Gist *gist = reader->gist;
    const Term *after = term + 1;
    Term verb = is(term, "on")    ? (Term){"start", {PART_ACTION, .sense = ACTION_START}}
                : is(term, "off") ? (Term){"stop", {PART_ACTION, .sense = ACTION_STOP}}
                                  : (Term){"open", {PART_ACTION, .sense = ACTION_OPEN}};
    bool completes_verb =
        is(term, "on off")
            ? last_verb_is(gist, ACTION_TURN) || last_verb_is(gist, ACTION_SWITCH) ||
                  (is(term, "off") && last_verb_is(gist, ACTION_CLOSE))
            : is(term, "out") && !is(after, "of from") &&
                  (last_verb_is(gist, ACTION_PULL) || last_verb_is(gist, ACTION_SLIDE));
    bool is_state = is(term, "on off") && !gist->verb_count && // "I want the lamp on"
                    part_of(after) >= PART_FILLER && !is(after, "it them");
    gist->verb_count -= completes_verb;
    if (completes_verb || is_state)
        add_verb(reader, verb);
    return completes_verb || is_state;
}

static void read_relation(Reader *reader, const Term *term) {
    if (read_particle(reader, term) || (reader->in_aside && term->meaning.sense == RELATION_FROM))
        return;
    reader->gist->relations |= 1u << term->meaning.sense;
    reader->role = ROLE_PLACE;
}

static void read_filler(Reader *reader, const Term *term) {
    Gist *gist = reader->gist;

    const Term *after = term + 1;
    reader->in_aside |= is(term, "order so because");
    if (is(term, "to toward towards at")) {
        bool begins_thing = part_of(after) == PART_DETERMINER || part_of(after) == PART_QUALITY ||
                            (is_content(after) && part_of(after + 1) != PART_DETERMINER);
        reader->role = begins_thing ? ROLE_PLACE : ROLE_OBJECT;
    } else if (is(term, "one") && part_of(term - 1) == PART_QUALITY && gist->thing_count) {
        const Thing *last = &gist->things[gist->thing_count - 1]; // "the red cup on the blue ONE"
        keep_thing(gist, name_thing(reader->arena, last->terms, last->count, reader->role));
    } else if (is(term, "of with using")) {
        reader->role = reader->role == ROLE_OBJECT ? ROLE_DETAIL : reader->role;
    } else if (!is(term, "side hand")) { // "to the left-hand side of"
        reader->role = ROLE_OBJECT;
        reader->determined = false;
    }
}

// "Won't you open it?", "it is not open yet" and "it is not in the box" forbid nothing.
static bool asks_by_denying(const Term *negation) {
    const Term *verb = negation - 1, *later = negation + 1;
    if (is(verb, "is would") && part_of(verb - 1) == PART_END)
        return true;
    if (!is(verb, "is are") || !is(negation, "not"))
        return false;
    if (part_of(later) == PART_RELATION || is(later, "at"))
        return true;
    while (part_of(later) != PART_END && !is(later, "yet to be"))
        later++;
    return is(later, "yet");
}

// Returns how many terms it took.
static int read_term(Reader *reader, const Term *term) {
    switch (part_of(term)) {
    case PART_DETERMINER:
        reader->determined = true;
        return 1;
    case PART_ACTION:
        add_verb(reader, *term);
        reader->role = ROLE_OBJECT;
        reader->determined = false;
        return 1;
    case PART_QUALITY:
        add_quality(reader->gist, term->meaning);
        return 1;
    case PART_NEGATION:
        reader->gist->negated |= !asks_by_denying(term);
        return 1;
    case PART_RELATION:
        read_relation(reader, term);
        return 1;
    case PART_FILLER:

        read_filler(reader, term);
        return 1;
    default:
        return read_content(reader, term);
    }
}

// The shortest English words are words of other languages too, so they do not count.
static bool looks_english(const Term *terms, int count) {
    bool is_ascii = true;
    for (int i = 0; i < count; i++) {
        if (part_of(&terms[i]) != PART_OTHER && strlen(terms[i].text) > 2)
            return true;
        is_ascii &= (unsigned char)*terms[i].text < 128;
    }
    return is_ascii && count <= 2;
}

tops_status gist_read(Arena *arena, const Lexicon *lexicon, const Tokens *tokens, uint64_t ignored,
                      Gist *gist, tops_error *error) {
    Term *terms = NEW(arena, Term, tokens->word_count + 2 * MARGIN);
    TRY(arena_check(arena, error));
    terms += MARGIN;
    int count = list_terms(arena, lexicon, tokens, ignored, terms);
    for (int i = 0; i < MARGIN; i++)
        terms[-1 - i] = terms[count + i] = (Term){"", {.part = PART_END}};
    *gist = (Gist){.unreadable = tokens->truncated || !looks_english(terms, count)};
    for (int i = 0; i < count; i++)
        terms[i].meaning = meaning_in_context(lexicon, &terms[i]);
    Reader reader = {.arena = arena, .gist = gist};
    for (int i = 0; i < count;)
        i += read_term(&reader, &terms[i]);
    return arena_check(arena, error);
}
