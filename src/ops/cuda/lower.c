// The first pass. Each write of a temporary makes a new value, so memory that the caller reuses
// holds nothing up. A value has 16 bits if a product reads it or it is a picture, and otherwise 32.
#include "ops/cuda/plan.h"

#include <string.h>

// What a temporary holds at this point of the program.
typedef struct Temporary {
    uintptr_t number;
    Value *value;
    struct Temporary *next;
} Temporary;

// A copy in another precision or layout.
typedef struct Twin {
    View original, copy;
    Op unfolding; // that made it, if one did
    struct Twin *next;
} Twin;

typedef struct {
    Plan *plan;
    Instruction **end;
    Temporary *temporaries;
    Twin *conversions, *weights, *lines;
    // What failed allocations are given. The arena remembers, and the pass stops after that op.
    union {
        Value value;
        Temporary temporary;
        Twin twin;
        Instruction instruction;
    } spares[4];
} Lowering;

static const Op conversion = {.kind = OP_SCALE_ADD}, summation = {.kind = OP_GROUP_SUM};

static void *new_or_spare(Lowering *l, size_t size, int spare) {
    void *made = arena_alloc(l->plan->scratch, 1, size);
    return made ? made : &l->spares[spare];
}

static View new_view(Lowering *l, int64_t rows, int64_t cols, Element element) {
    Value *value = new_or_spare(l, sizeof(Value), 0);
    *value = (Value){.element = element, .count = rows * cols};
    return (View){value, 0, rows, cols, cols};
}

static void emit(Lowering *l, Instruction instruction) {
    for (Slot slot = 0; slot < SLOTS; slot++)
        if (instruction.views[slot].value && !writes_slot(&instruction, slot))
            instruction.views[slot].value->reads++;
    *l->end = new_or_spare(l, sizeof(Instruction), 1);
    **l->end = instruction;
    l->end = &(*l->end)->next;
}

static bool is_temporary(Matrix matrix) {
    return (uintptr_t)matrix.data & TEMPORARY_MARK;
}

static int64_t offset_of(Matrix matrix) {
    uintptr_t mask =
        is_temporary(matrix) ? ((uintptr_t)1 << TEMPORARY_OFFSET_BITS) - 1 : UINTPTR_MAX;
    return (int64_t)(((uintptr_t)matrix.data & mask) / sizeof(float));
}

static bool is_whole(Matrix matrix) {
    return offset_of(matrix) == 0 && matrix.stride == matrix.cols;
}

static Value **held_in(Lowering *l, Matrix matrix) {
    uintptr_t number = (uintptr_t)matrix.data >> TEMPORARY_OFFSET_BITS;
    Temporary *found = l->temporaries;
    while (found && found->number != number)
        found = found->next;
    if (!found) {
        found = new_or_spare(l, sizeof(Temporary), 2);
        *found = (Temporary){number, NULL, l->plan->scratch->failed ? NULL : l->temporaries};
        l->temporaries = found;
    }
    return &found->value;
}

static View view_of(Lowering *l, Matrix matrix) {
    Value *value = is_temporary(matrix) ? *held_in(l, matrix) : l->plan->outside;
    return (View){value, offset_of(matrix), matrix.rows, matrix.cols, matrix.stride};
}

static View input(Lowering *l, Matrix matrix) {
    View view = matrix.data ? view_of(l, matrix) : (View){0};
    if (view.value && is_whole(matrix))
        view.value->takes_columns = false;
    return view;
}

// `element` is a wish, which memory outside the program cannot grant.
static View output(Lowering *l, Matrix matrix, Element element) {
    if (is_temporary(matrix)) {
        Value **value = held_in(l, matrix);
        if (is_whole(matrix) || !*value || !(*value)->takes_columns)
            *value = new_view(l, matrix.rows, matrix.stride, ELEMENT_OPEN).value;
        (*value)->takes_columns = !is_whole(matrix);
        if ((*value)->element == ELEMENT_OPEN)
            (*value)->element = element;
    }
    View view = view_of(l, matrix);
    for (Twin *twin = l->conversions; twin; twin = twin->next)
        if (views_overlap(twin->original, view))
            twin->original.value = NULL;
    return view;
}

static View add_twin(Lowering *l, Twin **list, View original, View copy) {
    Twin *twin = new_or_spare(l, sizeof(Twin), 3);
    *twin = (Twin){original, copy, .next = l->plan->scratch->failed ? NULL : *list};
    *list = twin;
    return copy;
}

static void convert(Lowering *l, View from, View to, View bias) {
    emit(l, (Instruction){&conversion, .views = {[SLOT_Y] = to, [SLOT_A] = from, [SLOT_C] = bias}});
}

static View converted(Lowering *l, Twin **list, View view, Element element) {
    View copy = add_twin(l, list, view, new_view(l, view.rows, view.cols, element));
    convert(l, view, copy, (View){0});
    return copy;
}

