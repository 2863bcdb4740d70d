#include "data/hdf5/objects.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ATTRIBUTE_BYTES = 64 << 20 };

void h5_release(hid_t *handle) {
    if (*handle > 0)
        H5Idec_ref(*handle);
    *handle = H5I_INVALID_HID;
}

static pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;

int h5_enter(void) {
    pthread_mutex_lock(&library_lock);
    return H5Eset_auto2(H5E_DEFAULT, NULL, NULL); // a setting of each thread
}

void h5_leave(const int *entered) {
    (void)entered;
    pthread_mutex_unlock(&library_lock);
}

static herr_t append_cause(unsigned depth, const H5E_error2_t *entry, void *error) {
    if (depth == 0 && entry->desc)
        error_append(error, " (HDF5: %s)", entry->desc);
    return 0;
}

// Adds HDF5's own account, which the next call into it would clear.
static tops_status fail_with_cause(tops_error *error, const char *message) {
    error_set(error, "%s", message);
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, append_cause, error);
    return TOPS_ERROR_DATA;
}

tops_status h5_open_file(const char *path, hid_t *file, tops_error *error) {
    FileKind kind;
    TRY(recognise_file(path, &kind, error));
    if (kind != FILE_HDF5)
        return FAIL(error, TOPS_ERROR_DATA, "it is not an HDF5 file");
    SCOPED_HANDLE access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_file_locking(access, false, true);
    *file = H5Fopen(path, H5F_ACC_RDONLY, access);
    if (*file < 0)
        return fail_with_cause(error, "the file is truncated, damaged or still being written");
    return TOPS_OK;
}

static herr_t refuse_external_link(const char *parent_file, const char *parent_group,
                                   const char *file, const char *object, unsigned *flags,
                                   hid_t access, void *was_met) {
    (void)parent_file, (void)parent_group, (void)file, (void)object, (void)flags, (void)access;
    *(bool *)was_met = true;
    return -1;
}

// Checked before anything else is asked of an array, since even its size may come from other files.
static bool keeps_values_elsewhere(hid_t array) {
    SCOPED_HANDLE creation = H5Dget_create_plist(array);
    return H5Pget_layout(creation) == H5D_VIRTUAL || H5Pget_external_count(creation) > 0;
}

tops_status h5_open(hid_t parent, const char *name, hid_t *object, tops_error *error) {
    bool is_external = false;
    SCOPED_HANDLE access = H5Pcreate(H5P_LINK_ACCESS);
    H5Pset_elink_cb(access, refuse_external_link, &is_external);
    *object = H5Oopen(parent, name, access);
    if (is_external)
        return FAIL(error, TOPS_ERROR_UNSUPPORTED,
                    "'%s' is an external link, and tops does not follow links to other files",
                    name);
    if (*object < 0)
        return error_context(fail_with_cause(error, "it is missing or damaged"), error,
                             "cannot open '%s'", name);
    if (H5Iget_type(*object) == H5I_DATASET && keeps_values_elsewhere(*object))
        return FAIL(error, TOPS_ERROR_UNSUPPORTED,
                    "'%s' has virtual or external storage, and tops does not follow it to other "
                    "files",
                    name);
    return TOPS_OK;
}

bool h5_has(hid_t group, const char *name) {
    return H5Lexists(group, name, H5P_DEFAULT) > 0;
}

bool h5_is_group(hid_t object) {
    return H5Iget_type(object) == H5I_GROUP;
}

static herr_t add_name(hid_t group, const char *name, const H5L_info2_t *link, void *set) {
    (void)group, (void)link;
    return json_object_set_new_nocheck(set, name, json_null());
}

tops_status h5_list(Arena *arena, hid_t group, Names *names, tops_error *error) {
    json_t *set = arena_json(arena, json_object());
    TRY(arena_check(arena, error));
    if (H5Literate2(group, H5_INDEX_NAME, H5_ITER_INC, NULL, add_name, set) < 0)
        return fail_with_cause(error, "a group is damaged");
    return list_keys(arena, set, names, error);
}

