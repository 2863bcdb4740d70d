#include "text/mismatch.h"

#include <math.h>
#include <string.h>

// Costs, on the scale of MOST_MISMATCH.
#define SLIGHT 0.3f        // "soup bowl" for "bowl"
#define VAGUE 0.7f         // "container" for "bowl", or no verb for "open"
#define DOUBTFUL 2.0f      // two of these are too many
#define UNLIKE 3.0f        // too much, unless all else agrees
#define UNEXPLAINED 4.0f   // something that only one of the two asks for
#define CONTRADICTION 6.0f // "close" for "open"

static bool has_part(const Term *term, Part part) {
    return term->meaning.part == part;
}

static bool same_term(const Term *a, const Term *b) {
    if (a->meaning.part == b->meaning.part && !has_part(a, PART_OTHER))
        return a->meaning.sense == b->meaning.sense;
    return strcmp(a->text, b->text) == 0;
}

static bool mentions(const Thing *thing, const Term *term) {
    for (int i = 0; i < thing->count; i++)
        if (same_term(&thing->terms[i], term))
            return true;
    return false;
}

// The last of the thing's terms that the other lacks, or NULL.
static const Term *own_term(const Thing *thing, const Thing *other) {
    for (int i = thing->count - 1; i >= 0; i--)
        if (!mentions(other, &thing->terms[i]))
            return &thing->terms[i];
    return NULL;
}

static bool share_a_term(const Thing *a, const Thing *b) {
    for (int i = 0; i < a->count; i++)
        if (mentions(b, &a->terms[i]))
            return true;
    return false;
}

static bool covers(const Term *category, const Term *thing) {
    return has_part(category, PART_CATEGORY) && has_part(thing, PART_THING) &&
           (category->meaning.categories & thing->meaning.categories);
}

// Unrelated words have cosines near 0.25, and good synonyms reach 0.6.
static float unlikeness(Embedder *embedder, const char *a, const char *b) {
    float cosine = likeness(embedder, a, b);
    return UNLIKE * clamp((0.6f - cosine) / 0.3f, 0, 1) +
           DOUBTFUL * clamp((0.35f - cosine) / 0.1f, 0, 2);
}

// Of things with the same name: "tomato sauce" is not "fish sauce", but may be "pasta sauce".
static float description_cost(Embedder *embedder, const Thing *said, const Thing *known) {
    const Term *a = own_term(said, known), *b = own_term(known, said);
    if (!a || !b)
        return a || b ? SLIGHT : 0;
    if (covers(a, b) || covers(b, a))
        return VAGUE;
    if (has_part(a, PART_THING) && has_part(b, PART_THING))
        return CONTRADICTION;
    float cost = SLIGHT + unlikeness(embedder, a->text, b->text);
    return has_part(a, PART_THING) || has_part(b, PART_THING) ? cost + VAGUE
                                                              : fminf(cost, DOUBTFUL);
}

static float thing_cost(Embedder *embedder, const Thing *said, const Thing *known) {
    const Term *a = &said->name, *b = &known->name;
    if (same_term(a, b))
        return description_cost(embedder, said, known) +
               (strcmp(a->text, b->text) ? SLIGHT / 2 : 0);
    bool one_holds_other = mentions(said, b) || mentions(known, a); // "fridge door" for "fridge"
    if (has_part(a, PART_THING) && has_part(b, PART_THING))
        return one_holds_other ? DOUBTFUL + SLIGHT : CONTRADICTION;
    if ((covers(a, b) || covers(b, a)) && share_a_term(said, known))
        return VAGUE - SLIGHT; // "wine container" for "wine bottle"
    if (covers(a, b) && a->meaning.categories == ALL_CATEGORIES)
        return DOUBTFUL;
    if (covers(a, b) || (covers(b, a) && known->count == 1))
        return VAGUE + SLIGHT + (known->count > 1 ? SLIGHT : 0);
    float cost = unlikeness(embedder, said->text, known->text);
    if (said->role == ROLE_DETAIL && known->role == ROLE_DETAIL)
        cost /= 2; // it might have been left out altogether
    if (one_holds_other)
        return fminf(cost, VAGUE);
    bool both_listed = !has_part(a, PART_OTHER) && !has_part(b, PART_OTHER);
    return cost + (both_listed || has_part(a, PART_THING) ? VAGUE : 0);
}

static float role_cost(Role a, Role b) {
    bool swapped = (a == ROLE_PLACE) != (b == ROLE_PLACE) && a != ROLE_DETAIL && b != ROLE_DETAIL;
    return swapped ? VAGUE : 0;
}

// `least` is what the thing costs as the known thing that suits it best.
static float extra_thing_cost(const Thing *thing, float least) {
    float cost =
        1 + 1.5f * clamp(1 - least / UNLIKE, 0, 1) + 1.5f * has_part(&thing->name, PART_THING);
    return thing->role == ROLE_OBJECT  ? cost
           : thing->role == ROLE_PLACE ? cost + 1.5f
                                       : cost * 0.3f;
}

