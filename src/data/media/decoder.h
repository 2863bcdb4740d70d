// What pictures and videos have in common: FFmpeg's objects in arenas, and conversion to RGB.
#pragma once

#include "data/media/exports.h"

#include <libavcodec/avcodec.h>

// Each is NULL, and the arena has failed, if memory is short.
AVFrame *new_frame(Arena *arena);
AVPacket *new_packet(Arena *arena);
AVCodecContext *new_codec(Arena *arena, const AVCodec *codec); // works on the caller's thread

// A decoder that reports damage instead of hiding it. `stream` is NULL for a single picture.
tops_status decoder_open(Arena *arena, enum AVCodecID id, const AVCodecParameters *stream,
                         AVCodecContext **decoder, tops_error *error);

void frame_show(AVFrame *frame, Image image); // borrows the pixels
bool frame_is_damaged(const AVFrame *frame);

tops_status check_picture_size(int height, int width, tops_error *error);

// Replaces what `rgb` holds. The image points into it.
tops_status convert_to_rgb(AVFrame *decoded, AVFrame *rgb, Image *image, tops_error *error);
