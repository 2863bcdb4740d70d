// What the planner hands to the kernels and the libraries: chains of operations, on real addresses.
#pragma once

#include "ops/ops.h"

enum {
    BLOCK_THREADS = 256,
    WARP = 32,
    WARPS = BLOCK_THREADS / WARP,
    PIECE = 8, // neighbouring columns that one thread takes
    SHARED_FLOATS = 9216,
    MAX_LINKS = 6,
    MAX_LAUNCH_TASKS = 32,
};

typedef enum {
    ELEMENT_OPEN, // not decided yet: float32, if nothing asks for another
    ELEMENT_FLOAT,
    ELEMENT_HALF,  // fp16
    ELEMENT_BRAIN, // bf16
    ELEMENT_BYTE,
} Element;

PORTABLE int element_bytes(int element) {
    return element <= ELEMENT_FLOAT ? 4 : element == ELEMENT_BYTE ? 1 : 2;
}

// An input has no data if it is left out or carried, and an output if nothing would read it.
typedef struct {
    void *data;
    int32_t rows, cols, stride;
    int32_t run; // how many rows of the output each of its rows serves
    uint8_t element;
    bool in_pieces;  // every piece is whole and aligned
    bool is_carried; // it is the output of the link before, still in registers
} Operand;

// An Op. `sum` is what y held, if the operation adds to it. AdamW keeps c equal to y.
typedef struct {
    OpKind kind;
    Activation activation;
    float offset;
    uint32_t first_index;
    Operand y, z, a, b, c, sum;
} Link;

// A piece of the output depends on the same piece of `a`, or on sums over its row.
PORTABLE bool takes_own_piece(OpKind kind) {
    return kind == OP_COPY || kind == OP_SCALE_ADD || kind == OP_NORM || kind == OP_NORM_BACKWARD ||
           kind == OP_ACTIVATE || kind == OP_ACTIVATE_BACKWARD || kind == OP_DROPOUT;
}

typedef enum {
    KERNEL_ROWS, // a chain of operations that give a piece of a row at a time
    KERNEL_LINEAR,
    KERNEL_GROUP_SUM,
    KERNEL_ATTENTION, // either way
    KERNEL_CROP,
    KERNEL_PIXELS,
    KERNEL_KEYPOINTS,
    KERNEL_FLOW, // a path or an advance
    KERNEL_LOSS,
    KERNEL_ADAMW,
    KERNEL_ANY, // whichever each task of the launch needs
    KERNEL_LIBRARY,
} Kernel;

// The work of some blocks, or of one library call.
typedef struct __attribute__((aligned(16))) {
    Kernel kernel;
    int blocks;
    int lanes; // threads across a row; in a linear layer, the side of a block's tile
    int link_count;
    int head; // the link that the kernel is named for
    int heads;
    bool transpose_a, transpose_b;
    bool by_lines; // an unfolding is only across, and the convolution after it only down
    Window window;
    Move move;
    const Team *team;
    float *scratch; // for what does not fit in shared memory
    Link links[MAX_LINKS];
} Task;

// Tasks that do not depend on each other, side by side in one grid.
typedef struct {
    const Task *tasks;          // on the device
    int ends[MAX_LAUNCH_TASKS]; // the block after each one's last
} Launch;

// A linear layer's weights are fp16, in the order in which warps read them: for each PACKED_ROWS
// outputs and each PACKED_DEPTH inputs, a piece for each lane. Zeros fill the last tiles.
enum { PACKED_ROWS = 8, PACKED_DEPTH = 32, SMALL_TILE = 16, LARGE_TILE = 32 };
enum { MAX_FUSED_NORM = 2 * WARP * PIECE }; // columns that a linear layer can normalise for itself

// What one head of attention needs, in floats: four (tokens, size) and two (tokens, tokens).
PORTABLE int attention_pitch(int size) {
    return (int)round_up(size, PIECE) + 4; // rows then start in different banks
}

PORTABLE int64_t attention_floats(int tokens, int size) {
    return round_up((int64_t)tokens * (4 * attention_pitch(size) + 2 * tokens), PIECE);
}

// The __global__ function, whose one argument is a Launch.
const void *kernel_function(Kernel kernel);

uint16_t half_bits(float value);
