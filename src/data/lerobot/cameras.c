// Cameras: videos, or a picture in each row of the data.
#include "data/lerobot/lerobot.h"

#include "data/media/media.h"

#include <math.h>

typedef struct {
    const char *key;
    const char *pictures; // the column that holds them, or NULL for videos
    int64_t clip;         // its place among a recording's clips, or -1

    // The video that was read last. Consecutive episodes of a joined one go on with its decoder.
    Arena arena;
    Video *video;
    FileId id;
    const char *name;
    bool is_filled; // by the listed episodes, end to end
} Camera;

static Clip clip_of(const Camera *camera, const Recording *recording) {
    return recording->clips[camera->clip];
}

// Whether a clip's times, rounded to frames, are those of the rows from `first` on.
static bool follows_rows(const Lerobot *reader, Clip clip, int64_t first, int64_t frames) {
    double fps = reader->dataset->fps;
    return round(clip.from * fps) == first && round(clip.to * fps) == first + frames;
}

// Compares a joined video with all the episodes that it should hold.
static tops_status check_joined_video(Lerobot *reader, Camera *camera, tops_error *error) {
    const Video *video = camera->video;
    int64_t rows = 0;
    double end = 0;
    camera->is_filled = true;
    for (int64_t i = 0; i < reader->recording_count; i++) {
        const Recording *recording = &reader->recordings[i];
        Clip clip = clip_of(camera, recording);
        if (!same_file(clip.id, camera->id))
            continue;
        camera->is_filled &= follows_rows(reader, clip, rows, recording->frames);
        rows += recording->frames;
        end = fmax(end, clip.to);
    }
    camera->is_filled &= rows == video->frames;

    // Frames were lost somewhere and left no gap, so any episode may have moved.
    if (!camera->is_filled && (end - video->seconds) * reader->dataset->fps > 0.5)
        return FAIL(error, TOPS_ERROR_DATA,
                    "%s has %" PRId64 " frames and ends at %.3f s, but its episodes need %" PRId64
                    ", up to %.3f s: download or encode the video again",
                    camera->name, video->frames, video->seconds, rows, end);
    if (video->frames > rows)
        warn_once(reader,
                  "%s has %" PRId64 " frames outside the listed episodes, which are left out",
                  camera->name, video->frames - rows);
    return TOPS_OK;
}

static tops_status find_video(Arena *arena, const Lerobot *reader, const Camera *camera, FileId id,
                              Path *path, tops_error *error) {
    if (id.chunk < 0 || id.file < 0)
        return FAIL(error, TOPS_ERROR_DATA,
                    "meta/episodes names no video of '%s': leave out the camera", camera->key);
    return path_of_file(arena, reader, id, camera->key, path, error);
}

static tops_status open_video(Lerobot *reader, Camera *camera, FileId id, tops_error *error) {
    if (camera->video && same_file(camera->id, id))
        return TOPS_OK;
    camera->video = NULL;
    arena_free(&camera->arena);
    Path path;
    TRY(find_video(&camera->arena, reader, camera, id, &path, error));
    TRY(path_require(path, error));
    TRY(error_context(media_open_video(&camera->arena, path.full, &camera->video, error), error,
                      "%s", path.name));
    camera->id = id;
    camera->name = path.name;
    tops_status status =
        reader->joins_episodes ? check_joined_video(reader, camera, error) : TOPS_OK;
    if (status != TOPS_OK)
        camera->video = NULL;
    return status;
}

// A joined video's clock may drift from the rows'. Where the counts add up, they decide. Otherwise
// the episode is the frames between its two times, which must be as many as its rows.
static tops_status find_first_frame(const Lerobot *reader, const Camera *camera,
                                    const Recording *recording, int64_t *first, tops_error *error) {
    const Video *video = camera->video;
    Clip clip = clip_of(camera, recording);
    int64_t frames = video->frames;
    *first = 0;
    if (camera->is_filled) {
        *first = llround(clip.from * reader->dataset->fps);
        return TOPS_OK;
    }
    if (reader->joins_episodes) {
        *first = video->frame_at(video, clip.from);
        frames = isnan(clip.from) ? 0 : video->frame_at(video, clip.to) - *first;
    }
    if (frames != recording->frames)
        return FAIL(error, TOPS_ERROR_DATA,
                    "%s has %" PRId64 " frames of episode %" PRId64 ", whose table has %" PRId64
                    " rows: download or encode the video again, or leave out the episode",
                    camera->name, frames, recording->index, recording->frames);
    return TOPS_OK;
}

