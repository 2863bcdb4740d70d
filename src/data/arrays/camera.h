// Cameras whose frames are stored as arrays: grey, RGB or RGBA, with channels first or last, as
// bytes or as other numbers.
#pragma once

#include "data/reader.h"

// Points `values` to one frame as it is stored, until the next call.
typedef tops_status StoredFrameRead(const Dataset *dataset, const Field *field, int64_t episode,
                                    int64_t frame, const void **values, tops_error *error);

typedef struct {
    StoredFrameRead *read;
    Shape stored;     // of one frame
    bool holds_bytes; // `read` gives uint8, or else float
    float white;      // of floats: 1 or 255, and 0 until the first are read
} Camera;

// Gives a camera's field the shape (height, width, 3).
tops_status camera_set_shape(const Camera *camera, Field *field, tops_error *error);

// Fails if a later array of the field is unlike the first. The type matters only for a camera.
tops_status camera_check_alike(const Camera *camera, const Field *field, Shape shape,
                               bool holds_bytes, tops_error *error);

// Does the work of Dataset.read_frames.
tops_status camera_read_frames(Camera *camera, const Dataset *dataset, const Field *field,
                               int64_t episode, FrameSink *sink, void *context, tops_error *error);
