#include "data/hdf5/recording.h"

#include <inttypes.h>

static void close_file(Recording *recording) {
    reel_close(&recording->reel);
    h5_release(&recording->file);
    recording->open_path = NULL;
}

static void close_recording(void *recording) {
    SCOPED_HDF5;
    close_file(recording);
}

static tops_status switch_file(Recording *recording, const char *path, tops_error *error) {
    if (path == recording->open_path)
        return TOPS_OK;
    close_file(recording);
    TRY(h5_open_file(path, &recording->file, error));
    recording->open_path = path;
    return TOPS_OK;
}

static tops_status add_file(Recording *recording, const char *path, const char *label,
                            tops_error *error) {
    SCOPED_HDF5;
    TRY(switch_file(recording, path, error));
    const Layout *layout = h5_has(recording->file, "observations") ? &aloha_layout
                           : h5_has(recording->file, "data")       ? &robomimic_layout
                                                                   : NULL;
    if (!layout)
        return FAIL(error, TOPS_ERROR_DATA,
                    "it has no group /data, as robomimic and LIBERO write, and no group "
                    "/observations, as ALOHA writes");
    if (recording->layout && layout != recording->layout)
        return FAIL(error, TOPS_ERROR_DATA,
                    "it is %s, unlike the files before it: give it a folder of its own",
                    layout->name);
    recording->layout = layout;
    return layout->add_episodes(recording, label, error);
}

static tops_status add_folder(Recording *recording, const char *folder, tops_error *error) {
    Names files;
    TRY(list_hdf5_files(recording->arena, folder, &files, error));
    for (int64_t i = 0; i < files.count; i++) {
        const char *path = arena_format(recording->arena, "%s/%s", folder, files.items[i]);
        TRY(arena_check(recording->arena, error));
        TRY(error_context(add_file(recording, path, files.items[i], error), error, "%s",
                          files.items[i]));
    }
    return TOPS_OK;
}

static tops_status check_like_the_rest(hid_t array, const Field *field, int64_t *frames,
                                       tops_error *error) {
    const FieldReader *reader = field->reader;
    if (reader->is_compressed)
        return h5_holds_records(array, frames)
                   ? TOPS_OK
                   : FAIL(error, TOPS_ERROR_DATA,
                          "its frames are compressed earlier, but not here");
    Shape shape;
    TRY(h5_measure(array, frames, &shape, error));
    return camera_check_alike(&reader->camera, field, shape, h5_holds_bytes(array), error);
}

tops_status recording_open_array(Recording *recording, const Field *field, int64_t episode,
                                 hid_t *array, tops_error *error) {
    Place place = recording->places[episode];
    SCOPED_HANDLE group = H5I_INVALID_HID;
    int64_t frames, expected = recording->episodes[episode].frames;
    TRY(switch_file(recording, place.file, error));
    TRY(h5_open(recording->file, place.group, &group, error));
    TRY(h5_open(group, field->location, array, error));
    TRY(check_like_the_rest(*array, field, &frames, error));
    if (frames != expected)
        return FAIL(error, TOPS_ERROR_DATA,
                    "it has %" PRId64 " frames, but the actions have %" PRId64, frames, expected);
    return h5_check_readable(*array, error);
}

static tops_status read_episode(const Dataset *dataset, const Field *field, int64_t episode,
                                float *values, tops_error *error) {
    SCOPED_HDF5;
    SCOPED_HANDLE array = H5I_INVALID_HID;
    TRY(recording_open_array(dataset->reader, field, episode, &array, error));
    return h5_read_floats(array, 0, dataset->episodes[episode].frames, values, error);
}

static tops_status describe_cameras(Recording *recording, tops_error *error) {
    for (int i = 0; i < recording->fields.count; i++) {
        Field *field = &recording->fields.items[i];
        tops_error problem;
        if (field->role == FIELD_CAMERA && !field->problem &&
            frames_describe(recording, field, &problem) != TOPS_OK)
            field->problem = arena_format(recording->arena, "%s", problem.message);
    }
    return arena_check(recording->arena, error);
}

tops_status tops_reader_open(Arena *arena, Dataset *dataset, tops_error *error) {
    Recording *recording = NEW(arena, Recording, 1);
    TRY(arena_check(arena, error));
    recording->arena = arena;
    recording->dataset = dataset;
    recording->locations = arena_json(arena, json_object());
    arena_defer(arena, close_recording, recording);
    TRY(arena_check(arena, error));
    dataset->reader = recording;
    dataset->read = read_episode;
    dataset->read_frames = frames_read;
    TRY(file_is_folder(dataset->path) ? add_folder(recording, dataset->path, error)
                                      : add_file(recording, dataset->path, "", error));
    if (recording->fields.count == 0)
        return FAIL(error, TOPS_ERROR_DATA, "every episode is empty");
    TRY(recording->layout->finish(recording, error));
    TRY(describe_cameras(recording, error));
    return fields_publish(arena, &recording->fields, dataset, error);
}
