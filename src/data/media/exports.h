// What libtops-media.so exports: the functions of media.h, which media.c passes calls on to.
#pragma once

#include "data/media/media.h"

#define EXPORT(function) TOPS_API __typeof__(function) tops_##function

EXPORT(media_decode_picture);
EXPORT(media_encode_png);
EXPORT(media_encode_webm);
EXPORT(media_open_video);
EXPORT(media_measure_video);
