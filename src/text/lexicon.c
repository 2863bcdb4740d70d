// Each list holds senses with spaces between them, and a sense holds synonyms joined by slashes.
#include "text/lexicon.h"

#include <ctype.h>
#include <string.h>
#include <xxhash.h>

static const char determiners[] =
    "the a an this these those my your our his her its their some any another each every both all";

static const char negations[] = "not never no cannot without except avoid dont instead";

static const char fillers[] =
    "i me we us you he she they it them itself there here what which who where when how why that "
    "and or but then so if as once after before while until because also too just now yet still "
    "already again first next please thanks thank robot of with to toward towards at for by about "
    "over away is are was were be been being am do does did done have has had having can could may "
    "might must shall should will would get got want need require like wish prefer request ask "
    "think know tell see check remember mind help let try make ensure sure able possible supposed "
    "ready go going gone went come proceed begin continue belong keep find found locate approach "
    "use order way task better good very well one ones other side hand spot room space number";

// In the order of Relation.
static const char relations[] =
    "in/into/inside/within on/onto/upon/atop from/off/out/outside under/underneath/beneath/below "
    "beside/near/nearby/alongside above between behind around through against";

// In the order of Action.
static const char actions[] =
    "put/place/set/lay/laid/drop/deposit/position/insert/store/stow/leave/rest/move/transfer/"
    "bring/carry/arrange/load/return "
    "take/took/taken/pick/grab/grasp/grip/lift/raise/hold/fetch/retrieve remove/extract "
    "push/shove/nudge/sweep slide/slid/drag/shift pull/draw/tug open close/shut "
    "start/activate/enable/ignite stop/deactivate/disable/extinguish/cancel turn/rotate/twist/spin "
    "switch/toggle/power press/hit/click pour/fill stack/pile give/given/pass throw/toss/discard "
    "connect/plug/attach disconnect/unplug/detach wipe/clean/scrub wash/rinse cut/slice/chop fold "
    "tighten loosen increase decrease/reduce flip/invert tilt shake stir/mix squeeze hang lock tie "
    "peel break/smash knock touch wave weigh paint write eat look/watch sort count";

static const char *const qualities[AXES] = {
    [AXIS_PLACE] = "top/upper/topmost/uppermost/highest middle/center/centre/central "
                   "bottom/lower/lowest left/leftmost right/rightmost front back/rear",
    [AXIS_WAY] = "up/upward/upwards down/downward/downwards forward/forwards backward/backwards",
    [AXIS_SPIN] = "clockwise counterclockwise/anticlockwise",
    [AXIS_COLOUR] = "red orange yellow green blue cyan purple/violet magenta pink brown black "
                    "white grey/gray silver gold",
    [AXIS_SIZE] = "small/smaller/smallest/little/tiny big/bigger/biggest/large/larger/largest/huge "
                  "medium long/longer short/shorter tall/taller",
    [AXIS_LABEL] = "1 2/two/second 3/three/third 4/four/fourth 5/five/fifth 6/six/sixth 7/seven "
                   "8/eight 9/nine 10/ten",
};

