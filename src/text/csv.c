#include "text/csv.h"

#include "base/file.h"

#include <iconv.h>
#include <string.h>

tops_status csv_read_text(Arena *arena, const char *path, const char **text, tops_error *error) {
    Bytes bytes;
    TRY(file_read(arena, path, &bytes, error));
    char *in = (char *)bytes.data;
    bool is_wide = strncmp(in, "\xff\xfe", 2) == 0 || strncmp(in, "\xfe\xff", 2) == 0;
    size_t left = bytes.size, room = 2 * left;
    char *converted = NEW(arena, char, room + 1), *out = converted;
    TRY(arena_check(arena, error));
    iconv_t converter = iconv_open("UTF-8", is_wide ? "UTF-16" : "UTF-8");
    if ((intptr_t)converter != -1) {
        iconv(converter, &in, &left, &out, &room);
        iconv_close(converter);
    }
    if (left || converted + strlen(converted) != out)
        return FAIL(error, TOPS_ERROR_DATA, "%s is not UTF-8 text: save it as \"CSV UTF-8\"", path);
    *text = converted + (strncmp(converted, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);
    return TOPS_OK;
}

typedef struct {
    const char *in;
    char *out;
    char separator;
    int line;
} Parser;

static bool ends_line(char c) {
    return c == '\0' || c == '\r' || c == '\n';
}

static bool ends_cell(const Parser *parser) {
    return ends_line(*parser->in) || *parser->in == parser->separator;
}

static void skip_spaces(Parser *parser) {
    while (!ends_cell(parser) && (*parser->in == ' ' || *parser->in == '\t'))
        parser->in++;
}

// Any of the three line endings comes back as one character.
static char take(Parser *parser) {
    char c = *parser->in++;
    parser->in += c == '\r' && *parser->in == '\n';
    parser->line += c == '\r' || c == '\n';
    return c;
}

static tops_status copy_quoted(Parser *parser, tops_error *error) {
    int line = parser->line;
    for (parser->in++; parser->in[0] != '"' || parser->in[1] == '"';) {
        if (!*parser->in)
            return FAIL(error, TOPS_ERROR_DATA, "line %d: a quote is never closed", line);
        parser->in += *parser->in == '"';
        char c = take(parser);
        *parser->out++ = ends_line(c) ? ' ' : c;
    }
    parser->in++;
    skip_spaces(parser);
    if (!ends_cell(parser))
        return FAIL(error, TOPS_ERROR_DATA,
                    "line %d: text follows a closing quote: quote the whole cell, and double the "
                    "quotes inside it",
                    line);
    return TOPS_OK;
}

static tops_status parse_cell(Parser *parser, const char **cell, tops_error *error) {
    char *start = parser->out;
    skip_spaces(parser);
    if (*parser->in == '"')
        TRY(copy_quoted(parser, error));
    while (!ends_cell(parser))
        *parser->out++ = *parser->in++;
    while (parser->out > start && (parser->out[-1] == ' ' || parser->out[-1] == '\t'))
        parser->out--;
    *parser->out++ = '\0';
    *cell = start + strspn(start, " \t");
    return TOPS_OK;
}

static tops_status parse_row(Arena *arena, Parser *parser, CsvRow *row, tops_error *error) {
    const char *cells[MAX_CSV_COLUMNS];
    *row = (CsvRow){.line = parser->line};
    for (int64_t column = 0;; column++) {
        const char *cell;
        TRY(parse_cell(parser, &cell, error));
        if (column < MAX_CSV_COLUMNS)
            cells[column] = cell;
        else if (*cell)
            return FAIL(error, TOPS_ERROR_DATA, "line %d has more than %d columns", row->line,
                        MAX_CSV_COLUMNS);
        row->count = *cell ? (int)column + 1 : row->count;
        if (!*parser->in || take(parser) != parser->separator)
            break;
    }
    row->cells = arena_copy(arena, cells, row->count, sizeof *cells);
    return arena_check(arena, error);
}

tops_status csv_parse(Arena *arena, const char *text, char separator, CsvRow **rows,
                      tops_error *error) {
    Parser parser = {text, NEW(arena, char, strlen(text) + 1), separator, 1};
    TRY(arena_check(arena, error));
    for (*rows = NULL; *parser.in;) {
        CsvRow row;
        TRY(parse_row(arena, &parser, &row, error));
        if (!row.count)
            continue;
        *rows = arena_copy(arena, &row, 1, sizeof row);
        TRY(arena_check(arena, error));
        rows = &(*rows)->next;
    }
    return TOPS_OK;
}