// Empty if the row holds nothing there.
static tops_status read_bytes(const Table *table, const char *name, int64_t row, Bytes *bytes,
                              tops_error *error) {
    const Column *column = table_find(table, name);
    Cell cell = {0};
    if (column && (column->kind == VALUES_BYTES || column->kind == VALUES_TEXT))
        TRY(column_read(column, row, &cell, error));
    *bytes = cell.count == 1 ? cell_bytes(&cell, 0) : (Bytes){"", 0};
    return TOPS_OK;
}

// The `datasets` library stores a picture's bytes or, if it was not told to embed them, its path.
static tops_status decode_picture(Arena *arena, const Lerobot *reader, const Camera *camera,
                                  int64_t row, Image *image, tops_error *error) {
    Bytes bytes;
    TRY(read_bytes(&reader->table, camera->pictures, row, &bytes, error));
    if (bytes.size > 0)
        return media_decode_picture(arena, bytes, image, error);
    const char *paths = arena_format(arena, "%s.path", camera->key);
    TRY(arena_check(arena, error));
    TRY(read_bytes(&reader->table, paths, row, &bytes, error));
    if (bytes.size == 0)
        return FAIL(error, TOPS_ERROR_DATA,
                    "it has no picture: leave out the camera, or the episode");
    const char *name = arena_format(arena, "%.*s", (int)bytes.size, (const char *)bytes.data);
    TRY(arena_check(arena, error));
    Path path;
    TRY(path_inside(arena, reader, name, &path, error));
    TRY(path_require(path, error));
    TRY(file_read(arena, path.full, &bytes, error));
    return error_context(media_decode_picture(arena, bytes, image, error), error, "%s", name);
}

// `frame` counts from the start of the file, which is open.
static tops_status read_frame(Arena *arena, const Lerobot *reader, const Camera *camera,
                              int64_t frame, Image *image, tops_error *error) {
    if (camera->pictures)
        return error_context(decode_picture(arena, reader, camera, frame, image, error), error,
                             "%s: row %" PRId64 " of '%s'", reader->table_name, frame, camera->key);
    return error_context(camera->video->read(camera->video, frame, image, error), error, "%s",
                         camera->name);
}

tops_status cameras_read(const Dataset *dataset, const Field *field, int64_t episode,
                         FrameSink *sink, void *context, tops_error *error) {
    Lerobot *reader = dataset->reader;
    Camera *camera = field->reader;
    Stretch stretch = reader->stretches[episode];
    const Recording *recording = stretch.recording;
    int64_t first = recording->first_row;
    if (recording->frames == 0)
        return TOPS_OK;
    if (camera->pictures || recording->problem) {
        TRY(open_rows(reader, recording, error));
    } else {
        TRY(open_video(reader, camera, clip_of(camera, recording).id, error));
        TRY(find_first_frame(reader, camera, recording, &first, error));
    }
    for (int64_t i = 0; i < dataset->episodes[episode].frames; i++) {
        SCOPED_ARENA(scratch);
        Image image;
        TRY(read_frame(&scratch, reader, camera, first + stretch.offset + i, &image, error));
        Shape shape = SHAPE(image.height, image.width, 3);
        if (!frame_shapes_equal(shape, field->shape))
            return FAIL(error, TOPS_ERROR_DATA,
                        "%s has a frame of %s, and the camera's first is %s: make them one size",
                        camera->pictures ? reader->table_name : camera->name,
                        frame_shape_text(shape).text, frame_shape_text(field->shape).text);
        TRY(sink(context, i, image, error));
    }
    return TOPS_OK;
}

// Takes the size from the first video that gives one. A damaged video is reported when it is read.
// False if the camera has no files.
static bool measure_videos(const Lerobot *reader, const Camera *camera, Shape *shape) {
    bool has_files = false;
    for (int64_t i = 0; i < reader->recording_count; i++) {
        SCOPED_ARENA(scratch);
        FileId id = clip_of(camera, &reader->recordings[i]).id;
        Path path;
        if ((i > 0 && same_file(id, clip_of(camera, &reader->recordings[i - 1]).id)) ||
            find_video(&scratch, reader, camera, id, &path, NULL) != TOPS_OK ||
            !file_exists(path.full))
            continue;
        has_files = true;
        int height, width;
        if (media_measure_video(path.full, &height, &width, NULL) == TOPS_OK) {
            *shape = SHAPE(height, width, 3);
            break;
        }
    }
    return has_files;
}

