// The operation layer: the arithmetic that networks are made of, and the back ends that do it.
//
// A caller lists operations on device memory, compiles the list once, and runs it often. Whatever
// changes between runs, the learning rate included, lies in that memory, so a back end may plan,
// fuse or record the whole list. Host code reaches the memory through upload and download, or a
// mailbox.
#pragma once

#include "base/crop.h"
#include "base/team.h"
#include "flow/flow.h"

// Row-major float32 in device memory. An operand that is left out has no data.
typedef struct {
    float *data;
    int64_t rows, cols;
    int64_t stride; // from one row to the next
} Matrix;

static inline Matrix matrix_dense(float *data, int64_t rows, int64_t cols) {
    return (Matrix){data, rows, cols, cols};
}

static inline float *matrix_row(Matrix matrix, int64_t row) {
    return matrix.data + row * matrix.stride;
}

static inline Matrix matrix_columns(Matrix matrix, int64_t first, int64_t count) {
    return (Matrix){matrix.data + first, matrix.rows, count, matrix.stride};
}

// Each operation reads a, b and c, and writes y and z. "(+)=" adds to y if `accumulate` is set.
// x[g] is a grouped operand: it has fewer rows, each serving an equal run of consecutive rows.
typedef enum {
    OP_COPY,              // y = the bits of a; both are dense
    OP_MATMUL,            // y (+)= a b + c; either factor may be transposed; c is a row, optional
    OP_PACKED_LINEAR,     // y = a bᵀ + c, where b came from the back end's `pack`
    OP_SCALE_ADD,         // y = a ⊙ (offset + b[g]) + c[g]; b and c are optional; c may be y
    OP_GROUP_SUM,         // y[g] (+)= the sum over its run of a ⊙ b; b is optional
    OP_NORM,              // y = each row of a at mean 0 and variance 1; z = 1 / its deviation
    OP_NORM_BACKWARD,     // y (+)= the input's gradient, from the output's (a), y (b) and z (c)
    OP_ACTIVATE,          // y = f(a)
    OP_ACTIVATE_BACKWARD, // y (+)= a ⊙ f'(b); a ReLU's slope at 0 is 0
    OP_DROPOUT, // y (+)= a / (1 - offset) where dropout_keeps, or 0; b is the seed, a whole number
    OP_ATTENTION,          // a = [q k v], a row a token; z = the weights (rows × heads, tokens)
    OP_ATTENTION_BACKWARD, // y = [q k v]'s gradient, from the output's (a), [q k v] (b) and the
                           // weights (c); z is scratch, shaped as c
    OP_GATHER,             // y[i] = a[b[i]]; b is a column of whole numbers
    OP_SCATTER_ADD,        // y[j] (+)= the sum of the a[i] with b[i] = j
    OP_SINUSOID,           // for each frequency f in the row b, y has sin(2π f a), cos(2π f a)
    // Pictures have a row for each pixel and a column for each channel, as `window` describes.
    OP_CROP,          // y[i] = the bytes of the Crop in a[i]
    OP_PIXELS,        // y = the bytes in a, three to a row of y, ⊙ the row b + the row c
    OP_UNFOLD,        // y has a row for each window of a: its pixels side by side, 0 off the edge
    OP_CONV,          // y = unfold(a) bᵀ + c
    OP_CONV_BACKWARD, // y = the input's gradient, from the output's (a) and the weights (b)
    OP_CONV_WEIGHTS_BACKWARD, // y = the weights' gradient, from the output's (a) and the input (b)
    OP_MAX_POOL,              // y = the largest of a in each window; z = its place there
    OP_MAX_POOL_BACKWARD,     // y = the input's gradient, from the output's (a) and z (b)
    OP_KEYPOINTS, // z = the softmax of a over each picture; y = where it is centred, from -1 to 1:
                  // every channel's x, then every channel's y
    OP_KEYPOINTS_BACKWARD, // y = the input's gradient, from the output's (a), y (b) and z (c)

    OP_PATH,    // y = x_t and z = u_t, at the times c, from the source sample that the Draw in b[i]
                // names to the chunk a[g]
    OP_ADVANCE, // y = c after `move`, at the velocity a; b[i] points to an Entry; c may be y

    OP_SQUARED_ERROR, // y = the gradient of offset × mean((a - b)²); z = each row's share of it
    OP_TEAM_SUM,      // y = its sum over the members of `team`; it is one row
    OP_ADAMW,         // updates the weights y and the state z from the gradients a and the
                      // settings b; all are rows, and z has one for each AdamState
    OP_KINDS,
} OpKind;

typedef enum { ACTIVATION_SILU, ACTIVATION_GELU, ACTIVATION_RELU } Activation;

typedef enum { ADAM_MEAN, ADAM_SQUARE, ADAM_AVERAGE, ADAM_STATE_ROWS } AdamState;

typedef struct {
    float rate, weight_decay;
    float beta1, beta2;
    float correction1, correction2; // 1 - beta^updates
    float average_decay;            // of the weights' exponential moving average
} AdamSettings;

#define ADAM_EPSILON 1e-8f

