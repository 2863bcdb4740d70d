// Single pictures: PNG, JPEG and JPEG XL.
#include "data/media/decoder.h"

#include <limits.h>
#include <string.h>

typedef struct {
    const char *name;
    enum AVCodecID codec;
    const char *signature;
    const char *ending; // decoders make up the rest of a picture that is cut short and padded
} PictureFormat;

static const PictureFormat formats[] = {
    {"PNG", AV_CODEC_ID_PNG, "\x89PNG", "IEND\xae\x42\x60\x82"},
    {"JPEG", AV_CODEC_ID_MJPEG, "\xff\xd8\xff", "\xff\xd9"},
    {"JPEG XL", AV_CODEC_ID_JPEGXL, "\xff\x0a", ""},
};

static bool has_at(Bytes bytes, int64_t offset, const char *text) {
    int64_t length = strlen(text);
    return offset + length <= bytes.size &&
           memcmp((const char *)bytes.data + offset, text, length) == 0;
}

// 0 if the picture has no end.
static int64_t size_without_padding(Bytes encoded, const PictureFormat *format) {
    for (int64_t offset = encoded.size; offset > 0; offset--)
        if (has_at(encoded, offset, format->ending))
            return offset + strlen(format->ending);
    return 0;
}

static tops_status decode(Arena *arena, Bytes encoded, const PictureFormat *format, Image *image,
                          tops_error *error) {
    SCOPED_ARENA(scratch);
    AVPacket *packet = new_packet(&scratch);
    AVFrame *decoded = new_frame(&scratch), *rgb = new_frame(arena);
    TRY(arena_check(&scratch, error));
    TRY(arena_check(arena, error));
    AVCodecContext *decoder;
    TRY(decoder_open(&scratch, format->codec, NULL, &decoder, error));

    // FFmpeg makes a padded copy of a packet that does not own its bytes.
    packet->data = (uint8_t *)encoded.data;
    packet->size = (int)MIN(size_without_padding(encoded, format), INT_MAX);
    if (packet->size == 0)
        return FAIL(error, TOPS_ERROR_DATA, "the %s picture is cut short", format->name);
    if (avcodec_send_packet(decoder, packet) < 0 || avcodec_send_packet(decoder, NULL) < 0 ||
        avcodec_receive_frame(decoder, decoded) < 0 || frame_is_damaged(decoded))
        return FAIL(error, TOPS_ERROR_DATA, "the %s picture is damaged, or over %d pixels a side",
                    format->name, MAX_IMAGE_SIDE);
    return convert_to_rgb(decoded, rgb, image, error);
}

tops_status tops_media_decode_picture(Arena *arena, Bytes encoded, Image *image,
                                      tops_error *error) {
    for (int i = 0; i < LENGTH(formats); i++)
        if (has_at(encoded, 0, formats[i].signature))
            return decode(arena, encoded, &formats[i], image, error);
    return FAIL(error, TOPS_ERROR_DATA, "the picture is not a PNG, a JPEG or a JPEG XL");
}

tops_status tops_media_encode_png(Arena *arena, Image image, Bytes *encoded, tops_error *error) {
    SCOPED_ARENA(scratch);
    AVCodecContext *encoder = new_codec(&scratch, avcodec_find_encoder(AV_CODEC_ID_PNG));
    AVFrame *frame = new_frame(&scratch);
    AVPacket *packet = new_packet(arena);
    TRY(arena_check(&scratch, error));
    TRY(arena_check(arena, error));
    encoder->time_base = (AVRational){1, 1};
    encoder->pix_fmt = AV_PIX_FMT_RGB24;
    encoder->height = image.height;
    encoder->width = image.width;
    frame_show(frame, image);
    if (avcodec_open2(encoder, NULL, NULL) < 0 || avcodec_send_frame(encoder, frame) < 0 ||
        avcodec_receive_packet(encoder, packet) < 0)
        return FAIL(error, TOPS_ERROR_UNSUPPORTED, "FFmpeg cannot write a PNG of %d × %d",
                    image.height, image.width);
    *encoded = (Bytes){packet->data, packet->size};
    return TOPS_OK;
}