tops_status h5_measure(hid_t array, int64_t *frames, Shape *shape, tops_error *error) {
    if (H5Iget_type(array) != H5I_DATASET)
        return FAIL(error, TOPS_ERROR_DATA, "it is not an array");
    SCOPED_HANDLE type = H5Dget_type(array);
    H5T_class_t kind = H5Tget_class(type); // h5py writes bool as an enumeration
    if (kind != H5T_INTEGER && kind != H5T_FLOAT && kind != H5T_ENUM)
        return FAIL(error, TOPS_ERROR_UNSUPPORTED, "it holds %s, not plain numbers",
                    kind == H5T_STRING ? "text" : "records or sequences");
    SCOPED_HANDLE space = H5Dget_space(array);
    hsize_t extents[H5S_MAX_RANK];
    int64_t sizes[H5S_MAX_RANK] = {0};
    int rank = H5Sget_simple_extent_dims(space, extents, NULL);
    for (int axis = 0; axis < rank; axis++)
        sizes[axis] = (int64_t)MIN(extents[axis], INT64_MAX);
    TRY(frame_shape(rank, sizes, shape, error));
    *frames = sizes[0];
    return TOPS_OK;
}

static tops_status check_filters(hid_t array, tops_error *error) {
    enum { LZF = 32000 };
    SCOPED_HANDLE creation = H5Dget_create_plist(array);
    for (int i = 0; i < H5Pget_nfilters(creation); i++) {
        char name[64] = "";
        H5Z_filter_t filter =
            H5Pget_filter2(creation, i, NULL, NULL, NULL, sizeof name, name, NULL);
        if (H5Zfilter_avail(filter) <= 0)
            return FAIL(error, TOPS_ERROR_UNSUPPORTED,
                        "it is compressed with %s (filter %d), which libhdf5 lacks: write it again "
                        "with compression=\"gzip\"",
                        filter == LZF ? "h5py's LZF" : name, filter);
    }
    return TOPS_OK;
}

static bool is_byte_type(hid_t type) {
    return H5Tget_class(type) == H5T_INTEGER && H5Tget_size(type) == 1 &&
           H5Tget_sign(type) == H5T_SGN_NONE;
}

bool h5_holds_bytes(hid_t array) {
    SCOPED_HANDLE type = H5Dget_type(array);
    return is_byte_type(type);
}

// Rows of uint8, strings of one length, or sequences of uint8.
bool h5_holds_records(hid_t array, int64_t *frames) {
    SCOPED_HANDLE type = H5Dget_type(array);
    SCOPED_HANDLE element = H5Tget_super(type);
    SCOPED_HANDLE space = H5Dget_space(array);
    hsize_t extents[H5S_MAX_RANK] = {0};
    int rank = H5Sget_simple_extent_dims(space, extents, NULL);
    bool is_record_type = H5Tget_class(type) == H5T_STRING
                              ? H5Tis_variable_str(type) == 0
                              : H5Tget_class(type) == H5T_VLEN && is_byte_type(element);
    *frames = (int64_t)MIN(extents[0], INT64_MAX);
    return rank == 2 ? is_byte_type(type) : rank == 1 && is_record_type;
}

tops_status h5_check_readable(hid_t array, tops_error *error) {
    TRY(check_filters(array, error));
    SCOPED_HANDLE space = H5Dget_space(array);
    H5D_space_status_t written;
    if (H5Dget_space_status(array, &written) < 0)
        return fail_with_cause(error, "it is damaged");
    if (H5Sget_simple_extent_npoints(space) > 0 && written != H5D_SPACE_STATUS_ALLOCATED)
        return FAIL(error, TOPS_ERROR_DATA, "some or all of its values were never written");
    return TOPS_OK;
}

int64_t h5_chunk_frames(hid_t array) {
    SCOPED_HANDLE creation = H5Dget_create_plist(array);
    hsize_t frames;
    return H5Pget_chunk(creation, 1, &frames) > 0 ? (int64_t)MIN(frames, MAX_FRAMES) : 1;
}

// The count of elements in one frame. It is a double because the file may claim anything.
static double count_in_frame(hid_t array) {
    SCOPED_HANDLE space = H5Dget_space(array);
    hsize_t sizes[H5S_MAX_RANK];
    double count = 1;
    for (int axis = H5Sget_simple_extent_dims(space, sizes, NULL) - 1; axis > 0; axis--)
        count *= sizes[axis];
    return count;
}

