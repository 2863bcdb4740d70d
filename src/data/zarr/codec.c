#include "data/zarr/codec.h"

#include "data/arrays/numbers.h"
#include "data/media/media.h"

#define ZLIB_CONST
#include <blosc.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>

static tops_status fail_damaged(tops_error *error, const char *codec) {
    return FAIL(error, TOPS_ERROR_DATA, "its %s data is truncated, damaged or too long", codec);
}

static tops_status decode_blosc(Arena *arena, int64_t limit, Bytes *bytes, tops_error *error) {
    size_t size;
    if (blosc_cbuffer_validate(bytes->data, bytes->size, &size) != 0 || size > (size_t)limit)
        return fail_damaged(error, "Blosc");
    char *out = NEW(arena, char, size);
    TRY(arena_check(arena, error));
    if (blosc_decompress_ctx(bytes->data, out, size, 1) != (int)size)
        return fail_damaged(error, "Blosc");
    *bytes = (Bytes){out, (int64_t)size};
    return TOPS_OK;
}

static tops_status decode_zstd(Arena *arena, int64_t limit, Bytes *bytes, tops_error *error) {
    char *out = NEW(arena, char, limit);
    TRY(arena_check(arena, error));
    size_t size = ZSTD_decompress(out, limit, bytes->data, bytes->size);
    if (ZSTD_isError(size))
        return fail_damaged(error, "zstd");
    *bytes = (Bytes){out, (int64_t)size};
    return TOPS_OK;
}

static tops_status decode_deflate(Arena *arena, int64_t limit, Bytes *bytes, tops_error *error) {
    enum { GZIP_OR_ZLIB_HEADER = 32 };
    uint8_t *out = NEW(arena, uint8_t, limit);
    TRY(arena_check(arena, error));
    z_stream stream = {
        .next_in = bytes->data, .avail_in = bytes->size, .next_out = out, .avail_out = limit};
    bool is_whole = inflateInit2(&stream, MAX_WBITS + GZIP_OR_ZLIB_HEADER) == Z_OK &&
                    inflate(&stream, Z_FINISH) == Z_STREAM_END;
    *bytes = (Bytes){out, (int64_t)stream.total_out};
    inflateEnd(&stream);
    return is_whole ? TOPS_OK : fail_damaged(error, "gzip or zlib");
}

static uint32_t crc32c(const uint8_t *data, int64_t size) {
    const uint32_t castagnoli = 0x82f63b78;
    uint32_t crc = UINT32_MAX;
    for (int64_t i = 0; i < size; i++) {
        crc ^= data[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? castagnoli : 0);
    }
    return ~crc;
}

static tops_status decode_crc32c(Arena *arena, int64_t limit, Bytes *bytes, tops_error *error) {
    (void)arena, (void)limit;
    const uint8_t *data = bytes->data;
    bytes->size -= CHECKSUM_BYTES;
    if (bytes->size < 0 ||
        crc32c(data, bytes->size) != load_bits(data + bytes->size, CHECKSUM_BYTES, false))
        return FAIL(error, TOPS_ERROR_DATA, "it is damaged: its crc32c checksum does not match");
    return TOPS_OK;
}

static tops_status decode_picture(Arena *arena, int64_t limit, Bytes *bytes, tops_error *error) {
    (void)limit; // a picture has limits of its own
    Image image;
    TRY(media_decode_picture(arena, *bytes, &image, error));
    int64_t row_size = 3L * image.width;
    uint8_t *out = NEW(arena, uint8_t, image.height * row_size);
    TRY(arena_check(arena, error));
    for (int row = 0; row < image.height; row++)
        memcpy(out + row * row_size, image.pixels + row * image.stride, row_size);
    *bytes = (Bytes){out, image.height * row_size};
    return TOPS_OK;
}

bool codec_is_for_pictures(Decoder *decoder) {
    return decoder == decode_picture;
}

Decoder *codec_find(const char *name) {
    static const struct {
        const char *name;
        Decoder *decode;
    } codecs[] = {{"blosc", decode_blosc},
                  {"zstd", decode_zstd},
                  {"gzip", decode_deflate},
                  {"zlib", decode_deflate},
                  {"crc32c", decode_crc32c},
                  {"imagecodecs_jpeg", decode_picture},
                  {"imagecodecs_jpegxl", decode_picture},
                  {"imagecodecs_png", decode_picture}};
    static const char prefix[] = "numcodecs."; // zarr 3's name for a codec of zarr 2
    if (strncmp(name, prefix, strlen(prefix)) == 0)
        name += strlen(prefix);
    for (int i = 0; i < LENGTH(codecs); i++)
        if (strcmp(name, codecs[i].name) == 0)
            return codecs[i].decode;
    return NULL;
}
