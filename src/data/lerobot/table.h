// A Parquet file as columns of cells. Only the columns that are asked for are decoded, a batch at
// a time. Messages leave out the file's path.
#pragma once

#include "data/reader.h"

typedef enum { VALUES_NUMBERS, VALUES_TEXT, VALUES_BYTES, VALUES_OTHER } ValueKind;

// A leaf of the schema, inside any number of lists. The members of a struct are columns of their
// own, named PARENT.MEMBER.
typedef struct {
    const char *name;
    ValueKind kind;
    const char *type; // as NumPy names it, for numbers
    struct Cursor *cursor;
} Column;

typedef struct {
    int64_t rows;
    int64_t column_count;
    const Column *columns;
} Table;

// What a column holds in one row. Valid until that column is read again.
typedef struct {
    int64_t count; // of values; 0 for a null
    Shape shape;
    const struct ArrowSchema *type;
    const struct ArrowArray *values;
    int64_t first;
} Cell;

// The table lives as long as the arena.
tops_status table_open(Arena *arena, const char *path, Table *opened, tops_error *error);

const Column *table_find(const Table *table, const char *name); // or NULL

// Quickest with the rows in order.
tops_status column_read(const Column *column, int64_t row, Cell *cell, tops_error *error);

double cell_number(const Cell *cell, int64_t index); // NaN for a null, as pandas stores NaN
Bytes cell_bytes(const Cell *cell, int64_t index);   // of text too; empty for a null