static tops_status read_as(hid_t type, hid_t array, int64_t first, int64_t frames, void *values,
                           tops_error *error) {
    SCOPED_HANDLE stored = H5Dget_space(array);
    hsize_t start[H5S_MAX_RANK] = {first}, sizes[H5S_MAX_RANK];
    int rank = H5Sget_simple_extent_dims(stored, sizes, NULL);
    sizes[0] = frames;
    SCOPED_HANDLE memory = H5Screate_simple(rank, sizes, NULL);
    if (H5Sselect_hyperslab(stored, H5S_SELECT_SET, start, NULL, sizes, NULL) < 0 ||
        H5Dread(array, type, memory, stored, H5P_DEFAULT, values) < 0)
        return fail_with_cause(error, "its values are damaged");
    return TOPS_OK;
}

tops_status h5_read_bytes(hid_t array, int64_t first, int64_t frames, uint8_t *values,
                          tops_error *error) {
    return read_as(H5T_NATIVE_UINT8, array, first, frames, values, error);
}

tops_status h5_read_floats(hid_t array, int64_t first, int64_t frames, float *values,
                           tops_error *error) {
    // HDF5 rounds ties its own way when it narrows foreign types, so it only widens here.
    SCOPED_ARENA(scratch);
    int64_t count = frames * (int64_t)count_in_frame(array);
    double *wide = NEW(&scratch, double, count);
    TRY(arena_check(&scratch, error));
    TRY(read_as(H5T_NATIVE_DOUBLE, array, first, frames, wide, error));
    for (int64_t i = 0; i < count; i++)
        values[i] = (float)wide[i];
    return TOPS_OK;
}

tops_status h5_read_record(Arena *arena, hid_t array, int64_t frame, Bytes *record,
                           tops_error *error) {
    SCOPED_HANDLE type = H5Dget_type(array);
    if (H5Tget_class(type) == H5T_VLEN) {
        hvl_t sequence = {0};
        TRY(read_as(type, array, frame, 1, &sequence, error));
        *record = (Bytes){arena_defer(arena, free, sequence.p), (int64_t)sequence.len};
        return arena_check(arena, error);
    }
    uint64_t size = (uint64_t)MIN(count_in_frame(array) * H5Tget_size(type), 0x1p62);
    TRY(check_file_size(size, error));
    void *data = NEW(arena, char, size);
    TRY(arena_check(arena, error));
    *record = (Bytes){data, (int64_t)size};
    return read_as(type, array, frame, 1, data, error);
}

static void free_hdf5_memory(void *memory) {
    H5free_memory(memory);
}

static tops_status read_text(Arena *arena, hid_t attribute, Bytes *text, tops_error *error) {
    SCOPED_HANDLE type = H5Aget_type(attribute);
    SCOPED_HANDLE space = H5Aget_space(attribute);
    size_t size = H5Tget_size(type);
    if (H5Tget_class(type) != H5T_STRING || H5Sget_simple_extent_npoints(space) != 1 ||
        size > MAX_ATTRIBUTE_BYTES)
        return FAIL(error, TOPS_ERROR_DATA, "it is not one string");
    bool is_variable = H5Tis_variable_str(type) > 0;
    char *fixed = NEW(arena, char, size + 1), *variable = NULL;
    TRY(arena_check(arena, error));
    if (H5Aread(attribute, type, is_variable ? (void *)&variable : fixed) < 0)
        return fail_with_cause(error, "it is damaged");
    const char *found = variable ? variable : fixed;
    *text = (Bytes){found, (int64_t)strlen(found)};
    arena_defer(arena, free_hdf5_memory, variable);
    return arena_check(arena, error);
}

tops_status h5_read_json(Arena *arena, hid_t object, const char *name, json_t **value,
                         tops_error *error) {
    *value = NULL;
    if (H5Aexists(object, name) == 0)
        return TOPS_OK;
    SCOPED_HANDLE attribute = H5Aopen(object, name, H5P_DEFAULT);
    Bytes text;
    tops_status status = read_text(arena, attribute, &text, error);
    if (status == TOPS_OK)
        status = parse_python_json(arena, text, value, error);
    return error_context(status, error, "attribute '%s'", name);
}
