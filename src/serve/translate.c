#include "serve/translate.h"

#include "policy/policy.h"

#include <string.h>

enum { MAX_STATE_NUMBERS = 1 << 20 }; // of one key, over all its frames

static const Value *find_any(const Value *sent, const json_t *keys, const char **key) {
    const Value *found = NULL;
    for (size_t i = 0; !found && i < json_array_size(keys); i++)
        found = value_find(sent, *key = json_string_value(json_array_get(keys, i)));
    return found;
}

static tops_status convert_state(Arena *arena, const Array *sent, const Feed *feed,
                                 tops_input *input, tops_error *error) {
    *input = (tops_input){feed->wanted->key, NULL, TOPS_FLOAT64, sent->rank, {0}};
    memcpy(input->shape, sent->shape, sizeof input->shape);
    int64_t frames = 1, size = sent->count;
    if (feed->numbers) {
        if (sent->rank > 2 || sent->shape[sent->rank == 2] != feed->client_size)
            return FAIL(error, TOPS_ERROR_OBSERVATION, "the map takes %d numbers in a frame",
                        feed->client_size);
        frames = sent->count / feed->client_size;
        size = input_size(feed->wanted);
        input->rank = feed->wanted->rank + 1;
        input->shape[0] = frames;
        memcpy(input->shape + 1, feed->wanted->shape, feed->wanted->rank * sizeof(int64_t));
    }
    if (sent->row_bytes || frames * size > MAX_STATE_NUMBERS)
        return FAIL(error, TOPS_ERROR_OBSERVATION, "it is a picture, or too large to be state");
    double *numbers = NEW(arena, double, frames * size);
    TRY(arena_check(arena, error));
    input->data = numbers;
    for (int64_t frame = 0; frame < frames; frame++)
        for (int64_t i = 0; i < size; i++)
            *numbers++ = array_number(
                sent, feed->numbers ? frame * feed->client_size + feed->numbers[i] : i);
    return TOPS_OK;
}

static tops_status convert(Arena *arena, const Map *map, const Feed *feed, const Value *value,
                           tops_input *input, tops_error *error) {
    Array array;
    TRY(array_read(arena, value, &array, error));
    return feed->wanted->type == TOPS_UINT8
               ? pictures_convert(arena, &array, map->is_padded, feed->wanted, input, error)
               : convert_state(arena, &array, feed, input, error);
}

static tops_status refuse_missing(const tops_policy *policy, const Map *map, const Feed *feed,
                                  const Value *sent, tops_error *error) {
    error_set(error, "the observation has nothing for '%s' (--map changes the keys)",
              feed->wanted->key);
    map_append_expected(policy, map, error);
    error_append(error, "; the client sent%s", value_is(sent, VALUE_MAP) ? "" : " no map");
    for (int64_t i = 0; value_is(sent, VALUE_MAP) && i < MIN(sent->size, 32); i++)
        error_append(error, "%s '%.*s'", i ? "," : "", VALUE_SHOWN(&sent->items[2 * i]));
    return TOPS_ERROR_OBSERVATION;
}

static tops_status read_instruction(Arena *arena, const Map *map, const Value *sent,
                                    const char **instruction, tops_error *error) {
    const char *key = NULL;
    const Value *text = find_any(sent, map->instruction_keys, &key);
    *instruction = NULL;
    if (!text || text->kind == VALUE_NOTHING)
        return TOPS_OK;
    if (text->kind != VALUE_STRING || text->size > MAX_INSTRUCTION_BYTES ||
        memchr(text->string, '\0', text->size))
        return FAIL(error, TOPS_ERROR_INSTRUCTION, "'%s' must be text of at most %d bytes", key,
                    MAX_INSTRUCTION_BYTES);
    *instruction = arena_format(arena, "%.*s", (int)text->size, text->string);
    return arena_check(arena, error);
}

tops_status translate_observation(Arena *arena, const tops_policy *policy, const Map *map,
                                  const Value *sent, Observation *observation, tops_error *error) {
    for (int i = 0; i < map->feed_count; i++) {
        const Feed *feed = &map->feeds[i];
        const char *key = NULL;
        const Value *value = find_any(sent, feed->keys, &key);
        if (!value)
            return refuse_missing(policy, map, feed, sent, error);
        TRY(error_context(convert(arena, map, feed, value, &observation->inputs[i], error), error,
                          "'%s'", key));
    }
    return read_instruction(arena, map, sent, &observation->instruction, error);
}

void translate_actions(const Map *map, int rows, float *actions) {
    for (int row = 0; row < rows; row++)
        for (int i = 0; i < map->action_size; i++, actions++)
            *actions = (float)(*actions * map->scale[i] + map->offset[i]);
}
