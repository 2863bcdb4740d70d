#include "data/zarr/array.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    int64_t at[MAX_ARRAY_RANK];
} Position;

// Steps through a box in C order. Returns false after its last position.
static bool advance(Position *position, int rank, Position begin, Position end,
                    const int64_t *steps) {
    for (int axis = rank; axis-- > 0;) {
        position->at[axis] += steps ? steps[axis] : 1;
        if (position->at[axis] < end.at[axis])
            return true;
        position->at[axis] = begin.at[axis];
    }
    return false;
}

static Position block_end(const Layout *layout, const Encoding *block, Position origin) {
    for (int axis = 0; axis < layout->rank; axis++)
        origin.at[axis] += block->sizes[axis];
    return origin;
}

// Blocks at the edges reach past the array.
static Position clip(const Layout *layout, Position end) {
    for (int axis = 0; axis < layout->rank; axis++)
        end.at[axis] = MIN(end.at[axis], layout->sizes[axis]);
    return end;
}

static bool is_inside(const Layout *layout, Position position) {
    for (int axis = 0; axis < layout->rank; axis++)
        if (position.at[axis] >= layout->sizes[axis])
            return false;
    return true;
}

static int64_t index_in_band(const Array *array, Position position) {
    int64_t index = position.at[0] - array->band.first;
    for (int axis = 1; axis < array->layout.rank; axis++)
        index = index * array->layout.sizes[axis] + position.at[axis];
    return index;
}

// Gives the fill value to a block that was left out.
static void fill_block(Array *array, const Encoding *block, Position origin) {
    const Layout *layout = &array->layout;
    Position position = origin, end = clip(layout, block_end(layout, block, origin));
    do
        store_number(array->cell, array->band.cells, index_in_band(array, position), layout->fill);
    while (advance(&position, layout->rank, origin, end, NULL));
}

// The last axes of a chunk often lie just as they do in the band. Returns the first such axis, and
// the length of the runs that they make.
static int find_runs(const Layout *layout, const Encoding *chunk, Position origin, Position end,
                     int64_t *length) {
    int axis = layout->rank;
    for (*length = 1; axis > 0 && chunk->axes[axis - 1] == axis - 1;) {
        axis--;
        *length *= end.at[axis] - origin.at[axis];
        if (chunk->sizes[axis] != layout->sizes[axis])
            break;
    }
    return axis;
}

static void place_run(Array *array, int64_t index, const char *stored, int64_t length,
                      bool big_endian) {
    NumberType type = array->layout.type;
    if (number_types_equal(type, array->cell) && !big_endian) {
        memcpy(array->band.cells + index * type.size, stored, length * type.size);
        return;
    }
    for (int64_t i = 0; i < length; i++)
        store_number(
            array->cell, array->band.cells, index + i,
            number_from_bits(type, load_bits(stored + i * type.size, type.size, big_endian)));
}

static tops_status place_chunk(Array *array, const Encoding *chunk, Position origin, Bytes bytes,
                               tops_error *error) {
    const Layout *layout = &array->layout;
    int64_t strides[MAX_ARRAY_RANK] = {0}, size = layout->type.size;
    for (int i = layout->rank; i-- > 0;) {
        strides[chunk->axes[i]] = size;
        size *= chunk->sizes[chunk->axes[i]];
    }
    if (bytes.size != size)
        return FAIL(error, TOPS_ERROR_DATA,
                    "it is truncated or damaged: it holds %" PRId64 " bytes instead of %" PRId64,
                    bytes.size, size);
    Position position = origin, end = clip(layout, block_end(layout, chunk, origin));
    int64_t run_length;
    int outer_rank = find_runs(layout, chunk, origin, end, &run_length);
    do {
        const char *stored = bytes.data;
        for (int axis = 0; axis < outer_rank; axis++)
            stored += (position.at[axis] - origin.at[axis]) * strides[axis];
        place_run(array, index_in_band(array, position), stored, run_length, chunk->big_endian);
    } while (advance(&position, outer_rank, origin, end, NULL));
    return TOPS_OK;
}

static tops_status place_block(Array *array, const Encoding *block, Position origin, Bytes bytes,
                               tops_error *error);

