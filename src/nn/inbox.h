// What changes between runs of a program, gathered in one block that the program begins by
// fetching. The host writes a draft of it, so it can prepare the next run while this one goes on.
#pragma once

#include "nn/passes.h"

typedef struct {
    float *draft, *mailbox;
    Matrix fetched; // (1, size)
} Inbox;

// Each of the matrices has its shape, and is given its place in the block.
tops_status inbox_create(OpList *list, Matrix *const *matrices, int count, Inbox *inbox,
                         tops_error *error);

// The shape of a matrix that holds one of these structs in each row.
#define TABLE_OF(type, count) matrix_dense(NULL, count, sizeof(type) / sizeof(float))

// Where the host writes one of those matrices.
void *inbox_draft(const Inbox *inbox, Matrix matrix);

// Between runs.
void inbox_post(const Inbox *inbox);
