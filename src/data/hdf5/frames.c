// The frames of cameras, stored as arrays or as compressed pictures.
#include "data/hdf5/recording.h"
#include "data/media/media.h"

#include <inttypes.h>

enum { MAX_REEL_BYTES = 64 << 20 };

void reel_close(Reel *reel) {
    h5_release(&reel->array);
    arena_free(&reel->arena);
    *reel = (Reel){0};
}

static tops_status switch_reel(Recording *recording, const Field *field, int64_t episode,
                               tops_error *error) {
    Reel *reel = &recording->reel;
    if (reel->reader == field->reader && reel->episode == episode)
        return TOPS_OK;
    reel_close(reel);
    TRY(recording_open_array(recording, field, episode, &reel->array, error));
    reel->reader = field->reader;
    reel->episode = episode;
    return TOPS_OK;
}

// Frames that share chunks are read together, so that each chunk is inflated once.
static tops_status read_stored_frame(const Dataset *dataset, const Field *field, int64_t episode,
                                     int64_t frame, const void **values, tops_error *error) {
    SCOPED_HDF5;
    Recording *recording = dataset->reader;
    Reel *reel = &recording->reel;
    const Camera *camera = &((FieldReader *)field->reader)->camera;
    int64_t frame_size = shape_count(camera->stored) * (camera->holds_bytes ? 1 : 4);
    TRY(switch_reel(recording, field, episode, error));
    if (!reel->values) {
        reel->capacity = MAX(1, MIN(h5_chunk_frames(reel->array), MAX_REEL_BYTES / frame_size));
        reel->values = arena_alloc(&reel->arena, reel->capacity, frame_size);
        TRY(arena_check(&reel->arena, error));
    }
    if (frame < reel->first || frame >= reel->first + reel->frames) {
        reel->first = frame - frame % reel->capacity;
        reel->frames = 0; // until they are whole
        int64_t frames = MIN(reel->capacity, dataset->episodes[episode].frames - reel->first);
        TRY(camera->holds_bytes
                ? h5_read_bytes(reel->array, reel->first, frames, reel->values, error)
                : h5_read_floats(reel->array, reel->first, frames, reel->values, error));
        reel->frames = frames;
    }
    *values = (char *)reel->values + (frame - reel->first) * frame_size;
    return TOPS_OK;
}

static tops_status read_record(Arena *arena, Recording *recording, const Field *field,
                               int64_t episode, int64_t frame, Bytes *record, tops_error *error) {
    SCOPED_HDF5;
    TRY(switch_reel(recording, field, episode, error));
    return h5_read_record(arena, recording->reel.array, frame, record, error);
}

static tops_status decode_picture(Arena *arena, Recording *recording, const Field *field,
                                  int64_t episode, int64_t frame, Image *image, tops_error *error) {
    Bytes record;
    TRY(read_record(arena, recording, field, episode, frame, &record, error));
    return error_context(media_decode_picture(arena, record, image, error), error, "frame %" PRId64,
                         frame);
}

// ALOHA's recorders hand RGB to OpenCV, which takes it for BGR, so the pictures hold red and blue
// exchanged. Its loaders decode with OpenCV too, which exchanges them again.
static void exchange_red_and_blue(Image image, uint8_t *restrict out) {
    for (int row = 0; row < image.height; row++) {
        const uint8_t *pixel = image.pixels + row * image.stride;
        for (int column = 0; column < image.width; column++, pixel += 3, out += 3) {
            out[0] = pixel[2];
            out[1] = pixel[1];
            out[2] = pixel[0];
        }
    }
}

static tops_status read_pictures(Recording *recording, const Field *field, int64_t episode,
                                 FrameSink *sink, void *context, tops_error *error) {
    SCOPED_ARENA(arena);
    uint8_t *rgb = NEW(&arena, uint8_t, shape_count(field->shape));
    TRY(arena_check(&arena, error));
    for (int64_t frame = 0; frame < recording->episodes[episode].frames; frame++) {
        SCOPED_ARENA(scratch);
        Image image;
        TRY(decode_picture(&scratch, recording, field, episode, frame, &image, error));
        Shape shape = SHAPE(image.height, image.width, 3);
        if (!frame_shapes_equal(shape, field->shape))
            return FAIL(error, TOPS_ERROR_DATA,
                        "frame %" PRId64 " has the shape %s, but the first has %s", frame,
                        frame_shape_text(shape).text, frame_shape_text(field->shape).text);
        exchange_red_and_blue(image, rgb);
        TRY(sink(context, frame, image_dense(rgb, image.height, image.width), error));
    }
    return TOPS_OK;
}

tops_status frames_describe(Recording *recording, Field *camera, tops_error *error) {
    FieldReader *reader = camera->reader;
    reader->camera.read = read_stored_frame;
    if (!reader->is_compressed)
        return camera_set_shape(&reader->camera, camera, error);
    SCOPED_ARENA(scratch);
    Image image;
    TRY(error_context(
        decode_picture(&scratch, recording, camera, reader->first_episode, 0, &image, error), error,
        "%s", recording->episodes[reader->first_episode].name));
    camera->shape = SHAPE(image.height, image.width, 3);
    return TOPS_OK;
}

tops_status frames_read(const Dataset *dataset, const Field *camera, int64_t episode,
                        FrameSink *sink, void *context, tops_error *error) {
    FieldReader *reader = camera->reader;
    return reader->is_compressed
               ? read_pictures(dataset->reader, camera, episode, sink, context, error)
               : camera_read_frames(&reader->camera, dataset, camera, episode, sink, context,
                                    error);
}