// The index gives an offset and a length for each inner block: all ones if it was left out.
static tops_status place_shard(Array *array, const Encoding *shard, Position origin, Bytes bytes,
                               tops_error *error) {
    const char *data = bytes.data;
    int64_t index_size =
        shard->inner_count * SHARD_ENTRY_BYTES + (shard->index_has_checksum ? CHECKSUM_BYTES : 0);
    if (index_size > bytes.size)
        return FAIL(error, TOPS_ERROR_DATA, "it is truncated: it is shorter than a shard's index");
    const char *entry = shard->index_is_first ? data : data + bytes.size - index_size;
    if (shard->index_has_checksum)
        TRY(codec_find("crc32c")(NULL, index_size, &(Bytes){entry, index_size}, error));
    Position position = origin, end = block_end(&array->layout, shard, origin);
    do {
        uint64_t offset = load_bits(entry, 8, shard->big_endian);
        uint64_t size = load_bits(entry + 8, 8, shard->big_endian);
        entry += SHARD_ENTRY_BYTES;
        if (!is_inside(&array->layout, position))
            continue;
        if ((offset & size) == UINT64_MAX) {
            fill_block(array, shard->inner, position);
            continue;
        }
        if (offset > (uint64_t)bytes.size || size > bytes.size - offset)
            return FAIL(error, TOPS_ERROR_DATA, "it is truncated: its index points past its end");
        TRY(place_block(array, shard->inner, position, (Bytes){data + offset, size}, error));
    } while (advance(&position, array->layout.rank, origin, end, shard->inner->sizes));
    return TOPS_OK;
}

static tops_status place_block(Array *array, const Encoding *block, Position origin, Bytes bytes,
                               tops_error *error) {
    SCOPED_ARENA(scratch);
    for (int i = block->decoder_count - 1; i >= 0; i--)
        TRY(block->decoders[i](&scratch, block->limit, &bytes, error));
    return block->inner ? place_shard(array, block, origin, bytes, error)
                        : place_chunk(array, block, origin, bytes, error);
}

static void mark_absent(Array *array, Position origin) {
    const Layout *layout = &array->layout;
    Position position = origin, end = clip(layout, block_end(layout, &layout->block, origin));
    end.at[0] = origin.at[0] + 1; // in the band's first row, an index is a column
    do
        array->band.is_absent[index_in_band(array, position)] = true;
    while (advance(&position, layout->rank, origin, end, NULL));
    array->has_met_absence = true;
}

static const char *block_name(Arena *arena, const Array *array, Position position) {
    const Layout *layout = &array->layout;
    char indices[MAX_ARRAY_RANK * 24], *end = indices;
    for (int axis = 0; axis < layout->rank; axis++)
        end += sprintf(end, "%c%" PRId64, layout->separator,
                       position.at[axis] / layout->block.sizes[axis]);
    return arena_format(arena, "%s/%s%s", array->location, layout->name_prefix, indices + 1);
}

static tops_status load_named_block(Array *array, const char *name, Position origin,
                                    tops_error *error) {
    SCOPED_ARENA(scratch);
    Bytes bytes;
    TRY(store_read(&scratch, array->store, name, &bytes, error));
    if (bytes.data)
        return place_block(array, &array->layout.block, origin, bytes, error);
    fill_block(array, &array->layout.block, origin);
    mark_absent(array, origin);
    return TOPS_OK;
}

static tops_status load_block(Array *array, Position origin, tops_error *error) {
    SCOPED_ARENA(scratch);
    const char *name = block_name(&scratch, array, origin);
    TRY(arena_check(&scratch, error));
    return error_context(load_named_block(array, name, origin, error), error, "chunk %s", name);
}

static tops_status allocate_band(Array *array, tops_error *error) {
    int64_t rows = MIN(array->layout.block.sizes[0], array->layout.sizes[0]);
    int64_t columns = shape_count(array->layout.frame);
    if (rows * columns > MAX_BLOCK_BYTES / array->cell.size)
        return FAIL(error, TOPS_ERROR_UNSUPPORTED,
                    "its chunks span %" PRId64 " frames of %" PRId64
                    " numbers, too many to read at once",
                    rows, columns);
    if (!array->band.cells) {
        array->band.cells = arena_alloc(array->arena, rows * columns, array->cell.size);
        array->band.is_absent = NEW(array->arena, bool, columns);
    }
    return arena_check(array->arena, error);
}