// What a row of OP_PATH is made from. The entry is that of a flow shared with the back end.
typedef struct {
    const Entry *entry;
    Rng rng;
} Draw;

// A square window that slides over pictures of this size.
typedef struct {
    int height, width;
    int size, stride, padding;
} Window;

PORTABLE int window_places(Window window, int length) {
    return (length + 2 * window.padding - window.size) / window.stride + 1;
}

// The row of the input at `place` (row-major) in the window of output row `row`; -1 off the edge.
static inline int64_t window_source(Window w, int64_t row, int place) {
    int height = window_places(w, w.height), width = window_places(w, w.width);
    int64_t y = row / width % height * w.stride - w.padding + place / w.size;
    int64_t x = row % width * w.stride - w.padding + place % w.size;
    bool inside = y >= 0 && y < w.height && x >= 0 && x < w.width;
    return inside ? (row / width / height * w.height + y) * w.width + x : -1;
}

// The middle of pixel `index` of `length`, from -1 to 1.
PORTABLE float pixel_position(int64_t index, int length) {
    return (float)(2 * index + 1) / (float)length - 1;
}

typedef struct {
    OpKind kind;
    Matrix y, z;
    Matrix a, b, c;
    bool accumulate;
    bool transpose_a, transpose_b;
    float offset;         // OP_NORM adds it to the variance, and OP_DROPOUT drops this share
    uint32_t first_index; // of OP_DROPOUT: the number of its first element, in row-major order
    Activation activation;
    int heads;
    Window window;
    Move move;
    const Team *team;
} Op;

// Whether element `index` survives. The mask is a hash, so the backward pass finds it
// again without storing it. The mixing constants are Wellons's.
PORTABLE bool dropout_keeps(uint32_t seed, uint32_t index, float share) {
    uint32_t bits = seed * 0x9e3779b9 + index;
    bits = (bits ^ bits >> 16) * 0x7feb352d;
    bits = (bits ^ bits >> 15) * 0x846ca68b;
    return (float)(int32_t)(bits >> 8) >= share * 0x1p24f;
}

// `start` may return while the device is still at work. `finish` waits for it, or is NULL.
typedef struct Program {
    tops_status (*start)(const struct Program *program, tops_error *error);
    tops_status (*finish)(const struct Program *program, tops_error *error);
} Program;

static inline tops_status program_finish(const Program *program, tops_error *error) {
    return program->finish ? program->finish(program, error) : TOPS_OK;
}

static inline tops_status program_run(const Program *program, tops_error *error) {
    TRY(program->start(program, error));
    return program_finish(program, error);
}

typedef enum {
    MEMORY_DEVICE,
    // The host may also use it directly, between runs. A GPU reaches it slowly.
    MEMORY_MAILBOX,
    // For values that one run writes, whole or as columns, and then reads. Nothing else can, so a
    // back end may keep them in fewer bits, or nowhere.
    MEMORY_TEMPORARY,
} MemoryKind;

// Memory and programs live as long as their arena, which also records a failed allocation.
typedef struct Backend {
    const char *name;
    uint32_t gpu; // tells one card from another, and is 0 on the host
    float *(*alloc)(Arena *arena, MemoryKind kind, int64_t count); // zeroed
    void (*upload)(float *device, const float *host, int64_t count);
    void (*download)(float *host, const float *device, int64_t count); // NaN if the device fails

    // Gives the address at which programs can read this constant data, which it borrows.
    Sharer *share;
    size_t (*room)(void); // how many bytes of a dataset's pictures may be shared

    // Lays out host weights (rows, cols) for OP_PACKED_LINEAR. Any number of programs may share
    // the result. Programs without OP_MATMUL and convolutions allocate nothing when they run.
    float *(*pack)(const struct Backend *backend, Arena *arena, const float *weights, int64_t rows,
                   int64_t cols);

    // Borrows the operations. The same program and threads always give the same bits.
    tops_status (*compile)(const struct Backend *backend, Arena *arena, const Op *ops, int count,
                           int threads, const Program **program, tops_error *error);
} Backend;

// Of a whole, dense matrix.
static inline void matrix_upload(const Backend *backend, Matrix device, const float *host) {
    backend->upload(device.data, host, device.rows * device.cols);
}

static inline void matrix_download(const Backend *backend, float *host, Matrix device) {
    backend->download(host, device.data, device.rows * device.cols);
}

// A back end, how many of the host's threads go with it, and who else is training, if anyone.
typedef struct {
    const Backend *backend;
    int threads;
    const Team *team;
} Device;

// "cpu" gives the tuned back end, "reference" the plain one, and "cuda" the GPU.
// "auto" or NULL gives the best that can run.
tops_status backend_named(const char *name, const Backend **backend, tops_error *error);
bool backend_is_auto(const char *name);

// The same for a member of a team, or of none, on its own GPU. Unless every member has one, "auto"
// gives them all the CPU.
tops_status backend_for_team(const char *name, const Team *team, const Backend **backend,
                             tops_error *error);

// `threads` is 0 for every core.
tops_status device_open(const Backend *backend, int threads, Device *device, tops_error *error);

// For work that is too small or too irregular for a GPU.
Device device_on_host(Device device);
