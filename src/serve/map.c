// Fits a map to a policy before any client connects, so that what cannot work is refused at once.
#include "serve/map.h"

#include "policy/policy.h"

#include <float.h>
#include <fnmatch.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

// json_unpack, which also refuses a key that it was not asked for.
#define UNPACK(object, error, ...)                                                                 \
    do {                                                                                           \
        json_error_t problem;                                                                      \
        if (json_unpack_ex(object, &problem, JSON_STRICT, __VA_ARGS__) != 0)                       \
            return FAIL(error, TOPS_ERROR_DATA, "%s", problem.text);                               \
    } while (0)

static const char *text_at(const json_t *texts, size_t index) {
    return json_string_value(json_array_get(texts, index));
}

static tops_status check_texts(const json_t *texts, const char *name, tops_error *error) {
    size_t count = 0;
    while (text_at(texts, count))
        count++;
    if (count == 0 || count < json_array_size(texts))
        return FAIL(error, TOPS_ERROR_DATA, "\"%s\" must be a list of keys", name);
    return TOPS_OK;
}

void map_append_expected(const tops_policy *policy, const Map *map, tops_error *error) {
    error_append(error, "; the policy expects");
    for (int i = 0; i < tops_policy_input_count(policy); i++) {
        const tops_input *input = tops_policy_input(policy, i);
        error_append(error, "%s '%s' (", i ? "," : "", input->key);
        for (int axis = 0; axis < input->rank; axis++)
            error_append(error, "%s%d", axis ? ", " : "", (int)input->shape[axis]);
        error_append(error, ")");
        const json_t *keys = map ? map->feeds[i].keys : NULL;
        if (json_array_size(keys) == 1 && strcmp(text_at(keys, 0), input->key) == 0)
            continue;
        for (size_t k = 0; k < json_array_size(keys); k++)
            error_append(error, " %s '%s'", k ? "or" : "from", text_at(keys, k));
    }
}

typedef struct {
    json_t *to, *from, *columns;
    int size;
} Rule;

static tops_status read_rule(json_t *entry, Rule *rule, tops_error *error) {
    *rule = (Rule){0};
    json_t *size = NULL;
    UNPACK(entry, error, "{s:o, s:o, s?o, s?o}", "to", &rule->to, "from", &rule->from, "columns",
           &rule->columns, "size", &size);
    rule->size = (int)MAX(0, MIN(json_integer_value(size), INT_MAX));
    TRY(check_texts(rule->to, "to", error));
    TRY(check_texts(rule->from, "from", error));
    if ((rule->columns || size) && (!json_is_array(rule->columns) || rule->size < 1))
        return FAIL(error, TOPS_ERROR_DATA,
                    "\"columns\" (a list) and \"size\" (a whole number) go together");
    for (size_t i = 0; i < json_array_size(rule->columns); i++) {
        json_t *number = json_array_get(rule->columns, i);
        if (!json_is_null(number) && (!json_is_integer(number) || json_integer_value(number) < 0 ||
                                      json_integer_value(number) >= rule->size))
            return FAIL(error, TOPS_ERROR_DATA, "each of \"columns\" must be null, or from 0 to %d",
                        rule->size - 1);
    }
    return TOPS_OK;
}

static bool rule_names(Rule rule, const char *key) {
    for (size_t i = 0; i < json_array_size(rule.to); i++)
        if (strcmp(text_at(rule.to, i), key) == 0 || fnmatch(text_at(rule.to, i), key, 0) == 0)
            return true;
    return false;
}

// A rule is for datasets with as many columns as it has: column 6 of 8 is not column 6 of 21.
static bool find_numbers(Rule rule, const json_t *input, int count, int *numbers,
                         tops_error *error) {
    const json_t *chosen = json_object_get(input, "columns");
    long stored = json_is_array(chosen)
                      ? json_integer_value(json_object_get(input, "dataset_columns"))
                      : count;
    if (stored && (size_t)stored != json_array_size(rule.columns))
        return false;
    for (int i = 0; i < count; i++) {
        long column = json_is_array(chosen) ? json_integer_value(json_array_get(chosen, i)) : i;
        json_t *number = json_array_get(rule.columns, column);
        if (!json_is_integer(number)) {
            error_set(error, "the client does not send column %ld (train without it: see --state)",
                      column);
            return false;
        }
        numbers[i] = (int)json_integer_value(number);
    }
    return true;
}

// Takes the first rule that names the input and has all of its columns.
static tops_status fit_feed(Arena *arena, const json_t *rules, const json_t *input, Feed *feed,
                            tops_error *error) {
    bool is_camera = feed->wanted->type == TOPS_UINT8;
    int count = is_camera ? 0 : input_size(feed->wanted),
        *numbers = NEW(arena, int, count);
    TRY(arena_check(arena, error));
    error_set(error, "no rule names it and has as many columns as its dataset");
    for (size_t i = 0; i < json_array_size(rules); i++) {
        Rule rule;
        TRY(error_context(read_rule(json_array_get(rules, i), &rule, error), error, "rule %zu", i));
        if (feed->keys || !rule_names(rule, feed->wanted->key) ||
            (rule.columns && !find_numbers(rule, input, count, numbers, error)))
            continue;
        *feed = (Feed){feed->wanted, rule.from, rule.columns ? numbers : NULL, rule.size};
    }
    return feed->keys ? TOPS_OK : TOPS_ERROR_DATA;
}

