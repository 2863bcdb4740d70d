// Compressed pictures, through the module that holds FFmpeg. Any thread may call these.
#pragma once

#include "base/file.h"
#include "base/image.h"

// A PNG, a JPEG or a JPEG XL, with or without padding after it. The pixels live as long as the
// arena.
tops_status media_decode_picture(Arena *arena, Bytes encoded, Image *image, tops_error *error);

tops_status media_encode_png(Arena *arena, Image image, Bytes *encoded, tops_error *error);

// There is at least one frame, and all are of one size.
tops_status media_encode_webm(Arena *arena, const Image *frames, int count, int fps, Bytes *encoded,
                              tops_error *error);

// An MP4 or Matroska file, whose frames are numbered in the order they are shown. Not thread-safe.
typedef struct Video {
    int64_t frames;
    double seconds; // when the last frame stops being shown

    // The frame that starts nearest to this time, or `frames` if the end of the video is nearer.
    int64_t (*frame_at)(const struct Video *video, double seconds);

    // Quickest in order. The pixels are valid until the next call.
    tops_status (*read)(struct Video *video, int64_t frame, Image *image, tops_error *error);
} Video;

// Goes through the whole file, without decoding it. The video lives as long as the arena.
// Messages about a video leave out its path.
tops_status media_open_video(Arena *arena, const char *path, Video **video, tops_error *error);

// Reads only the start of the file.
tops_status media_measure_video(const char *path, int *height, int *width, tops_error *error);
