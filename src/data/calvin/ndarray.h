// NumPy's arrays, as .npy files and pickles hold them. Nothing is copied.
#pragma once

#include "data/arrays/numbers.h"
#include "data/reader.h"

typedef struct {
    NumberType type; // the kind may be any of NumPy's, and the size is in bytes
    bool big_endian;
} Dtype;

typedef struct {
    Dtype dtype;
    int rank;
    int64_t sizes[MAX_ARRAY_RANK];
    bool is_fortran; // the first axis is the fastest
    Bytes data;      // for the kind O in a .npy file, a pickle
} NdArray;

// Takes a name such as "<f8", "U12" or "|O". One that it does not know gets the kind '?'.
Dtype dtype_parse(Bytes name);
bool dtype_is_number(Dtype dtype);

tops_status npy_parse(Bytes file, NdArray *array, tops_error *error);

int64_t ndarray_count(const NdArray *array); // -1 if it is over INT32_MAX
tops_status ndarray_check_size(const NdArray *array, tops_error *error); // of its data

// `index` counts in C order, whichever way the array is stored.
Bytes ndarray_element(const NdArray *array, int64_t index);
double ndarray_number(const NdArray *array, int64_t index);
