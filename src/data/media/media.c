// Passes each call on to the module, so that only those who need pictures load FFmpeg.
#include "data/media/exports.h"

#include "base/module.h"

static const Module module = {"libtops-media.so", "working with videos, PNG or JPEG",
                              "ffmpeg (TOPS_MEDIA)"};

#define RETURN_FROM_MODULE(function, ...)                                                          \
    void *symbol;                                                                                  \
    TRY(module_symbol(module, #function, &symbol, error));                                         \
    return ((__typeof__(function) *)symbol)(__VA_ARGS__, error)

tops_status media_decode_picture(Arena *arena, Bytes encoded, Image *image, tops_error *error) {
    RETURN_FROM_MODULE(tops_media_decode_picture, arena, encoded, image);
}

tops_status media_encode_png(Arena *arena, Image image, Bytes *encoded, tops_error *error) {
    RETURN_FROM_MODULE(tops_media_encode_png, arena, image, encoded);
}

tops_status media_encode_webm(Arena *arena, const Image *frames, int count, int fps, Bytes *encoded,
                              tops_error *error) {
    RETURN_FROM_MODULE(tops_media_encode_webm, arena, frames, count, fps, encoded);
}

tops_status media_open_video(Arena *arena, const char *path, Video **video, tops_error *error) {
    RETURN_FROM_MODULE(tops_media_open_video, arena, path, video);
}

tops_status media_measure_video(const char *path, int *height, int *width, tops_error *error) {
    RETURN_FROM_MODULE(tops_media_measure_video, path, height, width);
}
