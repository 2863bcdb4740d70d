#include "data/zarr/layout.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static tops_status fail_invalid(tops_error *error, const char *what) {
    return FAIL(error, TOPS_ERROR_DATA, "its metadata has no valid %s", what);
}

static tops_status fail_unknown(tops_error *error, const char *what, const char *name) {
    return FAIL(error, TOPS_ERROR_UNSUPPORTED, "it uses the %s '%s', which tops does not read",
                what, name);
}

static const char *text_at(const json_t *object, const char *key, const char *otherwise) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : otherwise;
}

static bool is_text(const json_t *object, const char *key, const char *text) {
    return strcmp(text_at(object, key, ""), text) == 0;
}

// Zarr 2 names a codec by "id". Zarr 3 names anything by "name", or by a bare string.
static const char *name_of(const json_t *item) {
    return json_is_string(item) ? json_string_value(item)
                                : text_at(item, "name", text_at(item, "id", "?"));
}

static json_t *settings_of(const json_t *item) {
    return json_object_get(item, "configuration");
}

static bool is_version_2(const json_t *metadata) {
    return json_number_value(json_object_get(metadata, "zarr_format")) == 2;
}

static bool parse_integers(const json_t *list, int count, int64_t least, int64_t *values) {
    for (int i = 0; i < count; i++) {
        const json_t *item = json_array_get(list, i);
        double value = json_number_value(item);
        if (!json_is_number(item) || value < least || value > 0x1p53 || value != floor(value))
            return false;
        values[i] = (int64_t)value;
    }
    return json_is_array(list) && json_array_size(list) == (size_t)count;
}

static tops_status parse_type(const json_t *metadata, NumberType *type, tops_error *error) {
    static const char *const names[][2] = {{"b1", "bool"},    {"i1", "int8"},    {"i2", "int16"},
                                           {"i4", "int32"},   {"i8", "int64"},   {"u1", "uint8"},
                                           {"u2", "uint16"},  {"u4", "uint32"},  {"u8", "uint64"},
                                           {"f2", "float16"}, {"f4", "float32"}, {"f8", "float64"}};
    bool is_old = is_version_2(metadata);
    const char *name = is_old ? text_at(metadata, "dtype", "structured")
                              : name_of(json_object_get(metadata, "data_type"));
    for (int i = 0; i < LENGTH(names); i++)
        if (strcmp(name + strspn(name, "<>|"), names[i][is_old ? 0 : 1]) == 0) {
            *type = (NumberType){names[i][0][0], names[i][0][1] - '0'};
            return TOPS_OK;
        }
    return fail_unknown(error, "data type", name);
}

tops_status layout_parse_contents(json_t *metadata, Layout *layout, tops_error *error) {
    const json_t *shape = json_object_get(metadata, "shape");
    layout->rank = (int)json_array_size(shape);
    if (layout->rank <= MAX_ARRAY_RANK && !parse_integers(shape, layout->rank, 0, layout->sizes))
        return fail_invalid(error, "shape");
    TRY(frame_shape(layout->rank, layout->sizes, &layout->frame, error));
    return parse_type(metadata, &layout->type, error);
}

static tops_status parse_fill(const json_t *metadata, Layout *layout, tops_error *error) {
    const json_t *fill = json_object_get(metadata, "fill_value");
    const char *text = text_at(metadata, "fill_value", "");
    if (json_is_number(fill))
        layout->fill = json_number_value(fill);
    else if (json_is_boolean(fill) || json_is_null(fill))
        layout->fill = json_is_true(fill);
    else if (strncmp(text, "0x", 2) == 0)
        layout->fill = number_from_bits(layout->type, strtoull(text, NULL, 16));
    else if (strcmp(text, "NaN") == 0 || strstr(text, "Infinity"))
        layout->fill = strtod(text, NULL);
    else
        return fail_invalid(error, "fill value");
    return TOPS_OK;
}

