#include "data/arrays/camera.h"

#include <inttypes.h>

tops_status camera_set_shape(const Camera *camera, Field *field, tops_error *error) {
    PictureAxes axes = picture_axes(camera->stored);
    if (MAX(axes.height, axes.width) > MAX_IMAGE_SIDE)
        return FAIL(error, TOPS_ERROR_UNSUPPORTED,
                    "its frames have the shape %s, and the limit is %d pixels a side",
                    frame_shape_text(camera->stored).text, MAX_IMAGE_SIDE);
    field->shape = SHAPE(axes.height, axes.width, 3);
    return TOPS_OK;
}

tops_status camera_check_alike(const Camera *camera, const Field *field, Shape shape,
                               bool holds_bytes, tops_error *error) {
    if (!frame_shapes_equal(shape, camera->stored))
        return FAIL(error, TOPS_ERROR_DATA, "a frame has the shape %s here, but %s earlier",
                    frame_shape_text(shape).text, frame_shape_text(camera->stored).text);
    if (field->role == FIELD_CAMERA && holds_bytes != camera->holds_bytes)
        return FAIL(error, TOPS_ERROR_DATA, "only some of its frames are uint8");
    return TOPS_OK;
}

// Filters that resize floats overshoot a little.
static const float darkest = -0.125F, brightest_share = 1.125F;

// What frames have shown of their scale. Zeros and ones fit either.
typedef struct {
    bool exceeds_one, has_fraction;
} ScaleEvidence;

// An episode that cannot be read shows nothing, and is reported if it is ever asked for.
static bool examine(const Camera *camera, const Dataset *dataset, const Field *field,
                    int64_t episode, int64_t frame, ScaleEvidence *seen) {
    const void *stored;
    if (frame >= dataset->episodes[episode].frames ||
        camera->read(dataset, field, episode, frame, &stored, NULL) != TOPS_OK)
        return false;
    const float *values = stored;
    for (int64_t i = 0, count = shape_count(camera->stored); i < count; i++) {
        seen->exceeds_one |= values[i] > brightest_share;
        seen->has_fraction |= values[i] > 0 && values[i] < 1;
    }
    return true;
}

// One scale serves the whole dataset, whichever episode is read first. Frames from all over it
// nearly always settle that, and should they mislead, quantise refuses the frame that shows it.
static float find_white(const Camera *camera, const Dataset *dataset, const Field *field) {
    enum { SAMPLES = 16 };
    ScaleEvidence seen = {0};
    for (int i = 0; i < SAMPLES && !seen.exceeds_one; i++) {
        int64_t episode = dataset->episode_count * (2 * i + 1) / (2 * SAMPLES);
        int64_t frame = dataset->episodes[episode].frames * (2 * i + 1) / (2 * SAMPLES);
        examine(camera, dataset, field, episode, frame, &seen);
    }
    for (int64_t episode = 0; episode < dataset->episode_count; episode++)
        for (int64_t frame = 0; !seen.exceeds_one && !seen.has_fraction; frame++)
            if (!examine(camera, dataset, field, episode, frame, &seen))
                break;
    return seen.exceeds_one ? 255 : 1;
}

static tops_status quantise(const float *restrict values, int64_t count, float white,
                            uint8_t *restrict bytes, tops_error *error) {
    float scale = 255 / white, brightest = brightest_share * white;
    for (int64_t i = 0; i < count; i++)
        if (!(values[i] >= darkest && values[i] <= brightest))
            return FAIL(error, TOPS_ERROR_DATA,
                        "it holds %g, but this camera's pixels run from 0 to %g: store them as "
                        "uint8, or all from 0 to 1, or all from 0 to 255",
                        values[i], white);
    for (int64_t i = 0; i < count; i++) {
        int level = (int)(values[i] * scale + 0.5F); // NOLINT(bugprone-incorrect-roundings)
        bytes[i] = (uint8_t)MIN(MAX(level, 0), 255);
    }
    return TOPS_OK;
}

// Grey is repeated, and alpha is left out.
static void arrange_as_rgb(PictureAxes axes, const uint8_t *restrict stored,
                           uint8_t *restrict rgb) {
    int64_t count = axes.height * axes.width;
    int64_t pixel_step = axes.channels_are_first ? 1 : axes.channels;
    int64_t channel_step = axes.channels == 1 ? 0 : axes.channels_are_first ? count : 1;
    for (int64_t pixel = 0; pixel < count; pixel++)
        for (int channel = 0; channel < 3; channel++)
            rgb[3 * pixel + channel] = stored[pixel * pixel_step + channel * channel_step];
}

tops_status camera_read_frames(Camera *camera, const Dataset *dataset, const Field *field,
                               int64_t episode, FrameSink *sink, void *context, tops_error *error) {
    SCOPED_ARENA(scratch);
    PictureAxes axes = picture_axes(camera->stored);
    int64_t count = shape_count(camera->stored);
    uint8_t *bytes = NEW(&scratch, uint8_t, count);
    uint8_t *rgb = NEW(&scratch, uint8_t, shape_count(field->shape));
    TRY(arena_check(&scratch, error));
    if (!camera->holds_bytes && camera->white == 0)
        camera->white = find_white(camera, dataset, field);
    for (int64_t frame = 0; frame < dataset->episodes[episode].frames; frame++) {
        const void *pixels;
        TRY(camera->read(dataset, field, episode, frame, &pixels, error));
        if (!camera->holds_bytes) {
            TRY(error_context(quantise(pixels, count, camera->white, bytes, error), error,
                              "frame %" PRId64, frame));
            pixels = bytes;
        }
        if (axes.channels != 3 || axes.channels_are_first) {
            arrange_as_rgb(axes, pixels, rgb);
            pixels = rgb;
        }
        TRY(sink(context, frame, image_dense(pixels, (int)axes.height, (int)axes.width), error));
    }
    return TOPS_OK;
}