// Everyday things, and the words that cover them. A word of two common meanings is left out.
static const struct {
    const char *categories, *things;
} everyday[] = {
    {"container receptacle vessel dish tableware", "bowl plate cup/mug/tumbler glass"},
    {"container receptacle vessel holder",
     "bottle/flask jar jug/pitcher kettle/teapot pot/saucepan pan/skillet/wok tray basket/hamper "
     "box/carton/crate bin/tub/trash/garbage/wastebasket/dustbin bucket/pail bag/sack/pouch vase "
     "tube/vial beaker envelope colander/strainer/sieve suitcase backpack wallet/purse barrel"},
    {"furniture surface", "table/desk/tabletop/counter/countertop/workbench"},
    {"furniture unit storage", "cabinet/cupboard/closet/wardrobe"},
    {"furniture unit storage holder", "shelf/shelves/rack/bookshelf/bookcase"},
    {"furniture", "chair/stool/seat/bench sofa/couch bed ladder piano"},
    {"compartment section receptacle container", "drawer slot"},
    {"appliance device machine surface",
     "stove/cooker/cooktop oven microwave fridge/refrigerator freezer toaster dishwasher blender"},
    {"appliance device machine",
     "fan lamp/light/bulb/lightbulb heater television/tv radio speaker laptop/computer tablet "
     "phone/smartphone monitor/screen keyboard mouse remote camera printer charger/adapter battery "
     "clock headphones/earphones flashlight/torch"},
    {"food product ingredient snack",
     "bread/toast/loaf sandwich cake/muffin/cupcake pie cookie/biscuit/cracker doughnut/donut "
     "chocolate candy/sweets chips/crisps cereal rice pasta/noodles egg cheese butter yogurt "
     "meat/steak chicken sausage bacon fish shrimp sushi pizza burger/hamburger soup salad pudding "
     "jam honey sauce ketchup mustard mayonnaise salt sugar flour dough"},
    {"fruit food produce", "apple banana lemon lime pear peach plum grape strawberry/strawberries "
                           "cherry/cherries mango kiwi pineapple melon/watermelon avocado"},
    {"vegetable food produce", "carrot potato tomato onion garlic pepper cucumber corn broccoli "
                               "lettuce cabbage eggplant/aubergine mushroom pumpkin bean"},
    {"drink beverage liquid", "water milk juice coffee tea soda/coke/cola beer wine oil vinegar"},
    {"tool utensil instrument",
     "knife/knives fork spoon/teaspoon/tablespoon spatula ladle whisk tongs chopstick straw "
     "scissors hammer/mallet screwdriver wrench/spanner pliers drill tweezers pipette funnel brush "
     "broom mop dustpan shovel sponge pen/marker pencil crayon eraser ruler stapler tape glue key "
     "toothbrush comb razor"},
    {"shape piece part",
     "block/cube/brick ball/sphere cylinder cone pyramid ring peg/pin puck dice "
     "screw/bolt nut nail gear wheel cable/wire/cord rope/string chain coin card"},
    {"toy", "doll car truck train boat airplane/plane bear duck dog cat dinosaur balloon"},
    {"fabric textile clothing laundry",
     "towel/cloth/rag/napkin shirt trousers/pants/jeans shorts skirt sweater sock shoe/boot "
     "hat/cap glove scarf belt jacket/coat blanket pillow/cushion curtain mat/rug"},
    {"", "door/gate window wall floor/ground sink faucet/tap toilet mirror lid/cover button "
         "knob/dial lever socket/outlet hook hanger book/notebook paper plant flower candle soap"},
};

static const char any_thing[] = "object thing item";

static const struct {
    Action a, b;
    float distance;
} related[] = {
    {ACTION_PUSH, ACTION_SLIDE, 0.05f},  {ACTION_PUSH, ACTION_PRESS, 0.05f},
    {ACTION_TAKE, ACTION_REMOVE, 0.05f}, {ACTION_PULL, ACTION_SLIDE, 0.1f},
    {ACTION_PULL, ACTION_OPEN, 0.2f},    {ACTION_PUT, ACTION_STACK, 0.2f},
    {ACTION_PUT, ACTION_THROW, 0.2f},    {ACTION_SWITCH, ACTION_PRESS, 0.2f},
    {ACTION_PUT, ACTION_PUSH, 0.25f},    {ACTION_PUT, ACTION_SLIDE, 0.25f},
    {ACTION_SLIDE, ACTION_OPEN, 0.3f},   {ACTION_SLIDE, ACTION_CLOSE, 0.3f},
    {ACTION_PUSH, ACTION_CLOSE, 0.3f},   {ACTION_TAKE, ACTION_GIVE, 0.3f},
    {ACTION_PUT, ACTION_GIVE, 0.3f},     {ACTION_PUT, ACTION_CONNECT, 0.3f},
    {ACTION_PUT, ACTION_POUR, 0.4f},
};

float action_distance(int a, int b) {
    for (int i = 0; i < LENGTH(related); i++) {
        int first = related[i].a, second = related[i].b;
        if ((first == a && second == b) || (first == b && second == a))
            return related[i].distance;
    }
    return a != b;
}

enum { MAX_WORDS = 2048, LONGEST_LISTED = 24 };