static tops_status set_limit(Encoding *block, double bytes, tops_error *error) {
    if (bytes > MAX_BLOCK_BYTES)
        return FAIL(error, TOPS_ERROR_UNSUPPORTED,
                    "it claims chunks of %.0f MiB, and the limit is %d MiB", bytes / (1 << 20),
                    MAX_BLOCK_BYTES >> 20);
    // Between two codecs lie a header and data that may have grown a little.
    block->limit = (int64_t)(bytes * 1.01) + 256;
    return TOPS_OK;
}

static tops_status parse_block_sizes(const json_t *sizes, const Layout *layout, Encoding *block,
                                     tops_error *error) {
    if (!parse_integers(sizes, layout->rank, 1, block->sizes))
        return fail_invalid(error, "chunk shape");
    double bytes = layout->type.size;
    for (int axis = 0; axis < layout->rank; axis++) {
        block->axes[axis] = axis;
        bytes *= block->sizes[axis];
    }
    return set_limit(block, bytes, error);
}

static bool holds_one_picture(const Layout *layout, const Encoding *chunk) {
    return number_types_equal(layout->type, TYPE_UINT8) && layout->rank == 4 &&
           chunk->sizes[0] == 1 && chunk->sizes[3] == 3 && chunk->axes[3] == 3;
}

static tops_status add_decoder(const json_t *codec, const Layout *layout, Encoding *block,
                               tops_error *error) {
    Decoder *decoder = codec_find(name_of(codec));
    if (!decoder)
        return fail_unknown(error, "codec", name_of(codec));
    if (codec_is_for_pictures(decoder) && !holds_one_picture(layout, block))
        return FAIL(error, TOPS_ERROR_UNSUPPORTED,
                    "tops reads the codec '%s' only for uint8 chunks of (1, height, width, 3)",
                    name_of(codec));
    if (block->decoder_count == MAX_DECODERS)
        return FAIL(error, TOPS_ERROR_UNSUPPORTED, "it chains more than %d codecs", MAX_DECODERS);
    block->decoders[block->decoder_count++] = decoder;
    return TOPS_OK;
}

static tops_status parse_version_2(json_t *metadata, Layout *layout, tops_error *error) {
    Encoding *chunk = &layout->block;
    TRY(parse_block_sizes(json_object_get(metadata, "chunks"), layout, chunk, error));
    layout->name_prefix = "";
    layout->separator = is_text(metadata, "dimension_separator", "/") ? '/' : '.';
    chunk->big_endian = text_at(metadata, "dtype", "")[0] == '>';
    if (is_text(metadata, "order", "F"))
        for (int axis = 0; axis < layout->rank; axis++)
            chunk->axes[axis] = layout->rank - 1 - axis;
    else if (!is_text(metadata, "order", "C"))
        return fail_invalid(error, "order");
    size_t index;
    json_t *filter, *compressor = json_object_get(metadata, "compressor");
    json_array_foreach (json_object_get(metadata, "filters"), index, filter)
        TRY(add_decoder(filter, layout, chunk, error));
    return json_is_object(compressor) ? add_decoder(compressor, layout, chunk, error) : TOPS_OK;
}

static tops_status parse_transpose(const json_t *settings, int rank, Encoding *chunk,
                                   tops_error *error) {
    int64_t order[MAX_ARRAY_RANK];
    if (!parse_integers(json_object_get(settings, "order"), rank, 0, order))
        return fail_invalid(error, "order of axes");
    Encoding before = *chunk;
    bool is_taken[MAX_ARRAY_RANK] = {0};
    for (int axis = 0; axis < rank; axis++) {
        if (order[axis] >= rank || is_taken[order[axis]])
            return fail_invalid(error, "order of axes");
        is_taken[order[axis]] = true;
        chunk->axes[axis] = before.axes[order[axis]];
    }
    return TOPS_OK;
}

static tops_status parse_shard_index(const json_t *settings, Encoding *shard, tops_error *error) {
    shard->index_is_first = is_text(settings, "index_location", "start");
    size_t index;
    json_t *codec;
    json_array_foreach (json_object_get(settings, "index_codecs"), index, codec) {
        if (index == 0 && strcmp(name_of(codec), "bytes") == 0)
            shard->big_endian = is_text(settings_of(codec), "endian", "big");
        else if (index == 1 && strcmp(name_of(codec), "crc32c") == 0)
            shard->index_has_checksum = true;
        else
            return fail_unknown(error, "shard index codec", name_of(codec));
    }
    return TOPS_OK;
}

