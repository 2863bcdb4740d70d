// Writing a short video that browsers play: VP9 in WebM.
#include "data/media/decoder.h"

#include <libavformat/avformat.h>
#include <libavutil/opt.h>
#include <libswscale/swscale.h>

typedef struct {
    AVFormatContext *container;
    AVCodecContext *encoder;
    AVFrame *rgb, *yuv;
    AVPacket *packet;
    SwsContext *converter;
} Writer;

static void close_writer(Writer *writer) {
    uint8_t *bytes = NULL;
    if (writer->container)
        avio_close_dyn_buf(writer->container->pb, &bytes);
    av_free(bytes);
    avformat_free_context(writer->container);
    sws_freeContext(writer->converter);
}

static bool open_encoder(AVCodecContext *encoder, Image first, int fps) {
    encoder->time_base = (AVRational){1, fps};
    encoder->height = first.height;
    encoder->width = first.width;
    encoder->pix_fmt = AV_PIX_FMT_YUV420P;
    encoder->colorspace = AVCOL_SPC_SMPTE170M; // what the converter assumes
    encoder->bit_rate = 0;                     // a steady quality instead
    av_opt_set(encoder->priv_data, "crf", "26", 0);
    av_opt_set(encoder->priv_data, "deadline", "realtime", 0);
    av_opt_set(encoder->priv_data, "cpu-used", "6", 0);
    return avcodec_open2(encoder, NULL, NULL) >= 0;
}

static bool begin(Writer *writer) {
    if (avformat_alloc_output_context2(&writer->container, NULL, "webm", NULL) < 0 ||
        avio_open_dyn_buf(&writer->container->pb) < 0)
        return false;
    writer->container->flags |= AVFMT_FLAG_BITEXACT;
    AVStream *stream = avformat_new_stream(writer->container, NULL);
    writer->converter = sws_alloc_context();
    return stream && writer->converter &&
           avcodec_parameters_from_context(stream->codecpar, writer->encoder) >= 0 &&
           avformat_write_header(writer->container, NULL) >= 0;
}

// NULL ends the video.
static bool encode(Writer *writer, const AVFrame *frame) {
    int result = avcodec_send_frame(writer->encoder, frame);
    while (result >= 0 && (result = avcodec_receive_packet(writer->encoder, writer->packet)) >= 0) {
        writer->packet->duration = 1;
        av_packet_rescale_ts(writer->packet, writer->encoder->time_base,
                             writer->container->streams[0]->time_base);
        result = av_interleaved_write_frame(writer->container, writer->packet);
    }
    return result == AVERROR(EAGAIN) || result == AVERROR_EOF;
}

static bool add_frame(Writer *writer, Image image, int64_t number) {
    AVFrame *yuv = writer->yuv;
    frame_show(writer->rgb, image);
    av_frame_unref(yuv);
    yuv->format = writer->encoder->pix_fmt;
    yuv->height = image.height;
    yuv->width = image.width;
    yuv->pts = number;
    return sws_scale_frame(writer->converter, yuv, writer->rgb) >= 0 && encode(writer, yuv);
}

tops_status tops_media_encode_webm(Arena *arena, const Image *frames, int count, int fps,
                                   Bytes *encoded, tops_error *error) {
    SCOPED_ARENA(scratch);
    __attribute__((cleanup(close_writer))) Writer writer = {
        .encoder = new_codec(&scratch, avcodec_find_encoder_by_name("libvpx-vp9")),
        .rgb = new_frame(&scratch),
        .yuv = new_frame(&scratch),
        .packet = new_packet(&scratch)};
    TRY(arena_check(&scratch, error));
    bool written = open_encoder(writer.encoder, frames[0], fps) && begin(&writer);
    for (int i = 0; written && i < count; i++)
        written = add_frame(&writer, frames[i], i);
    if (!written || !encode(&writer, NULL) || av_write_trailer(writer.container) < 0)
        return FAIL(error, TOPS_ERROR_UNSUPPORTED, "FFmpeg cannot write WebM: it needs libvpx");
    uint8_t *bytes;
    int size = avio_get_dyn_buf(writer.container->pb, &bytes);
    *encoded = (Bytes){arena_copy(arena, bytes, size, 1), size};
    return arena_check(arena, error);
}
