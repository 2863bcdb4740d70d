// Careful reading of HDF5 files, groups, arrays and attributes: silent, without locks, and never
// leaving the file.
#pragma once

#include "data/reader.h"

#include <hdf5.h>

void h5_release(hid_t *handle); // and makes it invalid
#define SCOPED_HANDLE __attribute__((cleanup(h5_release))) hid_t

// Stops HDF5 from printing its errors. The setting is per thread, so each entry point calls this.
void h5_silence(void);

tops_status h5_open_file(const char *path, hid_t *file, tops_error *error);

// Opens a group or an array.
tops_status h5_open(hid_t parent, const char *name, hid_t *object, tops_error *error);

bool h5_has(hid_t group, const char *name); // directly inside it
bool h5_is_group(hid_t object);
tops_status h5_list(Arena *arena, hid_t group, Names *names, tops_error *error);

// Fails unless the object is an array with numbers for each frame.
tops_status h5_measure(hid_t array, int64_t *frames, Shape *shape, tops_error *error);

// Reads the whole array, which has been measured to hold `count` numbers.
tops_status h5_read(hid_t array, int64_t count, float *values, tops_error *error);

// Parses a string attribute as JSON. NULL if the object has no such attribute.
tops_status h5_read_json(Arena *arena, hid_t object, const char *name, json_t **value,
                         tops_error *error);
