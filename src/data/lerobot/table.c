#include "data/lerobot/table.h"

#include "data/lerobot/parquet.h"

#include <arrow/c/helpers.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

typedef struct ArrowSchema Type;
typedef struct ArrowArray Array;

typedef struct Cursor {
    Parquet *file;
    int64_t rows;
    int leaf;
    struct ArrowArrayStream stream;
    Type type;
    Array batch;
    int64_t begin, end; // the rows in `batch`
} Cursor;

typedef struct {
    Arena *arena;
    Parquet *file;
    Type schema;
    int64_t rows, count;
    Column *columns;
} OpenTable;

// Arrow's format letter, the name and the C type of each kind of number but booleans.
#define NUMBER_TYPES(X)                                                                            \
    X('c', "int8", int8_t)                                                                         \
    X('C', "uint8", uint8_t)                                                                       \
    X('s', "int16", int16_t)                                                                       \
    X('S', "uint16", uint16_t)                                                                     \
    X('i', "int32", int32_t)                                                                       \
    X('I', "uint32", uint32_t)                                                                     \
    X('l', "int64", int64_t)                                                                       \
    X('L', "uint64", uint64_t)                                                                     \
    X('e', "float16", _Float16)                                                                    \
    X('f', "float32", float)                                                                       \
    X('g', "float64", double)

static const char *number_name(char format) {
    switch (format) {
#define NAME(letter, name, type)                                                                   \
    case letter:                                                                                   \
        return name;
        NUMBER_TYPES(NAME)
    default:
        return format == 'b' ? "bool" : NULL;
    }
}

static bool bit_at(const void *bits, int64_t at) {
    return ((const uint8_t *)bits)[at / 8] >> (at % 8) & 1;
}

// Here and below, `at` includes the array's own offset.
static double number_at(char format, const Array *array, int64_t at) {
    switch (format) {
#define VALUE(letter, name, type)                                                                  \
    case letter:                                                                                   \
        return (double)((const type *)array->buffers[1])[at];
        NUMBER_TYPES(VALUE)
    default:
        return bit_at(array->buffers[1], at);
    }
}

static bool is_null(const Array *array, int64_t at) {
    return array->buffers[0] && !bit_at(array->buffers[0], at);
}

// Where the contents of a list or a string start. A capital letter marks wide offsets.
static int64_t contents_start(const char *format, const Array *array, int64_t at) {
    format += format[0] == '+';
    if (format[0] == 'w')
        return at * strtol(format + 2, NULL, 10);
    return (int64_t)number_at(strchr("LUZ", format[0]) ? 'l' : 'i', array, at);
}

static bool is_struct(const Type *type) {
    return strcmp(type->format, "+s") == 0;
}

static ValueKind kind_of(const Type *leaf) {
    char format = (leaf->dictionary ? leaf->dictionary : leaf)->format[0];
    return strchr("uU", format)                       ? VALUES_TEXT
           : strchr("zZ", format)                     ? VALUES_BYTES
           : number_name(format) && !leaf->dictionary ? VALUES_NUMBERS
                                                      : VALUES_OTHER;
}

static int64_t count_leaves(const Type *type) {
    int64_t count = type->n_children == 0;
    for (int64_t i = 0; i < type->n_children; i++)
        count += count_leaves(type->children[i]);
    return count;
}

static void stop(void *handle) {
    Cursor *cursor = handle;
    ArrowArrayRelease(&cursor->batch);
    ArrowSchemaRelease(&cursor->type);
    ArrowArrayStreamRelease(&cursor->stream);
    cursor->begin = cursor->end = 0;
}

// In the order of Parquet's leaves.
static void add_columns(OpenTable *table, const Type *type, const char *name) {
    for (int64_t i = 0; name && i < type->n_children; i++) {
        const Type *child = type->children[i];
        add_columns(table, child,
                    is_struct(type) ? arena_format(table->arena, "%s.%s", name, child->name)
                                    : name);
    }
    Cursor *cursor = type->n_children == 0 ? NEW(table->arena, Cursor, 1) : NULL;
    if (!cursor)
        return;
    *cursor = (Cursor){.file = table->file, .rows = table->rows, .leaf = (int)table->count};
    arena_defer(table->arena, stop, cursor);
    table->columns[table->count++] =
        (Column){name, kind_of(type), number_name(type->format[0]), cursor};
}

static void close_table(void *handle) {
    OpenTable *table = handle;
    ArrowSchemaRelease(&table->schema);
    parquet_close(table->file);
}

// Arrow's messages may run to several lines, and quote the file's bytes.
static tops_status fail_damaged(const char *cause, tops_error *error) {
    int length = 0;
    while (cause[length] >= ' ' && cause[length] <= '~')
        length++;
    return FAIL(error, TOPS_ERROR_DATA,
                "it is truncated or damaged: download or copy it again (libparquet says: %.*s)",
                length, cause);
}