static tops_status load_band(Array *array, int64_t row, tops_error *error) {
    const Layout *layout = &array->layout;
    Band *band = &array->band;
    TRY(allocate_band(array, error));
    band->first = row - row % layout->block.sizes[0];
    band->rows = 0; // until it is whole
    int64_t rows = MIN(layout->block.sizes[0], layout->sizes[0] - band->first);
    memset(band->is_absent, false, shape_count(layout->frame));

    Position begin = {{band->first}}, origin = begin, end;
    memcpy(end.at, layout->sizes, sizeof end.at);
    end.at[0] = band->first + rows;
    do
        TRY(load_block(array, origin, error));
    while (advance(&origin, layout->rank, begin, end, layout->block.sizes));
    band->rows = rows;
    return TOPS_OK;
}

tops_status array_row(Array *array, int64_t row, const void **cells, tops_error *error) {
    const Band *band = &array->band;
    if (row < band->first || row >= band->first + band->rows)
        TRY(load_band(array, row, error));
    *cells =
        band->cells + (row - band->first) * shape_count(array->layout.frame) * array->cell.size;
    return TOPS_OK;
}

static const char *name_at(Arena *arena, const Array *array, int64_t row, int64_t column) {
    Position position = {{row}};
    for (int axis = array->layout.rank - 1; axis > 0; axis--) {
        position.at[axis] = column % array->layout.sizes[axis];
        column /= array->layout.sizes[axis];
    }
    return block_name(arena, array, position);
}

const char *array_absent_block(Arena *arena, const Array *array) {
    const Band *band = &array->band;
    const bool *absent = memchr(band->is_absent, true, shape_count(array->layout.frame));
    return absent ? name_at(arena, array, band->first, absent - band->is_absent) : NULL;
}

// A true run of fill values spills into the stored blocks, since it does not start and stop where
// blocks do. So a block is lost if its column is never stored with that value. That proves nothing
// for short blocks, or for flags and counts, which may change only between episodes.
enum { SHORTEST_TELLING_BLOCK = 8 };

typedef struct {
    bool holds_fill, holds_fraction, has_gap;
    int64_t gap_row;
} ColumnEvidence;

static tops_status fail_lost(const Array *array, int64_t row, int64_t column, tops_error *error) {
    SCOPED_ARENA(scratch);
    const char *name = name_at(&scratch, array, row, column);
    TRY(arena_check(&scratch, error));
    return FAIL(error, TOPS_ERROR_DATA,
                "chunk %s is missing: it would read as %g, which column %" PRId64
                " never holds elsewhere. Copy the dataset again or, if that value is right, write "
                "it with write_empty_chunks=True",
                name, array->layout.fill, column);
}

tops_status array_judge_absences(Array *array, int64_t *absent_count, tops_error *error) {
    SCOPED_ARENA(scratch);
    int64_t columns = shape_count(array->layout.frame);
    ColumnEvidence *evidence = NEW(&scratch, ColumnEvidence, columns);
    TRY(arena_check(&scratch, error));
    *absent_count = 0;
    for (int64_t row = 0; row < array->layout.sizes[0]; row++) {
        const void *cells;
        TRY(array_row(array, row, &cells, error));
        const float *values = cells;
        for (int64_t column = 0; column < columns; column++) {
            ColumnEvidence *seen = &evidence[column];
            bool is_absent = array->band.is_absent[column];
            *absent_count += is_absent;
            if (!is_absent) {
                seen->holds_fill |= values[column] == (float)array->layout.fill;
                seen->holds_fraction |= values[column] != floorf(values[column]);
            } else if (!seen->has_gap && array->band.rows >= SHORTEST_TELLING_BLOCK) {
                seen->has_gap = true;
                seen->gap_row = row;
            }
        }
    }
    for (int64_t column = 0; column < columns; column++) {
        ColumnEvidence seen = evidence[column];
        if (seen.has_gap && seen.holds_fraction && !seen.holds_fill)
            return fail_lost(array, seen.gap_row, column, error);
    }
    return TOPS_OK;
}
