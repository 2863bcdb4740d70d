// Careful reading of HDF5 files, groups, arrays and attributes: silent, without file locks, and
// never leaving the file.
#pragma once

#include "data/reader.h"

#include <hdf5.h>

void h5_release(hid_t *handle); // and makes it invalid
#define SCOPED_HANDLE __attribute__((cleanup(h5_release))) hid_t

// libhdf5 is often built without thread safety, and prints its errors. Until the end of the block,
// this thread has it to itself, silenced. Every other call here needs that. It does not nest.
#define SCOPED_HDF5 __attribute__((cleanup(h5_leave), unused)) int entered = h5_enter()
int h5_enter(void);
void h5_leave(const int *entered);

tops_status h5_open_file(const char *path, hid_t *file, tops_error *error);

// Opens a group or an array.
tops_status h5_open(hid_t parent, const char *name, hid_t *object, tops_error *error);

bool h5_has(hid_t group, const char *name); // directly inside it
bool h5_is_group(hid_t object);
tops_status h5_list(Arena *arena, hid_t group, Names *names, tops_error *error);

// Fails unless the object is an array with numbers for each frame.
tops_status h5_measure(hid_t array, int64_t *frames, Shape *shape, tops_error *error);

bool h5_holds_bytes(hid_t array); // uint8

// Whether each frame is a string of bytes, padded or not. If so, gives their number.
bool h5_holds_records(hid_t array, int64_t *frames);

// Fails if the array's values cannot be had. Call it before reading any.
tops_status h5_check_readable(hid_t array, tops_error *error);

int64_t h5_chunk_frames(hid_t array); // how many are stored together

// Read `frames` frames from `first`, of an array that has been measured.
tops_status h5_read_bytes(hid_t array, int64_t first, int64_t frames, uint8_t *values,
                          tops_error *error);
tops_status h5_read_floats(hid_t array, int64_t first, int64_t frames, float *values,
                           tops_error *error);

tops_status h5_read_record(Arena *arena, hid_t array, int64_t frame, Bytes *record,
                           tops_error *error);

// Parses a string attribute as JSON. NULL if the object has no such attribute.
tops_status h5_read_json(Arena *arena, hid_t object, const char *name, json_t **value,
                         tops_error *error);