static tops_status parse_codecs(Arena *arena, const json_t *codecs, const Layout *layout,
                                Encoding *block, tops_error *error);

static tops_status parse_shard(Arena *arena, const json_t *settings, const Layout *layout,
                               Encoding *shard, tops_error *error) {
    Encoding *inner = NEW(arena, Encoding, 1);
    TRY(arena_check(arena, error));
    TRY(parse_block_sizes(json_object_get(settings, "chunk_shape"), layout, inner, error));
    TRY(parse_codecs(arena, json_object_get(settings, "codecs"), layout, inner, error));
    shard->inner = inner;
    shard->inner_count = 1;
    for (int axis = 0; axis < layout->rank; axis++) {
        if (shard->axes[axis] != axis)
            return fail_unknown(error, "codec", "transpose before sharding_indexed");
        if (shard->sizes[axis] % inner->sizes[axis] != 0)
            return fail_invalid(error, "shard shape");
        shard->inner_count *= shard->sizes[axis] / inner->sizes[axis];
    }
    shard->limit = MIN(shard->inner_count * (inner->limit + SHARD_ENTRY_BYTES), MAX_BLOCK_BYTES);
    return parse_shard_index(settings, shard, error);
}

// Transposes come first, then one codec that turns numbers into bytes, then compressors.
static tops_status parse_codecs(Arena *arena, const json_t *codecs, const Layout *layout,
                                Encoding *block, tops_error *error) {
    bool is_bytes = false;
    size_t index;
    json_t *codec;
    json_array_foreach (codecs, index, codec) {
        const char *name = name_of(codec);
        if (is_bytes) {
            TRY(add_decoder(codec, layout, block, error));
        } else if (strcmp(name, "transpose") == 0) {
            TRY(parse_transpose(settings_of(codec), layout->rank, block, error));
        } else if (strcmp(name, "bytes") == 0) {
            block->big_endian = is_text(settings_of(codec), "endian", "big");
            is_bytes = true;
        } else if (strcmp(name, "sharding_indexed") == 0) {
            TRY(parse_shard(arena, settings_of(codec), layout, block, error));
            is_bytes = true;
        } else {
            return fail_unknown(error, "codec", name);
        }
    }
    return is_bytes ? TOPS_OK : fail_invalid(error, "codecs");
}

static tops_status parse_version_3(Arena *arena, json_t *metadata, Layout *layout,
                                   tops_error *error) {
    const json_t *grid = json_object_get(metadata, "chunk_grid");
    const json_t *naming = json_object_get(metadata, "chunk_key_encoding");
    const json_t *transformer =
        json_array_get(json_object_get(metadata, "storage_transformers"), 0);
    if (transformer)
        return fail_unknown(error, "storage transformer", name_of(transformer));
    if (strcmp(name_of(grid), "regular") != 0)
        return fail_unknown(error, "chunk grid", name_of(grid));
    bool has_prefix = strcmp(name_of(naming), "default") == 0;
    if (!has_prefix && strcmp(name_of(naming), "v2") != 0)
        return fail_unknown(error, "chunk key encoding", name_of(naming));
    bool has_slash = text_at(settings_of(naming), "separator", has_prefix ? "/" : ".")[0] == '/';
    layout->separator = has_slash ? '/' : '.';
    layout->name_prefix = !has_prefix ? "" : has_slash ? "c/" : "c.";
    TRY(parse_block_sizes(json_object_get(settings_of(grid), "chunk_shape"), layout, &layout->block,
                          error));
    return parse_codecs(arena, json_object_get(metadata, "codecs"), layout, &layout->block, error);
}

tops_status layout_parse_storage(Arena *arena, json_t *metadata, Layout *layout,
                                 tops_error *error) {
    TRY(parse_fill(metadata, layout, error));
    return is_version_2(metadata) ? parse_version_2(metadata, layout, error)
                                  : parse_version_3(arena, metadata, layout, error);
}
