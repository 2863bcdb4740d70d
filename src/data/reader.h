// For the readers of formats: what a module exports, and the work that they have in common.
#pragma once

#include "base/file.h"
#include "data/dataset.h"

enum {
    MAX_FIELDS = 1024,
    MAX_EPISODES = 10000000,
    MAX_FRAMES = INT32_MAX, // of one array
    MAX_NESTING = 64,
    MAX_BLOCK_BYTES = 1 << 30, // of a file read whole, a decoded chunk, or the rows read together
    MAX_ARRAY_RANK = TENSOR_MAX_RANK + 1, // time, then a frame
};

// The one export of a module. `path`, `format` and `warnings` are set; it fills in the rest.
// Messages leave out the dataset's path, which the caller adds.
typedef tops_status ReaderOpen(Arena *arena, Dataset *dataset, tops_error *error);
TOPS_API ReaderOpen tops_reader_open;

typedef struct {
    int count;
    Field items[MAX_FIELDS];
} FieldList;

tops_status fields_add(FieldList *list, Field field, tops_error *error);

// Makes the keys distinct and UTF-8, sorts the fields, and gives them to the dataset.
tops_status fields_publish(Arena *arena, FieldList *list, Dataset *dataset, tops_error *error);

// The shape of one frame of an array whose first axis is time. `sizes` is read only if the rank
// is within MAX_ARRAY_RANK.
tops_status frame_shape(int rank, const int64_t *sizes, Shape *shape, tops_error *error);

typedef struct {
    char text[TENSOR_MAX_RANK * 24];
} ShapeText;

ShapeText frame_shape_text(Shape shape); // as in "(9, 2)"
bool frame_shapes_equal(Shape a, Shape b);

typedef struct {
    int64_t height, width, channels;
    bool channels_are_first;
} PictureAxes;

PictureAxes picture_axes(Shape frame); // of two axes or three

// What a field is for, going by the words of its location and by its shape.
FieldRole guess_role(const char *location, Shape shape);

typedef struct {
    int64_t count;
    const char **items;
} Names;

// What a folder holds, less hidden files, with numbers in names sorted as numbers.
tops_status list_folder(Arena *arena, const char *folder, Names *names, tops_error *error);
tops_status list_hdf5_files(Arena *arena, const char *folder, Names *names, tops_error *error);

// The keys of a JSON object that serves as a set. They are borrowed.
tops_status list_keys(Arena *arena, json_t *set, Names *names, tops_error *error);

// Adds to the dataset's warnings. The text is UTF-8.
tops_status dataset_warn(const Dataset *dataset, tops_error *error, const char *format, ...)
    PRINTF_LIKE(3);

tops_status check_file_size(uint64_t size, tops_error *error); // against MAX_BLOCK_BYTES
tops_status read_bounded_file(Arena *arena, const char *path, Bytes *contents, tops_error *error);

typedef enum { FILE_HDF5, FILE_ZIP, FILE_UNKNOWN } FileKind;

// Goes by the signature. An empty file or a Git LFS pointer is an error.
tops_status recognise_file(const char *path, FileKind *kind, tops_error *error);

// Parses JSON as Python writes it. Every number is a real; NaN and Infinity become {}.
tops_status parse_python_json(Arena *arena, Bytes text, json_t **value, tops_error *error);
