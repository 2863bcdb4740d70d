// Compressed pictures, through the module that holds FFmpeg. Any thread may call these.
#pragma once

#include "base/file.h"
#include "base/image.h"

// A PNG or a JPEG, with or without padding after it. The pixels live as long as the arena.
tops_status media_decode_picture(Arena *arena, Bytes encoded, Image *image, tops_error *error);

tops_status media_encode_png(Arena *arena, Image image, Bytes *encoded, tops_error *error);
