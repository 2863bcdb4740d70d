// Looking at a dataset's pictures: whether they decode, and what they show.
#include "inspect.h"
#include "output.h"

#include "base/json.h"
#include "data/cache.h"
#include "data/fields.h"
#include "data/media/media.h"

#include <inttypes.h>
#include <string.h>

enum {
    MOST_SAMPLED = 1000, // episodes in the quick check
    SHEET_EPISODES = 8,
    SHEET_TIMES = 8,
    TILE = 128,
    GAP = 4,
};

// The index-th of `count` whole numbers spread from the first of the range to its last.
static int64_t spread_over(Range range, int64_t index, int64_t count) {
    return range.begin + index * (range.end - range.begin - 1) / MAX(count - 1, 1);
}

static int64_t episodes_up_to(const Footage *footage, int64_t most) {
    return MIN(footage->episodes.end - footage->episodes.begin, most);
}

typedef struct {
    const Field *camera;
    bool is_cached; // so its frames are squares, whatever the camera's shape
    bool every_frame;
} Check;

static tops_status check_frame(void *context, int64_t frame, Image image, tops_error *error) {
    const Check *check = context;
    if (!check->is_cached)
        TRY(camera_check_frame(check->camera, frame, image, error));
    return check->every_frame ? TOPS_OK : FAIL(error, TOPS_ERROR_INTERRUPTED, "one is enough");
}

int64_t check_footage(const Footage *footage, bool every_frame, json_t **problems) {
    const Dataset *dataset = footage->dataset;
    Check check = {.is_cached = cache_recognise(dataset->path), .every_frame = every_frame};
    int64_t count = episodes_up_to(footage, every_frame ? INT64_MAX : MOST_SAMPLED);
    for (int64_t i = 0; i < count; i++) {
        int64_t episode = spread_over(footage->episodes, i, count);
        if (progress_is_due())
            progress_show("checking frames: episode %" PRId64 " of %" PRId64, i + 1, count);
        for (int camera = 0; camera < footage->cameras.count; camera++) {
            tops_error error;
            check.camera = footage->cameras.fields[camera];
            tops_status status = episode_context(
                dataset->read_frames(dataset, check.camera, episode, check_frame, &check, &error),
                dataset, check.camera, episode, &error);
            if (status != TOPS_OK && status != TOPS_ERROR_INTERRUPTED)
                json_add(problems, json_any_text(error.message));
        }
    }
    return count;
}

// One camera through one episode.
typedef struct {
    uint8_t *corner;
    int64_t stride, frames;
    ResizeWorkspace workspace;
    Orientation orientation;
    uint8_t resized[TILE * TILE * 3], tile[TILE][3 * TILE];
} Strip;

static tops_status draw_frame(void *context, int64_t frame, Image image, tops_error *error) {
    Strip *strip = context;
    if (MAX(image.height, image.width) > MAX_IMAGE_SIDE)
        return FAIL(error, TOPS_ERROR_DATA, "frame %" PRId64 " is too large", frame);
    for (int time = 0; time < SHEET_TIMES; time++) {
        if (spread_over((Range){0, strip->frames}, time, SHEET_TIMES) != frame)
            continue;
        image_resize(image, TILE, strip->resized, &strip->workspace);
        crop_write((Crop){strip->resized, strip->orientation, 0, 0}, TILE, (uint8_t *)strip->tile);
        for (int y = 0; y < TILE; y++)
            memcpy(strip->corner + y * strip->stride + 3L * time * (TILE + GAP), strip->tile[y],
                   sizeof strip->tile[y]);
    }
    return TOPS_OK;
}

tops_status write_sheet(const Footage *footage, Orientation orientation, const char *path,
                        tops_error *error) {
    SCOPED_ARENA(scratch);
    const Dataset *dataset = footage->dataset;
    int episodes = (int)episodes_up_to(footage, SHEET_EPISODES), cameras = footage->cameras.count;
    if (episodes * cameras == 0)
        return FAIL(error, TOPS_ERROR_DATA, "--sheet needs a camera, and none is in use");
    int width = SHEET_TIMES * (TILE + GAP) - GAP;
    int height = episodes * (cameras * TILE + GAP) - GAP;
    uint8_t *pixels = NEW(&scratch, uint8_t, 3L * width * height);
    Strip *strip = NEW(&scratch, Strip, 1);
    TRY(arena_check(&scratch, error));
    strip->stride = 3L * width;
    strip->orientation = orientation;
    for (int i = 0; i < episodes; i++) {
        int64_t episode = spread_over(footage->episodes, i, episodes);
        strip->frames = dataset->episodes[episode].frames;
        for (int camera = 0; camera < cameras; camera++) {
            const Field *field = footage->cameras.fields[camera];
            strip->corner = pixels + (i * (cameras * TILE + GAP) + camera * TILE) * strip->stride;
            TRY(episode_context(
                dataset->read_frames(dataset, field, episode, draw_frame, strip, error), dataset,
                field, episode, error));
        }
    }
    Bytes png;
    TRY(media_encode_png(&scratch, image_dense(pixels, height, width), &png, error));
    return file_replace(path, &png, 1, error);
}
