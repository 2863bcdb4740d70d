#include "base/text.h"

#include <string.h>
#include <utf8proc.h>

bool text_is_utf8(const char *text) {
    return utf8proc_decompose((const uint8_t *)text, 0, NULL, 0, UTF8PROC_NULLTERM) >= 0;
}

int text_distance(const char *a, const char *b) {
    enum { LONGEST = 255 };
    int a_length = (int)strnlen(a, LONGEST), b_length = (int)strnlen(b, LONGEST);
    int rows[3][LONGEST + 1] = {0}; // the last three rows of the table
    for (int i = 0; i <= a_length; i++) {
        int *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        for (int j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                row[j] = i + j;
                continue;
            }
            row[j] = MIN(MIN(above[j], row[j - 1]) + 1, above[j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                row[j] = MIN(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

const char *text_suggest(const char *typed, const char *const *candidates, int count) {
    const char *best = NULL;
    int fewest = 2 + (int)strlen(typed) / 4; // more edits than this is another word
    for (int i = 0; i < count; i++) {
        int edits = text_distance(typed, candidates[i]);
        if (edits < fewest) {
            fewest = edits;
            best = candidates[i];
        }
    }
    return best;
}

static bool separates_words(int32_t point) {
    char group = utf8proc_category_string(point)[0];
    return group == 'P' || group == 'Z' || group == 'C'; // punctuation, spaces, controls
}

int text_fold(const char *text, int32_t *points, int capacity) {
    // NOLINTBEGIN(clang-analyzer-optin.core.EnumCastOutOfRange): the options are flags
    utf8proc_ssize_t count =
        utf8proc_decompose((const uint8_t *)text, 0, points, capacity,
                           UTF8PROC_NULLTERM | UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT |
                               UTF8PROC_CASEFOLD | UTF8PROC_IGNORE);
    // NOLINTEND(clang-analyzer-optin.core.EnumCastOutOfRange)
    if (count < 0 || count > capacity)
        return -1;
    int kept = 0;
    for (int i = 0; i < count; i++) {
        // The sign of a number is meaning: "turn -90" is not "turn 90".
        bool is_sign = points[i] == '-' && (kept == 0 || points[kept - 1] == ' ') &&
                       i + 1 < count && points[i + 1] >= '0' && points[i + 1] <= '9';
        if (is_sign || !separates_words(points[i]))
            points[kept++] = points[i];
        else if (kept > 0 && points[kept - 1] != ' ')
            points[kept++] = ' ';
    }
    return kept > 0 && points[kept - 1] == ' ' ? kept - 1 : kept;
}
