// Versioned, checksummed safetensors files: the container of policies and checkpoints.
#pragma once

#include "base/arena.h"

typedef enum { TENSOR_F32, TENSOR_I32 } TensorType; // both four bytes

enum { TENSOR_MAX_RANK = 4 };

typedef struct {
    int rank;
    int64_t sizes[TENSOR_MAX_RANK];
} Shape;

// SHAPE(rows, columns)
#define SHAPE(...) ((Shape){LENGTH(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})

int64_t shape_count(Shape shape);

typedef struct Tensor {
    const char *name;
    TensorType type;
    Shape shape;
    const void *data;
    struct Tensor *next;
} Tensor;

typedef struct {
    const char *name; // such as "tops-policy"
    int version;
} FileFormat;

// To write one, set `arena` and `config`, add the tensors, and save.
typedef struct {
    Arena *arena;
    json_t *config;
    Tensor *first, *last;
    const char *checksum; // of a file that was opened
} TensorFile;

// Borrows the name and the data. A failed allocation shows when the file is saved.
void tensors_add(TensorFile *file, const char *name, TensorType type, Shape shape,
                 const void *data);
tops_status tensors_save(const TensorFile *file, FileFormat format, const char *path,
                         tops_error *error);

// Whether the file is meant as safetensors, by its name or its first bytes. It may be damaged.
bool tensors_recognise(const char *path);

// Checks the format, the version and the checksum. Everything lives as long as the arena.
tops_status tensors_open(Arena *arena, FileFormat format, const char *path, TensorFile *file,
                         tops_error *error);

// The float32 tensors of a file that another program wrote. It has no configuration.
tops_status tensors_open_foreign(Arena *arena, const char *path, TensorFile *file,
                                 tops_error *error);

// Finds a tensor of this type and shape. A size of -1 accepts any, and is replaced by the true one.
tops_status tensors_find(const TensorFile *file, const char *name, TensorType type, Shape *shape,
                         const void **data, tops_error *error);

// The usual case: an exact shape, and only finite values.
tops_status tensors_floats(const TensorFile *file, const char *name, Shape shape,
                           const float **values, tops_error *error);
