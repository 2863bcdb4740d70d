// From a list of operations to a graph of launches, in four passes:
//
//   lower.c     gives each temporary value memory of its own, and a precision
//   fuse.c      finds what depends on what, and joins operations into steps
//   tasks.c     allocates the values that still need memory, and sizes each step's grid
//   schedule.c  gathers steps into launches
#pragma once

#include "ops/cuda/gpu.h"

// A temporary is only an address that no memory has: its number, above an offset.
enum { TEMPORARY_OFFSET_BITS = 38 };
#define TEMPORARY_MARK ((uintptr_t)1 << 62)

typedef struct Value {
    Element element;
    int64_t count;
    int reads;
    bool is_picture;    // it comes from a convolution, and is large
    bool takes_columns; // it is being written a few columns at a time
    struct Access *written, *read;
    bool is_counted; // in the memory that the program needs
    void *data;
} Value;

// Of a value. All the memory outside the program is one value, which begins at address 0.
typedef struct {
    Value *value;
    int64_t offset, rows, cols, stride;
} View;

typedef enum { SLOT_Y, SLOT_Z, SLOT_A, SLOT_B, SLOT_C, SLOT_SUM, SLOTS } Slot;

typedef struct Instruction {
    const Op *op; // for all but its operands
    View views[SLOTS];
    bool carries_a;
    bool by_lines; // as in Task
    struct Instruction *next;
} Instruction;

typedef struct Step {
    Kernel kernel;
    Instruction *links[MAX_LINKS];
    int link_count, head;
    int index;
    int depth; // of the longest chain of steps that ends with it
    struct Need *needs;
    Task task;
    struct Step *next;
} Step;

typedef struct Need {
    Step *step;
    struct Need *next;
} Need;

typedef struct {
    Arena *arena;           // of the program
    Arena *scratch;         // of planning
    bool convolves_plainly; // cuDNN is not asked to add a bias or anything else
    Value *outside;
    Instruction *instructions;
    Step *steps;
    int step_count;
    GraphNode *nodes;
    int node_count;
} Plan;

// The weights that AdamW updates have a bf16 copy, which it keeps up. `refresh` gets the
// instructions that make those copies afresh.
tops_status plan_lower(Plan *plan, const Op *ops, int count, Plan *refresh, tops_error *error);
tops_status plan_fuse(Plan *plan, tops_error *error);
tops_status plan_tasks(Plan *plan, tops_error *error);
tops_status plan_schedule(Plan *plan, tops_error *error);

bool views_overlap(View a, View b);

static inline bool views_equal(View a, View b) {
    return a.value == b.value && a.offset == b.offset && a.rows == b.rows && a.cols == b.cols &&
           a.stride == b.stride;
}

static inline bool writes_slot(const Instruction *instruction, Slot slot) {
    return slot <= SLOT_Z || (slot == SLOT_C && instruction->op->kind == OP_ADAMW);
}