typedef struct {
    int said[MAX_MENTIONS], known[MAX_MENTIONS]; // each thing's partner, or -1
    float cost;
} Pairing;

// Cheapest pair first. A thing that suits another task's thing better costs more here.
static Pairing pair_things(Embedder *embedder, const Gist *said, const Gist *known,
                           const float *least) {
    float costs[MAX_MENTIONS][MAX_MENTIONS];
    for (int i = 0; i < said->thing_count; i++)
        for (int j = 0; j < known->thing_count; j++) {
            float cost = thing_cost(embedder, &said->things[i], &known->things[j]);
            costs[i][j] = cost + (cost - least[i]) / 2 +
                          role_cost(said->things[i].role, known->things[j].role);
        }
    Pairing pairing = {.cost = 0};
    memset(pairing.said, -1, sizeof pairing.said);
    memset(pairing.known, -1, sizeof pairing.known);
    for (int pairs = MIN(said->thing_count, known->thing_count); pairs > 0; pairs--) {
        int best_i = 0, best_j = 0;
        float best = INFINITY;
        for (int i = 0; i < said->thing_count; i++)
            for (int j = 0; j < known->thing_count; j++)
                if (pairing.said[i] < 0 && pairing.known[j] < 0 && costs[i][j] < best)
                    best = costs[best_i = i][best_j = j];
        pairing.said[best_i] = best_j;
        pairing.known[best_j] = best_i;
        pairing.cost += best;
    }
    return pairing;
}

static bool repeats_paired_thing(const Gist *gist, const int *partners, int thing) {
    for (int i = 0; i < gist->thing_count; i++)
        if (partners[i] >= 0 && same_term(&gist->things[i].name, &gist->things[thing].name))
            return true;
    return false;
}

// "Put the plate on the bowl", where the wording has the bowl on the plate.
static bool reverses_roles(const Gist *said, const Gist *known, const Pairing *pairing) {
    bool object_for_place = false, place_for_object = false;
    for (int i = 0; i < said->thing_count; i++) {
        Role role = said->things[i].role;
        Role other = pairing->said[i] < 0 ? role : known->things[pairing->said[i]].role;
        object_for_place |= role == ROLE_OBJECT && other == ROLE_PLACE;
        place_for_object |= role == ROLE_PLACE && other == ROLE_OBJECT;
    }
    return object_for_place && place_for_object;
}

static float things_cost(Embedder *embedder, const Gist *said, const Gist *known,
                         const float *least) {
    Pairing pairing = pair_things(embedder, said, known, least);
    bool is_bare = !said->verb_count && said->thing_count == 1; // nothing else speaks for the task
    float cost = pairing.cost * (is_bare ? 3 : 1);
    cost += reverses_roles(said, known, &pairing) ? UNLIKE : 0;
    for (int i = 0; i < said->thing_count; i++)
        if (!repeats_paired_thing(said, pairing.said, i))
            cost += extra_thing_cost(&said->things[i], least[i]);
    for (int j = 0; j < known->thing_count; j++)
        if (pairing.known[j] < 0)
            cost += known->things[j].role >= ROLE_DETAIL            ? VAGUE
                    : repeats_paired_thing(known, pairing.known, j) ? UNLIKE
                                                                    : UNEXPLAINED;
    return cost;
}

static bool is_action(const Term *verb, Action action) {
    return has_part(verb, PART_ACTION) && verb->meaning.sense == (int32_t)action;
}

static bool is_undoing(const Term *verb) {
    return strncmp(verb->text, "un", 2) == 0 || strncmp(verb->text, "dis", 3) == 0;
}

// From 0 to 1. `verb` is one gist's, and `gist` is the other.
static float nearest_verb(Embedder *embedder, const Term *verb, const Gist *gist) {
    float nearest = 1;
    for (const Term *other = gist->verbs; other < gist->verbs + gist->verb_count; other++) {
        if (has_part(verb, PART_ACTION) && has_part(other, PART_ACTION)) {
            nearest = fminf(nearest, action_distance(verb->meaning.sense, other->meaning.sense));
        } else if (is_undoing(verb) == is_undoing(other)) {
            float distance =
                clamp((0.7f - likeness(embedder, verb->text, other->text)) / 0.4f, 0, 1);
            // There is no end of words for putting, and a thing and its place say most of it.
            bool puts = is_action(verb, ACTION_PUT) || is_action(other, ACTION_PUT);
            nearest = fminf(nearest, puts && gist->thing_count > 1 ? distance / 4 : distance);
        }
    }
    return nearest;
}

// Taking hold of a thing goes without saying, when something is then done with it.
static bool is_implied(const Term *verb, const Gist *gist) {
    for (int i = 0; i < gist->verb_count && is_action(verb, ACTION_TAKE); i++)
        if (!is_action(&gist->verbs[i], ACTION_TAKE))
            return true;
    return false;
}