static tops_status fit_feeds(Arena *arena, const json_t *rules, const tops_policy *policy, Map *map,
                             tops_error *error) {
    if (rules && !json_is_array(rules))
        return FAIL(error, TOPS_ERROR_DATA, "\"inputs\" must be a list of rules");
    map->feed_count = tops_policy_input_count(policy);
    map->feeds = NEW(arena, Feed, map->feed_count);
    TRY(arena_check(arena, error));
    for (int i = 0; i < map->feed_count; i++) {
        Feed *feed = &map->feeds[i];
        feed->wanted = tops_policy_input(policy, i);
        const char *key = feed->wanted->key;
        if (!rules) {
            feed->keys = arena_json(arena, json_pack("[s]", key));
            continue;
        }
        json_t *entry = json_array_get(json_object_get(policy->config, "inputs"), i);
        tops_status status = fit_feed(arena, rules, entry, feed, error);
        if (error_context(status, error, "cannot feed '%s'", key) != TOPS_OK) {
            map_append_expected(policy, NULL, error);
            return status;
        }
    }
    return arena_check(arena, error);
}

// Two cameras that are given one picture would fail silently.
static tops_status check_cameras_differ(const Map *map, tops_error *error) {
    const Feed *end = map->feeds + map->feed_count;
    for (const Feed *a = map->feeds; a < end; a++)
        for (const Feed *b = a + 1; b < end && a->wanted->type == TOPS_UINT8; b++)
            if (a->keys == b->keys)
                return FAIL(error, TOPS_ERROR_DATA, "one rule names both '%s' and '%s'",
                            a->wanted->key, b->wanted->key);
    return TOPS_OK;
}

static const char *declared(const tops_policy *policy, const char *option) {
    return json_string_value(json_object_get(json_object_get(policy->config, "data"), option));
}

// A simulator renders upside down. Reversing its rows gives "upright", and turning it by half a
// turn gives "rotated", which is the mirror image of that.
static tops_status fit_orientation(const char *name, const tops_policy *policy, Flips *flips,
                                   tops_error *error) {
    Orientation sent, learned = policy->orientation;
    TRY(orientation_named(name, &sent, error));
    if (!name || policy->network.camera_count == 0)
        return TOPS_OK;
    if (!declared(policy, "orientation"))
        return FAIL(error, TOPS_ERROR_DATA,
                    "the client's pictures are %s, and the policy does not say how its own lie: "
                    "train it with --orientation",
                    name);
    flips->rows = (sent == ORIENTATION_UPSIDE_DOWN) != (learned == ORIENTATION_UPSIDE_DOWN);
    flips->columns = (sent == ORIENTATION_ROTATED) != (learned == ORIENTATION_ROTATED);
    return TOPS_OK;
}

static tops_status read_resize(const char *resize, Map *map, tops_error *error) {
    map->is_padded = strcmp(resize, "padded") == 0;
    map->is_stretched = strcmp(resize, "stretched") == 0;
    if (map->is_padded || map->is_stretched || strcmp(resize, "scaled") == 0)
        return TOPS_OK;
    return FAIL(error, TOPS_ERROR_DATA, "unknown resize '%s': choose scaled, padded or stretched",
                resize);
}

static tops_status read_action_numbers(const json_t *list, const char *name, int size,
                                       double absent, double *numbers, tops_error *error) {
    for (int i = 0; i < size; i++) {
        json_t *number = json_array_get(list, i);
        if (list && (json_array_size(list) != (size_t)size || !json_is_number(number)))
            return FAIL(error, TOPS_ERROR_DATA,
                        "the policy's actions have %d numbers, and \"%s\" does not", size, name);
        numbers[i] = list ? json_number_value(number) : absent;
    }
    return TOPS_OK;
}

static tops_status parse_gripper(const char *text, double *open, double *closed,
                                 tops_error *error) {
    char *comma, *end = NULL;
    *open = strtod(text, &comma);
    *closed = comma > text && *comma == ',' ? strtod(comma + 1, &end) : NAN;
    if (!end || end == comma + 1 || *end || !isfinite(*open - *closed) || *open == *closed)
        return FAIL(error, TOPS_ERROR_ARGUMENT,
                    "--gripper takes two different numbers, OPEN,CLOSED, not '%s'", text);
    return TOPS_OK;
}

