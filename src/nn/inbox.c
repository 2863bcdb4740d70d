#include "nn/inbox.h"

#include <string.h>

static int64_t room_for(const Matrix *matrix) {
    return round_up(matrix->rows * matrix->cols, CACHE_LINE_FLOATS);
}

tops_status inbox_create(OpList *list, Matrix *const *matrices, int count, Inbox *inbox,
                         tops_error *error) {
    int64_t size = 0;
    for (int i = 0; i < count; i++)
        size += room_for(matrices[i]);
    Matrix mailbox = oplist_memory(list, MEMORY_MAILBOX, 1, size);
    *inbox = (Inbox){NEW(list->arena, float, size), mailbox.data,
                     oplist_memory(list, MEMORY_DEVICE, 1, size)};
    TRY(arena_check(list->arena, error));
    float *next = inbox->fetched.data;
    for (int i = 0; i < count; next += room_for(matrices[i++]))
        matrices[i]->data = next;
    oplist_add(list, (Op){OP_COPY, inbox->fetched, .a = mailbox});
    return TOPS_OK;
}

void *inbox_draft(const Inbox *inbox, Matrix matrix) {
    return inbox->draft + (matrix.data - inbox->fetched.data);
}

void inbox_post(const Inbox *inbox) {
    memcpy(inbox->mailbox, inbox->draft, inbox->fetched.cols * sizeof(float));
}
