#include "text/wordpiece.h"

#include <ctype.h>
#include <string.h>
#include <utf8proc.h>
#include <xxhash.h>

enum { LONGEST_WORD = 100, POINT_BYTES = 4 }; // a word of more code points is unknown

static const char *const special_tokens[] = {"[UNK]", "[CLS]", "[SEP]", "[PAD]", "[MASK]"};

// A piece that goes on with a word is written "##piece".
static uint64_t piece_key(const char *piece, size_t length, bool goes_on) {
    return XXH3_64bits(piece, length) + goes_on; // as a seed, it would make short pieces collide
}

static int32_t find_whole(const Vocabulary *vocabulary, const char *word) {
    return table_find(vocabulary->ids, piece_key(word, strlen(word), false));
}

tops_status vocabulary_parse(Arena *arena, const char *lines, Vocabulary *vocabulary,
                             tops_error *error) {
    int64_t most = 1;
    for (const char *c = lines; *c; c++)
        most += *c == '\n';
    *vocabulary = (Vocabulary){.ids = table_new(arena, most)};
    TRY(arena_check(arena, error));
    for (const char *line = lines; *line; line += *line == '\n') {
        size_t marks = strncmp(line, "##", 2) == 0 ? 2 : 0;
        table_set(vocabulary->ids, piece_key(line + marks, strcspn(line + marks, "\r\n"), marks),
                  vocabulary->count++);
        line = strchrnul(line, '\n');
    }
    for (int i = 0; i < LENGTH(special_tokens); i++)
        if (find_whole(vocabulary, special_tokens[i]) < 0)
            return FAIL(error, TOPS_ERROR_DATA, "it has no token %s", special_tokens[i]);
    if (find_whole(vocabulary, "The") >= 0)
        return FAIL(error, TOPS_ERROR_UNSUPPORTED,
                    "it has capitals, and tops needs an uncased one");
    vocabulary->unknown = find_whole(vocabulary, "[UNK]");
    vocabulary->start = find_whole(vocabulary, "[CLS]");
    vocabulary->end = find_whole(vocabulary, "[SEP]");
    return TOPS_OK;
}

typedef struct {
    Arena *arena;
    const Vocabulary *vocabulary;
    Tokens *tokens;
    char word[LONGEST_WORD * POINT_BYTES];
    int bytes, points; // of the word so far
} Splitter;

// Takes the longest known piece again and again. Returns their number, or 0 if one is unknown.
static int split_word(const Splitter *splitter, int32_t ids[LONGEST_WORD]) {
    int count = 0;
    for (int begin = 0, end; begin < splitter->bytes; begin = end) {
        int32_t id = -1;
        for (end = splitter->bytes; end > begin; end--) {
            id = table_find(splitter->vocabulary->ids,
                            piece_key(splitter->word + begin, end - begin, begin > 0));
            if (id >= 0)
                break;
        }
        if (id < 0)
            return 0;
        ids[count++] = id;
    }
    return count;
}

static void end_word(Splitter *splitter) {
    if (!splitter->points)
        return;
    Tokens *tokens = splitter->tokens;
    int32_t ids[LONGEST_WORD];
    int count = splitter->points <= LONGEST_WORD ? split_word(splitter, ids) : 0;
    if (!count)
        ids[count++] = splitter->vocabulary->unknown;
    int kept = MIN(count, MAX_TOKENS - 1 - tokens->count);
    tokens->truncated |= kept < count;
    if (kept) {
        tokens->words[tokens->word_count++] =
            arena_format(splitter->arena, "%.*s", splitter->bytes, splitter->word);
        memcpy(tokens->ids + tokens->count, ids, kept * sizeof *ids);
        tokens->count += kept;
    }
    splitter->bytes = splitter->points = 0;
}

static bool is_ideograph(int32_t point) {
    static const int32_t ranges[][2] = {{0x3400, 0x4dbf},   {0x4e00, 0x9fff},   {0xf900, 0xfaff},
                                        {0x20000, 0x2a6df}, {0x2a700, 0x2b81f}, {0x2b920, 0x2ceaf},
                                        {0x2f800, 0x2fa1f}};
    for (int i = 0; i < LENGTH(ranges); i++)
        if (point >= ranges[i][0] && point <= ranges[i][1])
            return true;
    return false;
}

// `point` is from a canonical decomposition, so accents come on their own.
static void add_point(Splitter *splitter, int32_t point) {
    const char *category = utf8proc_category_string(point);
    if (category[0] == 'Z' || point == '\t' || point == '\n' || point == '\r') {
        end_word(splitter);
        return;
    }
    bool is_control = category[0] == 'C' && category[1] != 'n';
    if (is_control || point == 0xfffd || strcmp(category, "Mn") == 0)
        return;
    bool stands_alone =
        category[0] == 'P' || (point < 128 && ispunct(point)) || is_ideograph(point);
    if (stands_alone)
        end_word(splitter);
    if (splitter->points++ < LONGEST_WORD)
        splitter->bytes += (int)utf8proc_encode_char(utf8proc_tolower(point),
                                                     (uint8_t *)splitter->word + splitter->bytes);
    if (stands_alone)
        end_word(splitter);
}

// Each of these returns the bytes that it took from the text.
static int take_special_token(Splitter *splitter, const char *text) {
    for (int i = 0; i < LENGTH(special_tokens); i++) {
        int length = (int)strlen(special_tokens[i]);
        if (strncmp(text, special_tokens[i], length) != 0)
            continue;
        end_word(splitter);
        memcpy(splitter->word, text, length);
        splitter->bytes = splitter->points = length;
        end_word(splitter);
        return length;
    }
    return 0;
}

static int take_character(Splitter *splitter, const char *text) {
    int32_t point, parts[8];
    int length = (int)utf8proc_iterate((const uint8_t *)text, -1, &point);
    int count = (int)utf8proc_decompose_char(point, parts, LENGTH(parts), UTF8PROC_DECOMPOSE, NULL);
    for (int i = 0; i < count; i++)
        add_point(splitter, parts[i]);
    return length;
}

tops_status tokenise(Arena *arena, const Vocabulary *vocabulary, const char *text, Tokens *tokens,
                     tops_error *error) {
    *tokens = (Tokens){.count = 1, .ids = {vocabulary->start}};
    Splitter splitter = {.arena = arena, .vocabulary = vocabulary, .tokens = tokens};
    while (*text) {
        int taken = take_special_token(&splitter, text);
        text += taken ? taken : take_character(&splitter, text);
    }
    end_word(&splitter);
    tokens->ids[tokens->count++] = vocabulary->end;
    return arena_check(arena, error);
}