static float verbs_cost(Embedder *embedder, const Gist *said, const Gist *known) {
    if (!known->thing_count && (!said->verb_count || !known->verb_count))
        return UNEXPLAINED; // they have nothing to agree on
    float cost = 0;
    for (const Term *verb = known->verbs; verb < known->verbs + known->verb_count; verb++) {
        if (is_implied(verb, known))
            continue;
        cost += said->verb_count              ? UNLIKE * nearest_verb(embedder, verb, said)
                : is_action(verb, ACTION_PUT) ? SLIGHT
                                              : VAGUE;
    }
    for (const Term *verb = said->verbs; verb < said->verbs + said->verb_count; verb++) {
        if (is_implied(verb, said))
            continue;
        // A wording without a verb, such as "cup on plate", is taken to move something.
        bool moves = is_action(verb, ACTION_PUT) || is_action(verb, ACTION_TAKE);
        bool is_sure = has_part(verb, PART_ACTION) && (known->verb_count || !moves);
        float distance = nearest_verb(embedder, verb, known);
        cost += is_sure && distance == 1 ? UNEXPLAINED : distance;
    }
    return cost;
}

static int count_absent(const Qualities *qualities, const Qualities *from) {
    int absent = qualities->count;
    for (int i = 0; i < qualities->count; i++)
        for (int j = 0; j < from->count; j++)
            absent -= qualities->senses[i] == from->senses[j];
    return absent;
}

static float qualities_cost(const Gist *said, const Gist *known) {
    // "The black bowl" is likely the one bowl there is, but "the left bowl" is one of several.
    // "Up" and "down" are mostly idiom.
    static const float extra_costs[AXES] = {[AXIS_PLACE] = UNEXPLAINED,
                                            [AXIS_SPIN] = DOUBTFUL,
                                            [AXIS_COLOUR] = VAGUE,
                                            [AXIS_SIZE] = VAGUE,
                                            [AXIS_LABEL] = UNEXPLAINED};
    float cost = 0;
    for (int axis = 0; axis < AXES; axis++) {
        const Qualities *a = &said->qualities[axis], *b = &known->qualities[axis];
        int extra = count_absent(a, b), missing = count_absent(b, a);
        bool reordered = !extra && !missing && memcmp(a, b, sizeof *a) != 0;
        if ((extra && missing) || reordered)
            cost += CONTRADICTION;
        else
            cost += extra * extra_costs[axis] + (axis == AXIS_WAY ? 0 : missing);
    }
    return cost;
}

static bool only_takes(const Gist *gist) {
    for (const Term *verb = gist->verbs; verb < gist->verbs + gist->verb_count; verb++)
        if (!is_action(verb, ACTION_TAKE) && !is_action(verb, ACTION_REMOVE))
            return false;
    return gist->verb_count > 0;
}

// "In" or "on" often goes unsaid, though one is not the other.
static float relations_cost(const Gist *said, const Gist *known) {
    const uint32_t loose = 1u << RELATION_IN | 1u << RELATION_ON;
    // To take the cup on the shelf is to take it from the shelf.
    uint32_t idle = only_takes(said) && only_takes(known) ? loose | 1u << RELATION_FROM : 0;
    uint32_t extra = said->relations & ~known->relations & ~idle;
    uint32_t missing = known->relations & ~said->relations & ~idle;
    if ((extra & ~loose) || (extra && missing))
        return UNEXPLAINED;
    return extra ? VAGUE : missing & ~loose ? UNLIKE : missing ? SLIGHT : 0;
}

void mismatches(Embedder *embedder, const Gist *instruction, const Gist *wordings, int count,
                float *costs) {
    float least[MAX_MENTIONS];
    for (int i = 0; i < instruction->thing_count; i++) {
        least[i] = INFINITY;
        for (const Gist *known = wordings; known < wordings + count; known++)
            for (int j = 0; j < known->thing_count; j++)
                least[i] = fminf(least[i],
                                 thing_cost(embedder, &instruction->things[i], &known->things[j]));
    }
    for (const Gist *known = wordings; known < wordings + count; known++) {
        bool is_hopeless =
            instruction->unreadable || known->unreadable || instruction->negated != known->negated;
        float cost = things_cost(embedder, instruction, known, least) +
                     verbs_cost(embedder, instruction, known) + qualities_cost(instruction, known) +
                     relations_cost(instruction, known);
        // A wording that names no thing, such as "wave", has little to agree with.
        *costs++ = (known->thing_count ? cost : 2 * cost) + (is_hopeless ? CONTRADICTION : 0);
    }
}

void mismatch_prepare(Embedder *embedder, const Gist *wording) {
    for (const Thing *thing = wording->things; thing < wording->things + wording->thing_count;
         thing++) {
        embed(embedder, thing->text);
        for (int i = 0; i < thing->count; i++)
            embed(embedder, thing->terms[i].text);
    }
    for (int i = 0; i < wording->verb_count; i++)
        embed(embedder, wording->verbs[i].text);
}