// The bf16 copy of weights that the program itself updates, if these are some.
static View kept_copy(const Lowering *l, View view) {
    for (const Twin *twin = l->weights; twin; twin = twin->next) {
        int64_t offset = view.offset - twin->original.offset;
        if (view.value == twin->original.value && offset >= 0 &&
            offset + (view.rows - 1) * view.stride + view.cols <= twin->original.cols)
            return (View){twin->copy.value, offset, view.rows, view.cols, view.stride};
    }
    return (View){0};
}

// The same numbers in that precision.
static View as(Lowering *l, View view, Element element) {
    if (view.value && view.value->element == ELEMENT_OPEN)
        view.value->element = element;
    if (!view.value || view.value->element == element)
        return view;
    if (element == ELEMENT_BRAIN && kept_copy(l, view).value)
        return kept_copy(l, view);
    for (const Twin *twin = l->conversions; twin; twin = twin->next)
        if (views_equal(twin->original, view) && twin->copy.value->element == element)
            return twin->copy;
    return converted(l, &l->conversions, view, element);
}

// Tensor cores want channels by the piece, and a camera has three. So each pixel of the input is
// replaced by one line of its window, filled up with zeros.
static View unfold_lines(Lowering *l, const Op *op, View input) {
    for (const Twin *twin = l->lines; twin; twin = twin->next)
        if (views_equal(twin->original, input) && input.value != l->plan->outside &&
            memcmp(&twin->unfolding.window, &op->window, sizeof(Window)) == 0)
            return twin->copy;
    Window w = op->window;
    View lines = new_view(l, input.rows / w.width * window_places(w, w.width),
                          round_up(w.size * input.cols, PIECE), ELEMENT_BRAIN);
    add_twin(l, &l->lines, input, lines);
    l->lines->unfolding = (Op){OP_UNFOLD, .window = w};
    emit(l, (Instruction){
                &l->lines->unfolding, {[SLOT_Y] = lines, [SLOT_A] = input}, .by_lines = true});
    return lines;
}

// Weights with a row for each line of each filter, and the same columns of a matrix that is wider.
static View filter_lines(View weights, int size) {
    return (View){weights.value, weights.offset, weights.rows * size, weights.cols / size,
                  weights.cols / size};
}

static View within(View wider, View lines) {
    return (View){wider.value, 0, lines.rows, lines.cols, wider.value->count / lines.rows};
}

// cuDNN reads and writes bf16. What it cannot do is left to a pass over its result.
static void lower_convolution(Lowering *l, Instruction in) {
    const Op *op = in.op;
    bool is_forward = op->kind == OP_CONV;
    View *views = in.views, *pictures = &views[is_forward ? SLOT_A : SLOT_B], bias = {0};
    int size = op->window.size;
    in.by_lines = op->kind != OP_CONV_BACKWARD && pictures->cols % PIECE;
    if (in.by_lines)
        *pictures = unfold_lines(l, op, as(l, *pictures, ELEMENT_BRAIN));
    if (in.by_lines && is_forward) {
        View lines = filter_lines(views[SLOT_B], size);
        views[SLOT_B] = new_view(l, op->b.rows, size * pictures->cols, ELEMENT_BRAIN);
        convert(l, lines, within(views[SLOT_B], lines), bias);
    }
    if (is_forward && (op->y.cols % PIECE || l->plan->convolves_plainly)) {
        bias = views[SLOT_C];
        views[SLOT_C] = (View){0};
    }
    for (Slot slot = SLOT_A; slot <= SLOT_C; slot++)
        views[slot] = as(l, views[slot], ELEMENT_BRAIN);

    View y = output(l, op->y, ELEMENT_BRAIN);
    y.value->is_picture = y.value->element == ELEMENT_BRAIN;
    if (in.by_lines && !is_forward) {
        views[SLOT_Y] = new_view(l, y.rows, size * pictures->cols, ELEMENT_BRAIN);
        emit(l, in);
        convert(l, within(views[SLOT_Y], filter_lines(y, size)), filter_lines(y, size), bias);
        return;
    }
    bool is_direct = y.value->is_picture && !bias.value;
    views[SLOT_Y] = is_direct ? y : new_view(l, y.rows, y.cols, ELEMENT_BRAIN);
    emit(l, in);
    if (!is_direct)
        convert(l, views[SLOT_Y], y, bias);
}

// cuBLASLt reads bf16 and writes float32. It may refuse a bias if any size is 1.
static void lower_product(Lowering *l, Instruction in) {
    const Op *op = in.op;
    View *views = in.views, bias = views[SLOT_C];
    views[SLOT_A] = as(l, views[SLOT_A], ELEMENT_BRAIN);
    views[SLOT_B] = as(l, views[SLOT_B], ELEMENT_BRAIN);
    views[SLOT_SUM] = as(l, views[SLOT_SUM], ELEMENT_FLOAT);
    View y = output(l, op->y, ELEMENT_FLOAT);
    bool adds_after = bias.value && MIN(MIN(op->a.rows, op->a.cols), y.cols) == 1;
    views[SLOT_Y] = adds_after ? new_view(l, y.rows, y.cols, ELEMENT_FLOAT) : y;
    views[SLOT_C] = adds_after ? (View){0} : bias;
    emit(l, in);
    if (adds_after)
        convert(l, views[SLOT_Y], y, bias);
}

