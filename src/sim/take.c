#include "sim/take.h"

#include "base/json.h"
#include "data/hdf5/objects.h"

#include <stdio.h>

struct TakeFile {
    hid_t file, data;
    int count;
};

// In memory, libhdf5 has nothing else to run out of.
static tops_status check_written(bool written, tops_error *error) {
    return written ? TOPS_OK : FAIL(error, TOPS_ERROR_MEMORY, "out of memory for the recording");
}

// Takes the reference.
static bool write_json(hid_t object, const char *name, json_t *value) {
    SCOPED_ARENA(scratch);
    const char *text = arena_json_text(&scratch, arena_json(&scratch, value), JSON_ENSURE_ASCII);
    SCOPED_HANDLE type = H5Tcopy(H5T_C_S1), scalar = H5Screate(H5S_SCALAR);
    H5Tset_size(type, H5T_VARIABLE);
    SCOPED_HANDLE attribute = H5Acreate2(object, name, type, scalar, H5P_DEFAULT, H5P_DEFAULT);
    return text && H5Awrite(attribute, type, (const void *)&text) >= 0;
}

// Pictures are compressed, one to a chunk.
static bool write_array(hid_t group, const char *name, hid_t type, Shape shape,
                        const void *values) {
    hsize_t sizes[TENSOR_MAX_RANK];
    for (int i = 0; i < shape.rank; i++)
        sizes[i] = shape.sizes[i];
    SCOPED_HANDLE space = H5Screate_simple(shape.rank, sizes, NULL);
    SCOPED_HANDLE creation = H5Pcreate(H5P_DATASET_CREATE);
    if (type == H5T_NATIVE_UINT8) {
        sizes[0] = 1;
        H5Pset_chunk(creation, shape.rank, sizes);
        H5Pset_deflate(creation, 1);
    }
    SCOPED_HANDLE array = H5Dcreate2(group, name, type, space, H5P_DEFAULT, creation, H5P_DEFAULT);
    return H5Dwrite(array, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0;
}

static hid_t new_group(hid_t parent, const char *name) {
    return H5Gcreate2(parent, name, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
}

static void close_file(void *handle) {
    SCOPED_HDF5;
    TakeFile *file = handle;
    h5_release(&file->data);
    h5_release(&file->file);
}

tops_status take_file_begin(Arena *arena, TakeFile **file, tops_error *error) {
    TakeFile *self = *file = NEW(arena, TakeFile, 1);
    // libhdf5 tells files apart by name, and looks for one of that name on the disk.
    const char *name = arena_format(arena, "/dev/null/%p", (void *)self);
    TRY(arena_check(arena, error));
    arena_defer(arena, close_file, self);
    TRY(arena_check(arena, error));
    SCOPED_HDF5;
    SCOPED_HANDLE access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_fapl_core(access, 1 << 20, false);
    H5Pset_libver_bounds(access, H5F_LIBVER_EARLIEST, H5F_LIBVER_V18); // any h5py reads this
    self->file = H5Fcreate(name, H5F_ACC_TRUNC, H5P_DEFAULT, access);
    self->data = new_group(self->file, "data");
    json_t *arguments =
        json_pack("{s:s, s:{s:i}, s:o}", "env_name", "tabletop", "env_kwargs", "control_freq", FPS,
                  "action_names", json_texts(pose_names, POSE_SIZE));
    return check_written(write_json(self->data, "env_args", arguments), error);
}

tops_status take_file_add(TakeFile *file, const Take *take, tops_error *error) {
    SCOPED_HDF5;
    char name[32];
    snprintf(name, sizeof name, "demo_%d", file->count++);
    SCOPED_HANDLE demo = new_group(file->data, name), seen = new_group(demo, "obs");
    hid_t real = H5T_NATIVE_FLOAT;
    int frames = take->frames;
    bool written =
        write_json(demo, "ep_meta",
                   json_pack("{s:s, s:s}", "task", take->task, "lang", take->wording)) &&
        write_array(demo, "actions", real, SHAPE(frames, POSE_SIZE), take->actions) &&
        write_array(seen, HAND_KEY, real, SHAPE(frames, POSE_SIZE), take->hand) &&
        write_array(seen, THINGS_KEY, real, SHAPE(frames, MOST_THINGS, THING_SIZE), take->things);
    for (int i = 0; i < CAMERAS && take->pictures[i]; i++)
        written &= write_array(seen, camera_keys[i], H5T_NATIVE_UINT8,
                               SHAPE(frames, CAMERA_SIDE, CAMERA_SIDE, 3), take->pictures[i]);
    return check_written(written, error);
}

static tops_status copy_out(Arena *arena, const TakeFile *file, Bytes *bytes, tops_error *error) {
    SCOPED_HDF5;
    TRY(check_written(H5Fflush(file->file, H5F_SCOPE_GLOBAL) >= 0, error));
    int64_t size = H5Fget_file_image(file->file, NULL, 0);
    char *image = NEW(arena, char, size);
    *bytes = (Bytes){image, size};
    return check_written(image && H5Fget_file_image(file->file, image, size) == size, error);
}

tops_status take_file_save(const TakeFile *file, const char *path, tops_error *error) {
    SCOPED_ARENA(scratch);
    Bytes bytes;
    TRY(copy_out(&scratch, file, &bytes, error));
    return file_replace(path, &bytes, 1, error);
}