static tops_status fit_gripper(json_t *client, const char *own, const tops_policy *policy, Map *map,
                               tops_error *error) {
    if (!client)
        return own ? FAIL(error, TOPS_ERROR_ARGUMENT, "--gripper needs a --map with a \"gripper\"")
                   : TOPS_OK;
    json_int_t i;
    double open, closed;
    if (json_unpack(client, "{s:I, s:F, s:F!}", "index", &i, "open", &open, "closed", &closed) ||
        i < 0 || i >= map->action_size || open == closed)
        return FAIL(error, TOPS_ERROR_DATA,
                    "\"gripper\" takes an index from 0 to %d, and two different numbers, \"open\" "
                    "and \"closed\"",
                    map->action_size - 1);
    double own_open = open, own_closed = closed;
    if (own)
        TRY(parse_gripper(own, &own_open, &own_closed, error));
    // One that moves, yet never crosses the middle, has other ends than these.
    double low = policy->envelope.action.low[i], high = policy->envelope.action.high[i];
    double middle = (own_open + own_closed) / 2;
    if (low < high && (low >= middle || high <= middle))
        return FAIL(error, TOPS_ERROR_DATA,
                    "the policy's gripper goes from %g to %g, which does not fit %g for open and "
                    "%g for closed: give its own as --gripper OPEN,CLOSED",
                    low, high, own_open, own_closed);
    map->scale[i] = (closed - open) / (own_closed - own_open);
    map->offset[i] = open - own_open * map->scale[i];
    return TOPS_OK;
}

static tops_status check_actions_finite(const Map *map, const Extent *range, tops_error *error) {
    for (int i = 0; i < map->action_size; i++) {
        double largest = fmaxf(fabsf(range->low[i]), fabsf(range->high[i]));
        if (!(largest * fabs(map->scale[i]) + fabs(map->offset[i]) <= FLT_MAX))
            return FAIL(error, TOPS_ERROR_DATA, "it takes number %d of the action beyond float32",
                        i);
    }
    return TOPS_OK;
}

static tops_status fit(Arena *arena, json_t *root, const char *own_gripper,
                       const tops_policy *policy, Map *map, tops_error *error) {
    json_t *rules = NULL, *scale = NULL, *offset = NULL, *gripper = NULL;
    const char *orientation = NULL, *resize = "scaled", *action = NULL;
    int size = tops_policy_action_size(policy);
    *map = (Map){.instruction_keys =
                     arena_json(arena, json_pack("[ss]", "prompt", "task_description")),
                 .action_size = size,
                 .scale = NEW(arena, double, size),
                 .offset = NEW(arena, double, size)};
    TRY(arena_check(arena, error));
    static const char *const named[] = {"orientation", "resize", "action"};
    for (int i = 0; i < LENGTH(named); i++)
        if (json_object_get(root, named[i]) && !json_is_string(json_object_get(root, named[i])))
            return FAIL(error, TOPS_ERROR_DATA, "\"%s\" must be text", named[i]);
    UNPACK(root, error, "{s?o, s?o, s?s, s?s, s?s, s?o, s?o, s?o, s?o}", "inputs", &rules,
           "instruction", &map->instruction_keys, "orientation", &orientation, "resize", &resize,
           "action", &action, "action_scale", &scale, "action_offset", &offset, "gripper", &gripper,
           "observation_params", &map->observation_params);
    TRY(check_texts(map->instruction_keys, "instruction", error));
    if (map->observation_params && !json_is_object(map->observation_params))
        return FAIL(error, TOPS_ERROR_DATA, "\"observation_params\" must be an object");
    TRY(fit_feeds(arena, rules, policy, map, error));
    TRY(check_cameras_differ(map, error));
    TRY(fit_orientation(orientation, policy, &map->flips, error));
    TRY(read_resize(resize, map, error));

    const char *learned = declared(policy, "action");
    if (action && learned && strcmp(action, learned) != 0)
        return FAIL(error, TOPS_ERROR_DATA, "the client takes '%s', and the policy learned '%s'",
                    action, learned);
    TRY(read_action_numbers(scale, "action_scale", size, 1, map->scale, error));
    TRY(read_action_numbers(offset, "action_offset", size, 0, map->offset, error));
    TRY(fit_gripper(gripper, own_gripper, policy, map, error));
    return check_actions_finite(map, &policy->envelope.action, error);
}

tops_status map_open(Arena *arena, const char *name, const char *gripper, const tops_policy *policy,
                     Map *map, tops_error *error) {
    const char *text = name ? ready_map(name) : "{}";
    json_t *root = text ? arena_json(arena, json_loads(text, 0, NULL)) : NULL;
    if (!text && !file_exists(name))
        return FAIL(error, TOPS_ERROR_ARGUMENT, "--map takes libero, calvin or a file, not '%s'",
                    name);
    if (!text)
        TRY(file_read_json(arena, name, &root, error));
    tops_status status = fit(arena, root, gripper, policy, map, error);
    return name ? error_context(status, error, "the map %s", name) : status;
}