// A long sum becomes many short ones, which can fill the GPU, and then the sum of those.
static void shorten_sum(Lowering *l, View *views) {
    enum { LONG = 1024, LONGEST_PART = 256, SHORTEST_PART = 8 };
    int64_t run = views[SLOT_A].rows / views[SLOT_Y].rows, part = LONGEST_PART;
    while (run % part)
        part--;
    if (run <= LONG || part < SHORTEST_PART)
        return;
    View parts = new_view(l, views[SLOT_A].rows / part, views[SLOT_A].cols, ELEMENT_FLOAT);
    emit(l, (Instruction){
                &summation,
                .views = {[SLOT_Y] = parts, [SLOT_A] = views[SLOT_A], [SLOT_B] = views[SLOT_B]}});
    views[SLOT_A] = parts;
    views[SLOT_B] = (View){0};
}

static bool only_renames(const Op *op) {
    bool copies = op->kind == OP_COPY || (op->kind == OP_SCALE_ADD && !op->b.data && !op->c.data);
    return copies && is_temporary(op->a) && is_temporary(op->y) && is_whole(op->a) &&
           is_whole(op->y);
}

static bool keeps_picture(OpKind kind) {
    return kind == OP_SCALE_ADD || kind == OP_ACTIVATE || kind == OP_ACTIVATE_BACKWARD ||
           kind == OP_MAX_POOL || kind == OP_MAX_POOL_BACKWARD;
}

static Element result_element(OpKind kind, bool is_picture) {
    // A solver's point would lose each small move to rounding.
    if (kind == OP_COPY || kind == OP_PATH || kind == OP_ADVANCE)
        return ELEMENT_FLOAT;
    return is_picture ? ELEMENT_BRAIN : ELEMENT_OPEN;
}

static void lower(Lowering *l, const Op *op) {
    if (only_renames(op)) {
        *held_in(l, op->y) = input(l, op->a).value;
        return;
    }
    Instruction in = {op, .views = {[SLOT_A] = input(l, op->a),
                                    [SLOT_B] = input(l, op->b),
                                    [SLOT_C] = input(l, op->c)}};
    View *views = in.views;
    if (op->accumulate)
        views[SLOT_SUM] = input(l, op->y);
    if (op->kind == OP_CONV || op->kind == OP_CONV_BACKWARD ||
        op->kind == OP_CONV_WEIGHTS_BACKWARD) {
        lower_convolution(l, in);
        return;
    }
    if (op->kind == OP_MATMUL) {
        lower_product(l, in);
        return;
    }
    // A linear layer takes any precision, but reads fp16 fastest.
    Value *a = views[SLOT_A].value;
    if ((op->kind == OP_PACKED_LINEAR || op->kind == OP_UNFOLD) && a && a->element == ELEMENT_OPEN)
        a->element = ELEMENT_HALF;

    bool is_picture = a && a->is_picture && keeps_picture(op->kind);
    views[SLOT_Y] = output(l, op->y, result_element(op->kind, is_picture));
    if (views[SLOT_Y].value && is_temporary(op->y))
        views[SLOT_Y].value->is_picture = is_picture;
    if (op->z.data && op->kind != OP_ATTENTION_BACKWARD) // its scratch is shared memory
        views[SLOT_Z] = output(l, op->z, op->kind == OP_MAX_POOL ? ELEMENT_BYTE : ELEMENT_FLOAT);
    if (op->kind == OP_ADAMW)
        views[SLOT_C] = kept_copy(l, views[SLOT_Y]);
    if (op->kind == OP_GROUP_SUM)
        shorten_sum(l, views);
    emit(l, in);
}

tops_status plan_lower(Plan *plan, const Op *ops, int count, Plan *refresh, tops_error *error) {
    plan->outside = refresh->outside =
        arena_copy(plan->scratch, &(Value){.element = ELEMENT_FLOAT}, 1, sizeof(Value));
    TRY(arena_check(plan->scratch, error));
    Lowering l = {plan, .end = &refresh->instructions};
    for (const Op *op = ops; op < ops + count && !plan->scratch->failed; op++)
        if (op->kind == OP_ADAMW)
            converted(&l, &l.weights, view_of(&l, op->y), ELEMENT_BRAIN);
    l.end = &plan->instructions;
    for (const Op *op = ops; op < ops + count && !plan->scratch->failed; op++)
        lower(&l, op);
    return arena_check(plan->scratch, error);
}
