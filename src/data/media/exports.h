// What libtops-media.so exports: the functions of media.h, which media.c passes calls on to.
#pragma once

#include "data/media/media.h"

TOPS_API __typeof__(media_decode_picture) tops_media_decode_picture;
TOPS_API __typeof__(media_encode_png) tops_media_encode_png;
TOPS_API __typeof__(media_open_video) tops_media_open_video;
TOPS_API __typeof__(media_measure_video) tops_media_measure_video;
