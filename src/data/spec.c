#include "data/spec.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char spaces[] = " \t\r\n", punctuation[] = ",[]";

static bool take(const char **text, char wanted) {
    *text += strspn(*text, spaces);
    if (**text != wanted)
        return false;
    *text += wanted != '\0';
    return true;
}

static bool take_number(const char **text, int64_t *number) {
    *text += strspn(*text, spaces);
    size_t digits = strspn(*text, "0123456789");
    if (digits == 0 || digits > 18) // more might overflow
        return false;
    *number = strtoll(*text, NULL, 10);
    *text += digits;
    return true;
}

// N, or A:B with either end open. An empty range is a mistake.
static bool take_range(const char **text, Range *range) {
    *range = (Range){0, OPEN_END};
    bool has_begin = take_number(text, &range->begin);
    if (take(text, ':'))
        return !take_number(text, &range->end) || range->end > range->begin;
    range->end = range->begin + 1;
    return has_begin;
}

// Copies the key to `key` without its escapes and the spaces around it.
static bool take_key(const char **text, char *key) {
    const char *at = *text + strspn(*text, spaces);
    size_t length = 0, kept = 0;
    for (; *at && !strchr(punctuation, *at); at++) {
        bool is_escaped = *at == '\\' && at[1];
        at += is_escaped;
        key[length++] = *at;
        if (is_escaped || !strchr(spaces, *at))
            kept = length;
    }
    key[kept] = '\0';
    *text = at;
    return kept > 0;
}

bool spec_is_none(const char *text) {
    return strcmp(text, "none") == 0;
}

tops_status spec_parse(Arena *arena, const char *text, Spec *spec, tops_error *error) {
    int64_t most = strlen(text) + 1;
    KeySpec *keys = NEW(arena, KeySpec, most);
    Range *ranges = NEW(arena, Range, most);
    char *names = NEW(arena, char, most);
    TRY(arena_check(arena, error));
    *spec = (Spec){0, keys};
    if (spec_is_none(text))
        return TOPS_OK;
    do {
        KeySpec *key = &keys[spec->count++];
        *key = (KeySpec){names, 0, ranges};
        if (!take_key(&text, names))
            return FAIL(error, TOPS_ERROR_ARGUMENT, "a key is missing");
        names += strlen(names) + 1;
        if (!take(&text, '['))
            continue;
        bool is_valid;
        do {
            is_valid = take_range(&text, ranges++);
            key->range_count++;
        } while (is_valid && take(&text, ','));
        if (!is_valid || !take(&text, ']'))
            return FAIL(error, TOPS_ERROR_ARGUMENT,
                        "columns are written as in %s[0:6,9,12:], counting from 0, and A:B needs "
                        "A below B",
                        key->key);
    } while (take(&text, ','));
    if (!take(&text, '\0'))
        return FAIL(error, TOPS_ERROR_ARGUMENT, "a comma should come before '%s'", text);
    return TOPS_OK;
}

tops_status spec_parse_range(const char *text, Range *range, tops_error *error) {
    // A lone number could mean one episode or that many.
    if (!strchr(text, ':') || !take_range(&text, range) || !take(&text, '\0'))
        return FAIL(error, TOPS_ERROR_ARGUMENT,
                    "write A:B with A below B, counting from 0; either may be left out");
    return TOPS_OK;
}

static char *write_key(char *out, const KeySpec *key) {
    for (const char *at = key->key; *at; at++) {
        bool is_outer_space = strchr(spaces, *at) && (at == key->key || !at[1]);
        if (is_outer_space || *at == '\\' || strchr(punctuation, *at))
            *out++ = '\\';
        *out++ = *at;
    }
    for (int i = 0; i < key->range_count; i++) {
        Range range = key->ranges[i];
        out += sprintf(out, "%c%" PRId64, i == 0 ? '[' : ',', range.begin);
        if (range.end > range.begin + 1)
            out += sprintf(out, ":%" PRId64, range.end);
    }
    if (key->range_count > 0)
        *out++ = ']';
    return out;
}

const char *spec_write(Arena *arena, Spec spec) {
    enum { LONGEST_RANGE = 42 };
    if (spec.count == 0)
        return "none";
    int64_t room = 1;
    for (int i = 0; i < spec.count; i++)
        room += 2 * strlen(spec.keys[i].key) + spec.keys[i].range_count * LONGEST_RANGE + 2;
    char *text = NEW(arena, char, room), *out = text;
    for (int i = 0; text && i < spec.count; i++) {
        if (i > 0)
            *out++ = ',';
        out = write_key(out, &spec.keys[i]);
    }
    return text && spec_is_none(text) ? "\\none" : text;
}