// Numbers the senses from `meaning.sense`, and returns the next number.
static int32_t add_list(Lexicon *lexicon, const char *list, Meaning meaning) {
    while (*list) {
        size_t length = strcspn(list, " /");
        uint64_t key = XXH3_64bits(list, length);
        int32_t place = table_find(lexicon->index, key);
        if (place < 0) {
            table_set(lexicon->index, key, place = lexicon->count++);
            lexicon->meanings[place] = meaning;
        }
        lexicon->meanings[place].categories |= meaning.categories;
        list += length;
        meaning.sense += *list != '/';
        list += *list != '\0';
    }
    return meaning.sense;
}

tops_status lexicon_create(Arena *arena, Lexicon *lexicon, tops_error *error) {
    *lexicon =
        (Lexicon){table_new(arena, MAX_WORDS), NEW(arena, Meaning, MAX_WORDS), 0};
    TRY(arena_check(arena, error));
    add_list(lexicon, determiners, (Meaning){.part = PART_DETERMINER});
    add_list(lexicon, negations, (Meaning){.part = PART_NEGATION});
    add_list(lexicon, fillers, (Meaning){.part = PART_FILLER});
    add_list(lexicon, relations, (Meaning){.part = PART_RELATION});
    add_list(lexicon, actions, (Meaning){.part = PART_ACTION});
    for (int axis = 0; axis < AXES; axis++)
        add_list(lexicon, qualities[axis], (Meaning){PART_QUALITY, .axis = axis});
    int32_t sense =
        add_list(lexicon, any_thing, (Meaning){PART_CATEGORY, .categories = ALL_CATEGORIES});
    for (int i = 0; i < LENGTH(everyday); i++) {
        sense = add_list(lexicon, everyday[i].categories,
                         (Meaning){PART_CATEGORY, sense, .categories = 1u << i});
        sense = add_list(lexicon, everyday[i].things,
                         (Meaning){PART_THING, sense, .categories = 1u << i});
    }
    return TOPS_OK;
}

static Meaning find_spelling(const Lexicon *lexicon, const char *word, size_t length) {
    int32_t place = table_find(lexicon->index, XXH3_64bits(word, length));
    return place < 0 ? (Meaning){.part = PART_OTHER} : lexicon->meanings[place];
}

// Of "sliding" or "dropped", whose stems are "slid" and "dropp".
static Meaning find_verb(const Lexicon *lexicon, const char *word, size_t stem) {
    char with_e[LONGEST_LISTED + 1];
    *(char *)mempcpy(with_e, word, stem) = 'e';
    const Meaning guesses[] = {
        find_spelling(lexicon, word, stem), find_spelling(lexicon, with_e, stem + 1),
        find_spelling(lexicon, word, stem - (word[stem - 1] == word[stem - 2]))};
    for (int i = 0; i < LENGTH(guesses); i++)
        if (guesses[i].part == PART_ACTION || guesses[i].part == PART_FILLER)
            return guesses[i];
    return (Meaning){.part = PART_OTHER};
}

static bool has_ending(const char *word, size_t length, const char *ending) {
    return length >= strlen(ending) + 2 && strcmp(word + length - strlen(ending), ending) == 0;
}

Meaning lexicon_find(const Lexicon *lexicon, const char *word) {
    size_t length = strlen(word);
    Meaning meaning = find_spelling(lexicon, word, length);
    if (meaning.part != PART_OTHER)
        return meaning;
    bool is_ascii = (unsigned char)*word < 128;
    if (is_ascii && ispunct(*word))
        return (Meaning){.part = PART_FILLER};
    if (is_ascii && (isdigit(*word) || length == 1))
        return (Meaning){PART_QUALITY, (int32_t)(text_key(word) >> 33), .axis = AXIS_LABEL};
    if (length > LONGEST_LISTED)
        return meaning;
    if (has_ending(word, length, "s")) {
        meaning = find_spelling(lexicon, word, length - 1);
        return meaning.part == PART_OTHER && has_ending(word, length, "es")
                   ? find_spelling(lexicon, word, length - 2)
                   : meaning;
    }
    if (has_ending(word, length, "ed") && length > 4)
        return find_verb(lexicon, word, length - 2);
    if (has_ending(word, length, "ing") && length > 4)
        return find_verb(lexicon, word, length - 3);
    if (has_ending(word, length, "ly") && length > 5) // "gently" leaves the task as it is
        meaning.part = PART_FILLER;
    return meaning;
}
