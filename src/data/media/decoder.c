#include "data/media/decoder.h"

#include <libavutil/pixdesc.h>
#include <libswscale/swscale.h>
#include <threads.h>

// Setting up a converter costs more than converting a small picture, so each thread keeps one.
static tss_t thread_converter;

static void free_converter(void *converter) {
    sws_freeContext(converter);
}

__attribute__((constructor)) static void set_up_module(void) {
    av_log_set_level(AV_LOG_QUIET);
    tss_create(&thread_converter, free_converter);
}

static void free_frame(void *frame) {
    av_frame_free(&(AVFrame *){frame});
}

static void free_packet(void *packet) {
    av_packet_free(&(AVPacket *){packet});
}

static void free_codec(void *codec) {
    avcodec_free_context(&(AVCodecContext *){codec});
}

static void *adopt(Arena *arena, void (*release)(void *), void *object) {
    if (object)
        return arena_defer(arena, release, object);
    arena->failed = true;
    return NULL;
}

AVFrame *new_frame(Arena *arena) {
    return adopt(arena, free_frame, av_frame_alloc());
}

AVPacket *new_packet(Arena *arena) {
    return adopt(arena, free_packet, av_packet_alloc());
}

AVCodecContext *new_codec(Arena *arena, const AVCodec *codec) {
    AVCodecContext *context = adopt(arena, free_codec, avcodec_alloc_context3(codec));
    if (context)
        context->thread_count = 1;
    return context;
}

tops_status decoder_open(Arena *arena, enum AVCodecID id, const AVCodecParameters *stream,
                         AVCodecContext **decoder, tops_error *error) {
    const AVCodec *codec = avcodec_find_decoder(id);
    AVCodecContext *context = *decoder = new_codec(arena, codec);
    if (!context)
        return FAIL(error, TOPS_ERROR_MEMORY, "out of memory");
    // H.264 marks damaged frames anyway, and if strict would refuse to start at an open group.
    context->err_recognition = id == AV_CODEC_ID_H264 ? 0 : AV_EF_EXPLODE | AV_EF_CRCCHECK;
    context->max_pixels = (int64_t)MAX_IMAGE_SIDE * MAX_IMAGE_SIDE;
    if ((stream && avcodec_parameters_to_context(context, stream) < 0) ||
        avcodec_open2(context, codec, NULL) < 0)
        return FAIL(error, TOPS_ERROR_UNSUPPORTED,
                    "FFmpeg cannot decode its codec (%s): encode it as H.264 or AV1",
                    avcodec_get_name(id));
    return TOPS_OK;
}

void frame_show(AVFrame *frame, Image image) {
    frame->format = AV_PIX_FMT_RGB24;
    frame->height = image.height;
    frame->width = image.width;
    frame->data[0] = (uint8_t *)image.pixels;
    frame->linesize[0] = (int)image.stride;
}

bool frame_is_damaged(const AVFrame *frame) {
    return frame->decode_error_flags || (frame->flags & AV_FRAME_FLAG_CORRUPT);
}

tops_status check_picture_size(int height, int width, tops_error *error) {
    if (MIN(height, width) < 1 || MAX(height, width) > MAX_IMAGE_SIDE)
        return FAIL(error, TOPS_ERROR_UNSUPPORTED,
                    "it is %d × %d, and tops reads 1 to %d pixels a side", height, width,
                    MAX_IMAGE_SIDE);
    return TOPS_OK;
}

static SwsContext *converter_of_thread(void) {
    SwsContext *converter = tss_get(thread_converter);
    if (converter)
        return converter;
    converter = sws_alloc_context();
    if (converter)
        converter->flags = SWS_BILINEAR; // as PyAV has it
    tss_set(thread_converter, converter);
    return converter;
}

tops_status convert_to_rgb(AVFrame *decoded, AVFrame *rgb, Image *image, tops_error *error) {
    TRY(check_picture_size(decoded->height, decoded->width, error));
    const AVPixFmtDescriptor *format = av_pix_fmt_desc_get(decoded->format);
    if (format->nb_components == 1 && format->comp[0].depth > 8)
        return FAIL(error, TOPS_ERROR_UNSUPPORTED,
                    "it has one channel of %d bits, as a depth map does: leave it out of --cameras",
                    format->comp[0].depth);
    SwsContext *converter = converter_of_thread();
    if (!converter)
        return FAIL(error, TOPS_ERROR_MEMORY, "out of memory");

    // The matrix and the range are undone. Primaries and gamma stay as the camera gave them.
    decoded->color_primaries = AVCOL_PRI_UNSPECIFIED;
    decoded->color_trc = AVCOL_TRC_UNSPECIFIED;
    av_frame_side_data_free(&decoded->side_data, &decoded->nb_side_data);
    av_frame_unref(rgb);
    rgb->format = AV_PIX_FMT_RGB24;
    rgb->height = decoded->height;
    rgb->width = decoded->width;
    rgb->flags = decoded->flags & AV_FRAME_FLAG_INTERLACED;
    int code = sws_scale_frame(converter, rgb, decoded);
    if (code < 0)
        return FAIL(error, TOPS_ERROR_UNSUPPORTED, "FFmpeg cannot turn its %s pixels into RGB: %s",
                    format->name, av_err2str(code));
    *image = (Image){rgb->data[0], rgb->height, rgb->width, rgb->linesize[0]};
    return TOPS_OK;
}
