// The second pass. An operation joins the step that makes its input, if all else that it needs is
// ready before that step begins: then nothing waits longer than it did, and no cycle can form.
#include "ops/cuda/plan.h"

typedef struct Access {
    View view;
    Step *step;
    struct Access *next;
} Access;

static int64_t view_end(View view) {
    return view.offset + (view.rows - 1) * view.stride + view.cols;
}

bool views_overlap(View a, View b) {
    if (a.value != b.value || a.offset >= view_end(b) || b.offset >= view_end(a))
        return false;
    int64_t stride = a.rows > 1 ? a.stride : b.stride;
    if (stride == 0 || (b.rows > 1 && b.stride != stride) || (a.rows == 1 && b.rows == 1))
        return true;
    // They are columns of one matrix. This is how far b's lie to the right of a's.
    int64_t gap = ((b.offset - a.offset) % stride + stride) % stride;
    return gap < a.cols || gap + b.cols > stride;
}

static Kernel kernel_for(OpKind kind) {
    static const Kernel kernels[OP_KINDS] = {
        [OP_MATMUL] = KERNEL_LIBRARY,
        [OP_CONV] = KERNEL_LIBRARY,
        [OP_CONV_BACKWARD] = KERNEL_LIBRARY,
        [OP_CONV_WEIGHTS_BACKWARD] = KERNEL_LIBRARY,
        [OP_TEAM_SUM] = KERNEL_LIBRARY,
        [OP_PACKED_LINEAR] = KERNEL_LINEAR,
        [OP_GROUP_SUM] = KERNEL_GROUP_SUM,
        [OP_ATTENTION] = KERNEL_ATTENTION,
        [OP_ATTENTION_BACKWARD] = KERNEL_ATTENTION,
        [OP_CROP] = KERNEL_CROP,
        [OP_PIXELS] = KERNEL_PIXELS,
        [OP_KEYPOINTS] = KERNEL_KEYPOINTS,
        [OP_PATH] = KERNEL_FLOW,
        [OP_ADVANCE] = KERNEL_FLOW,
        [OP_SQUARED_ERROR] = KERNEL_LOSS,
        [OP_ADAMW] = KERNEL_ADAMW,
    }; // and KERNEL_ROWS for the rest
    return kernels[kind];
}

static void add_need(Plan *plan, Need **needs, Step *step) {
    for (const Need *need = *needs; need; need = need->next)
        if (need->step == step)
            return;
    Need *added = arena_copy(plan->scratch, &(Need){step, *needs}, 1, sizeof(Need));
    *needs = added ? added : *needs;
}

// Packed weights never change, and are not as large as their view says.
static bool may_change(const Instruction *in, Slot slot) {
    return in->views[slot].value && !(in->op->kind == OP_PACKED_LINEAR && slot == SLOT_B);
}

// The steps that the instruction must follow, for the sake of its operands other than `ignored`.
static Need *find_needs(Plan *plan, const Instruction *in, Slot ignored) {
    Need *needs = NULL;
    for (Slot slot = 0; slot < SLOTS; slot++) {
        if (slot == ignored || !may_change(in, slot))
            continue;
        View view = in->views[slot];
        const Access *lists[] = {view.value->written,
                                 writes_slot(in, slot) ? view.value->read : NULL};
        for (int i = 0; i < LENGTH(lists); i++)
            for (const Access *access = lists[i]; access; access = access->next)
                if (views_overlap(access->view, view))
                    add_need(plan, &needs, access->step);
    }
    return needs;
}

static int depth_after(const Need *needs) {
    int depth = 0;
    for (; needs; needs = needs->next)
        depth = MAX(depth, needs->step->depth + 1);
    return depth;
}

static void append(Plan *plan, Step *step, Instruction *in, const Need *needs) {
    step->links[step->link_count++] = in;
    for (; needs; needs = needs->next)
        add_need(plan, &step->needs, needs->step);
    step->depth = depth_after(step->needs);
    for (Slot slot = 0; slot < SLOTS; slot++)
        if (may_change(in, slot)) {
            Value *value = in->views[slot].value;
            Access **list = writes_slot(in, slot) ? &value->written : &value->read;
            *list = arena_copy(plan->scratch, &(Access){in->views[slot], step, *list}, 1,
                               sizeof(Access));
        }
}

static const Instruction *last_link(const Step *step) {
    return step->links[step->link_count - 1];
}

// The step whose last link writes all of this temporary, if one does.
static Step *maker_of(const Plan *plan, View view) {
    const Access *written = view.value && view.value != plan->outside ? view.value->written : NULL;
    if (!written || written->next || view.rows * view.cols != view.value->count ||
        written->step->link_count == MAX_LINKS)
        return NULL;
    return last_link(written->step)->views[SLOT_Y].value == view.value ? written->step : NULL;
}

static bool is_dense_like(View view, View model) {
    return view.rows == model.rows && view.stride == view.cols;
}

