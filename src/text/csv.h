// Tables as spreadsheets and people save them.
#pragma once

#include "base/arena.h"

enum { MAX_CSV_COLUMNS = 64 };

// Its cells are trimmed, and those after the last that holds anything are left out.
typedef struct CsvRow {
    int line, count;
    const char **cells;
    struct CsvRow *next;
} CsvRow;

// The text of a file in UTF-8, or in UTF-16 with a byte order mark.
tops_status csv_read_text(Arena *arena, const char *path, const char **text, tops_error *error);

// Gives the first row, or NULL. Blank rows are left out. A failure names the line.
tops_status csv_parse(Arena *arena, const char *text, char separator, CsvRow **rows,
                      tops_error *error);