tops_status table_open(Arena *arena, const char *path, Table *opened, tops_error *error) {
    OpenTable *table = NEW(arena, OpenTable, 1);
    if (!table || !arena_defer(arena, close_table, table))
        return FAIL(error, TOPS_ERROR_MEMORY, "out of memory");
    table->arena = arena;
    tops_error cause;
    if (parquet_open(path, &table->file, &table->schema, &table->rows, &cause) != TOPS_OK)
        return fail_damaged(cause.message, error);
    table->columns = NEW(arena, Column, count_leaves(&table->schema));
    for (int64_t i = 0; !arena->failed && i < table->schema.n_children; i++)
        add_columns(table, table->schema.children[i], table->schema.children[i]->name);
    *opened = (Table){table->rows, table->count, table->columns};
    return arena_check(arena, error);
}

const Column *table_find(const Table *table, const char *name) {
    for (int64_t i = 0; i < table->column_count; i++)
        if (strcmp(table->columns[i].name, name) == 0)
            return &table->columns[i];
    return NULL;
}

static tops_status fail_stream(Cursor *cursor, tops_error *error) {
    const char *cause = cursor->stream.get_last_error(&cursor->stream);
    tops_status status = fail_damaged(cause ? cause : "rows are missing", error);
    stop(cursor);
    return status;
}

static tops_status load_batch(Cursor *cursor, int64_t row, tops_error *error) {
    if (row < 0 || row >= cursor->rows)
        return FAIL(error, TOPS_ERROR_DATA, "it has no row %" PRId64, row);
    struct ArrowArrayStream *stream = &cursor->stream;
    int64_t group_start = parquet_group_start(cursor->file, row);
    if (!stream->release || row < cursor->begin || group_start > cursor->end) {
        stop(cursor);
        tops_error cause;
        if (parquet_stream(cursor->file, cursor->leaf, row, stream, &cause) != TOPS_OK)
            return fail_damaged(cause.message, error);
        if (stream->get_schema(stream, &cursor->type) != 0)
            return fail_stream(cursor, error);
        cursor->end = group_start;
    }
    while (row >= cursor->end) {
        ArrowArrayRelease(&cursor->batch);
        if (stream->get_next(stream, &cursor->batch) != 0 || !cursor->batch.release)
            return fail_stream(cursor, error);
        cursor->begin = cursor->end;
        cursor->end += cursor->batch.length;
    }
    return TOPS_OK;
}

// Moves a cell from structs or lists to what they hold. False if that is no array of numbers.
static bool step_inside(Cell *cell) {
    const char *format = cell->type->format;
    const Array *array = cell->values;
    int64_t begin = cell->first + array->offset, end = begin + cell->count, size = 1;
    cell->first = begin;
    if (!is_struct(cell->type)) {
        if (!strchr("lLwm", format[1]) || cell->shape.rank == TENSOR_MAX_RANK)
            return false;
        cell->first = contents_start(format, array, begin);
        size = contents_start(format, array, begin + 1) - cell->first;
        for (int64_t at = begin + 2; at <= end; at++)
            if (contents_start(format, array, at) != cell->first + (at - begin) * size)
                return false;
        cell->shape.sizes[cell->shape.rank++] = size;
    }
    cell->count *= size;
    for (int64_t at = begin; at < end; at++)
        if (is_null(array, at))
            cell->count = 0;
    cell->type = cell->type->children[0];
    cell->values = array->children[0];
    return true;
}

tops_status column_read(const Column *column, int64_t row, Cell *cell, tops_error *error) {
    Cursor *cursor = column->cursor;
    if (row < cursor->begin || row >= cursor->end)
        TRY(load_batch(cursor, row, error));
    *cell = (Cell){1, {0, {1}}, &cursor->type, &cursor->batch, row - cursor->begin};
    while (cell->count > 0 && cell->type->n_children > 0)
        if (!step_inside(cell))
            return FAIL(error, TOPS_ERROR_DATA,
                        "row %" PRId64 " of '%s' is not a rectangular array of up to %d axes", row,
                        column->name, TENSOR_MAX_RANK);
    cell->shape.rank = MAX(cell->shape.rank, 1);
    return TOPS_OK;
}

double cell_number(const Cell *cell, int64_t index) {
    int64_t at = cell->values->offset + cell->first + index;
    return is_null(cell->values, at) ? NAN : number_at(cell->type->format[0], cell->values, at);
}

Bytes cell_bytes(const Cell *cell, int64_t index) {
    const Array *array = cell->values;
    int64_t at = array->offset + cell->first + index;
    if (is_null(array, at))
        return (Bytes){"", 0};
    if (array->dictionary) {
        Cell words = {.type = cell->type->dictionary, .values = array->dictionary};
        return cell_bytes(&words, (int64_t)cell_number(cell, index));
    }
    int64_t start = contents_start(cell->type->format, array, at);
    int64_t size = contents_start(cell->type->format, array, at + 1) - start;
    return (Bytes){size > 0 ? (const char *)array->buffers[2] + start : "", size};
}