// A product can scale and add, and then activate, before it stores its result.
static bool fits_epilogue(const Step *step, const Instruction *in) {
    OpKind last = last_link(step)->op->kind, kind = in->op->kind;
    bool is_first = step->link_count == step->head + 1;
    bool in_order = kind == OP_SCALE_ADD ? is_first : kind == OP_ACTIVATE && last != OP_ACTIVATE;
    if (!in_order || in->views[SLOT_A].value->reads > 1)
        return false;
    if (step->kernel == KERNEL_LINEAR)
        return true;

    const Instruction *head = step->links[0];
    View y = in->views[SLOT_Y], added = in->views[SLOT_C];
    if (head->op->kind != OP_CONV || !head->views[SLOT_C].value ||
        y.value->element != ELEMENT_BRAIN)
        return false;
    if (kind == OP_ACTIVATE)
        return in->op->activation == ACTIVATION_RELU;
    return !in->views[SLOT_B].value && added.value && added.value->element == ELEMENT_BRAIN &&
           is_dense_like(added, y);
}

// A sum of whole matrices does not care where their rows end.
static bool take_shape(Instruction *in, View shape) {
    View y = in->views[SLOT_Y];
    if (y.rows == shape.rows)
        return true;
    for (Slot slot = 0; slot < SLOTS; slot++)
        if (in->op->kind != OP_SCALE_ADD ||
            (in->views[slot].value && !is_dense_like(in->views[slot], y)))
            return false;
    for (View *view = in->views; view < in->views + SLOTS; view++)
        *view = (View){view->value, view->offset, shape.rows, shape.cols, shape.cols};
    return true;
}

static void carry_a(Instruction *in) {
    in->carries_a = true;
    in->views[SLOT_A].value->reads--;
}

static bool follow_maker(Plan *plan, Instruction *in) {
    Step *step = maker_of(plan, in->views[SLOT_A]);
    if (!step || !takes_own_piece(in->op->kind) ||
        (step->kernel != KERNEL_ROWS && !fits_epilogue(step, in)))
        return false;
    const Need *needs = find_needs(plan, in, SLOT_A);
    if (depth_after(needs) > step->depth || !take_shape(in, last_link(step)->views[SLOT_Y]))
        return false;
    carry_a(in);
    append(plan, step, in, needs);
    return true;
}

static bool follow_other_term(Plan *plan, Instruction *in) {
    View *views = in->views, a = views[SLOT_A], c = views[SLOT_C];
    if (in->op->kind != OP_SCALE_ADD || views[SLOT_B].value || !c.value || c.rows != a.rows)
        return false;
    views[SLOT_A] = c;
    views[SLOT_C] = a;
    return follow_maker(plan, in);
}

// A linear layer can unfold its own input, or normalise and then scale it.
static bool fits_prologue(const Step *step) {
    const Instruction *first = step->links[0], *last = last_link(step);
    for (int i = 0; i < step->link_count; i++) {
        const View *views = step->links[i]->views;
        if (views[SLOT_Y].value->reads > (step->links[i] == last) ||
            (views[SLOT_Z].value && views[SLOT_Z].value->reads))
            return false;
    }
    if (first->op->kind == OP_UNFOLD)
        return first == last;
    View y = first->views[SLOT_Y]; // its operands are whole, or parts as wide, and so aligned
    if (y.cols > MAX_FUSED_NORM || y.cols % PIECE)
        return false;
    return first->op->kind == OP_NORM
               ? first == last || (step->link_count == 2 && last->op->kind == OP_SCALE_ADD)
               : first == last && first->op->kind == OP_SCALE_ADD;
}

static bool absorb_maker(Plan *plan, Instruction *in) {
    Step *step = in->op->kind == OP_PACKED_LINEAR ? maker_of(plan, in->views[SLOT_A]) : NULL;
    if (!step || step->kernel != KERNEL_ROWS || !fits_prologue(step) ||
        !views_equal(last_link(step)->views[SLOT_Y], in->views[SLOT_A]))
        return false;
    step->kernel = KERNEL_LINEAR;
    step->head = step->link_count;
    carry_a(in);
    append(plan, step, in, find_needs(plan, in, SLOT_A));
    return true;
}

tops_status plan_fuse(Plan *plan, tops_error *error) {
    Step **end = &plan->steps, *last_team_sum = NULL;
    for (Instruction *in = plan->instructions; in; in = in->next) {
        if (follow_maker(plan, in) || follow_other_term(plan, in) || absorb_maker(plan, in))
            continue;
        Step *step = *end = NEW(plan->scratch, Step, 1);
        TRY(arena_check(plan->scratch, error));
        step->kernel = kernel_for(in->op->kind);
        step->index = plan->step_count++;
        end = &step->next;
        if (in->op->kind == OP_TEAM_SUM) { // every member must make them in the same order
            if (last_team_sum)
                add_need(plan, &step->needs, last_team_sum);
            last_team_sum = step;
        }
        append(plan, step, in, find_needs(plan, in, SLOTS));
    }
    return arena_check(plan->scratch, error);
}
