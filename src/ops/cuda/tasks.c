// The third pass: addresses for the operands, and a grid for each kernel.
#include "ops/cuda/plan.h"

// A kernel with more work than this many blocks take at once loops over it.
enum { MOST_BLOCKS = 1056 };

static Operand operand_of(Plan *plan, const Instruction *in, Slot slot) {
    View view = in->views[slot];
    Value *value = view.value;
    if (!value)
        return (Operand){0};
    if (value->element == ELEMENT_OPEN)
        value->element = ELEMENT_FLOAT;
    int64_t bytes = element_bytes(value->element), rows = in->views[SLOT_Y].rows;
    bool is_carried = slot == SLOT_A && in->carries_a;
    bool is_stored = value == plan->outside || (value->reads && !is_carried);
    if (is_stored && value != plan->outside && !value->data)
        value->data = gpu_alloc(plan->arena, value->count * bytes, false);
    uintptr_t address = is_stored ? (uintptr_t)value->data + view.offset * bytes : 0;
    int64_t stride = view.rows > 1 ? view.stride : 0;
    bool in_pieces =
        view.cols % PIECE == 0 && stride % PIECE == 0 && address % MIN(16, PIECE * bytes) == 0;
    return (Operand){(void *)address, // NOLINT(performance-no-int-to-ptr)
                     (int32_t)view.rows, (int32_t)view.cols,
                     (int32_t)stride,    (int32_t)(stride ? MAX(1, rows / view.rows) : 1),
                     value->element,     in_pieces,
                     is_carried};
}

static Link link_of(Plan *plan, const Instruction *in) {
    const Op *op = in->op;
    return (Link){op->kind,
                  op->activation,
                  op->offset,
                  op->first_index,
                  operand_of(plan, in, SLOT_Y),
                  operand_of(plan, in, SLOT_Z),
                  operand_of(plan, in, SLOT_A),
                  operand_of(plan, in, SLOT_B),
                  operand_of(plan, in, SLOT_C),
                  operand_of(plan, in, SLOT_SUM)};
}

static int power_of_two_from(int64_t least) {
    int power = 1;
    while (power < least)
        power *= 2;
    return power;
}

static int looping_blocks(int64_t threads) {
    int64_t blocks = divide_up(threads, BLOCK_THREADS);
    return (int)divide_up(blocks, 1 + (blocks - 1) / MOST_BLOCKS);
}

static tops_status size_rows(Task *task, tops_error *error) {
    Operand y = task->links[0].y;
    task->lanes = (int)divide_up(y.cols, PIECE);
    for (const Link *link = task->links; link < task->links + task->link_count; link++)
        if (link->kind == OP_NORM || link->kind == OP_NORM_BACKWARD) {
            task->lanes = power_of_two_from(task->lanes);
            if (task->lanes > BLOCK_THREADS)
                return FAIL(error, TOPS_ERROR_UNSUPPORTED,
                            "a network on a GPU can be %d wide, not %d: use the cpu",
                            BLOCK_THREADS * PIECE, y.cols);
        }
    task->blocks = looping_blocks((int64_t)y.rows * task->lanes);
    return TOPS_OK;
}

// Large tiles read less, if there are enough of them to share among the multiprocessors.
static void size_linear(Task *task, Operand y) {
    int64_t large = divide_up(y.rows, LARGE_TILE) * divide_up(y.cols, LARGE_TILE);
    task->lanes = large >= (y.rows > SMALL_TILE ? 64 : 96) ? LARGE_TILE : SMALL_TILE;
    task->blocks = (int)(divide_up(y.rows, task->lanes) * divide_up(y.cols, task->lanes));
}

static void size_attention(Plan *plan, Task *task, Link *link) {
    bool is_forward = link->kind == OP_ATTENTION;
    Operand weights = is_forward ? link->z : link->c;
    int size = (is_forward ? link->y : link->a).cols / task->heads;
    int64_t floats = attention_floats(weights.cols, size);
    task->blocks = weights.rows / MAX(weights.cols, 1);
    if (floats > SHARED_FLOATS)
        task->scratch = gpu_alloc(plan->arena, task->blocks * floats * sizeof(float), false);
    if (size % PIECE)
        link->y.in_pieces = link->a.in_pieces = link->b.in_pieces = false;
}

static tops_status size_grid(Plan *plan, Task *task, tops_error *error) {
    Link *head = &task->links[task->head];
    Operand y = head->y, a = head->a;
    switch (task->kernel) {
    case KERNEL_ROWS:
        return size_rows(task, error);
    case KERNEL_LINEAR:
        size_linear(task, y);
        break;
    case KERNEL_GROUP_SUM:
        task->lanes = a.rows >= 16 * y.rows ? 8 : WARP;
        task->blocks = y.rows * (int)divide_up(y.cols, task->lanes * PIECE);
        break;
    case KERNEL_ATTENTION:
        size_attention(plan, task, head);
        break;
    case KERNEL_CROP:
        task->blocks = looping_blocks((int64_t)y.rows * task->window.height * WARP);
        break;
    case KERNEL_PIXELS:
        task->blocks = looping_blocks(divide_up(3L * y.rows, PIECE));
        break;
    case KERNEL_KEYPOINTS:
        task->blocks = y.rows * (int)divide_up(a.cols, WARP);
        break;
    case KERNEL_FLOW:
        task->blocks = y.rows;
        break;
    case KERNEL_LOSS:
        task->blocks = (int)divide_up(y.rows, WARPS);
        break;
    case KERNEL_ADAMW:
        task->blocks = looping_blocks(divide_up(y.cols, PIECE));
        break;
    default:
        break;
    }
    return TOPS_OK;
}

// Before any is taken, so that the message can say how much is lacking.
static tops_status check_memory(const Plan *plan, tops_error *error) {
    int64_t bytes = 0, largest = 0;
    for (const Instruction *in = plan->instructions; in; in = in->next)
        for (Slot slot = SLOT_Y; slot <= SLOT_Z; slot++) {
            Value *value = in->views[slot].value;
            if (!value || !value->reads || value->is_counted)
                continue;
            value->is_counted = true;
            bytes += value->count * element_bytes(value->element);
            largest = MAX(largest, value->count);
        }
    size_t free_bytes = gpu_free_bytes();
    if ((size_t)bytes > free_bytes)
        return FAIL(error, TOPS_ERROR_MEMORY,
                    "%.1f GiB are needed and %.1f are free, so " GPU_IS_FULL,
                    0x1p-30 * (double)bytes, 0x1p-30 * (double)free_bytes);
    if (largest > INT32_MAX)
        return FAIL(error, TOPS_ERROR_UNSUPPORTED,
                    "a layer has over 2^31 numbers: train with a smaller --batch");
    return TOPS_OK;
}

tops_status plan_tasks(Plan *plan, tops_error *error) {
    TRY(check_memory(plan, error));
    for (Step *step = plan->steps; step; step = step->next) {
        const Op *first = step->links[0]->op;
        Task *task = &step->task;
        *task = (Task){step->kernel,
                       .link_count = step->link_count,
                       .head = step->head,
                       .heads = first->heads,
                       .transpose_a = first->transpose_a,
                       .transpose_b = first->transpose_b,
                       .by_lines = step->links[0]->by_lines,
                       .window = first->window,
                       .move = first->move,
                       .team = first->team};
        for (int i = 0; i < step->link_count; i++)
            task->links[i] = link_of(plan, step->links[i]);
        TRY(size_grid(plan, task, error));
        TRY(arena_check(plan->arena, error));
    }
    return TOPS_OK;
}