static const char *why_no_files(Lerobot *reader, const Camera *camera) {
    tops_error cause;
    Path path;
    if (camera->clip < 0)
        error_set(&cause, "%s has no pictures of it", reader->table_name);
    else if (find_video(reader->arena, reader, camera, clip_of(camera, reader->recordings).id,
                        &path, &cause) == TOPS_OK)
        error_set(&cause, "such as %s: download them if there are any", path.name);
    return arena_format(reader->arena, "it has no files (%s)", cause.message);
}

// As info.json has it, where channels may come first.
static Shape declared_size(const json_t *feature) {
    Shape shape = declared_shape(feature);
    PictureAxes axes = picture_axes(shape.rank == 3 ? shape : SHAPE(1, 1));
    return SHAPE(MIN(axes.height, MAX_IMAGE_SIDE), MIN(axes.width, MAX_IMAGE_SIDE), 3);
}

// Older writers had no flag for depth, or never set it.
static bool is_depth(const char *key, const json_t *feature) {
    static const char *const places[] = {"info", "video_info"};
    static const char *const flags[] = {"is_depth_map", "video.is_depth_map", "video.is_depth"};
    for (int i = 0; i < LENGTH(places); i++)
        for (int j = 0; j < LENGTH(flags); j++)
            if (json_is_true(json_object_get(json_object_get(feature, places[i]), flags[j])))
                return true;
    return strcasestr(key, "depth") && !strcasestr(key, "rgb") && !strcasestr(key, "color");
}

static void measure(Lerobot *reader, const Camera *camera, const Recording *sample, Field *field) {
    SCOPED_ARENA(scratch);
    Shape declared = field->shape;
    Image image;
    if (camera->pictures) {
        if (read_frame(&scratch, reader, camera, sample->first_row, &image, NULL) == TOPS_OK)
            field->shape = SHAPE(image.height, image.width, 3);
    } else if (camera->clip < 0 || !measure_videos(reader, camera, &field->shape)) {
        field->problem = why_no_files(reader, camera);
    }
    if (!frame_shapes_equal(field->shape, declared) &&
        json_object_get(reader->features, field->key))
        warn(reader, "meta/info.json declares '%s' as %s, and its frames are %s", field->key,
             frame_shape_text(declared).text, frame_shape_text(field->shape).text);
}

static void close_camera(void *camera) {
    arena_free(&((Camera *)camera)->arena);
}

static tops_status add_camera(Lerobot *reader, Camera source, const Recording *sample,
                              FieldList *fields, tops_error *error) {
    Camera *camera = arena_copy(reader->arena, &source, 1, sizeof source);
    TRY(arena_check(reader->arena, error));
    arena_defer(reader->arena, close_camera, camera);
    const char *key = camera->key;
    const json_t *feature = json_object_get(reader->features, key);
    Field field = {key, declared_size(feature), FIELD_CAMERA, .location = key, .reader = camera};
    if (is_depth(key, feature)) {
        field.role = FIELD_OTHER;
        field.problem = "it holds depth, and tops reads RGB cameras";
    } else {
        measure(reader, camera, sample, &field);
    }
    if (field.problem)
        warn(reader, "camera '%s' cannot be used: %s", key, field.problem);
    return fields_add(fields, field, error);
}

// The camera whose pictures a column holds, or NULL.
static const char *camera_of_column(Lerobot *reader, const Column *column) {
    const char *name = column->name, *member = strrchr(name, '.');
    if (column->kind != VALUES_BYTES)
        return NULL;
    if (is_declared_as(reader, name, "image"))
        return arena_format(reader->arena, "%s", name);
    if (!member || strcmp(member, ".bytes") != 0)
        return NULL;
    const char *key = arena_format(reader->arena, "%.*s", (int)(member - name), name);
    return key && !is_declared_as(reader, key, "audio") ? key : NULL;
}

tops_status cameras_find(Lerobot *reader, const Recording *sample, FieldList *fields,
                         tops_error *error) {
    for (int64_t i = 0; i < reader->table.column_count; i++) {
        const Column *column = &reader->table.columns[i];
        Camera camera = {.key = camera_of_column(reader, column)};
        if (!camera.key)
            continue;
        camera.pictures = arena_format(reader->arena, "%s", column->name);
        TRY(add_camera(reader, camera, sample, fields, error));
    }
    json_t *features = reader->features;
    int64_t videos = 0;
    for (void *at = json_object_iter(features); at; at = json_object_iter_next(features, at)) {
        const char *key = json_object_iter_key(at);
        Camera camera = {.key = key, .clip = is_declared_as(reader, key, "video") ? videos++ : -1};
        if ((camera.clip >= 0 || is_declared_as(reader, key, "image")) && !find_field(fields, key))
            TRY(add_camera(reader, camera, sample, fields, error));
    }
    return TOPS_OK;
}
