// The form in which the network learns an action: rotations as six numbers, position targets
// relative to the state if so chosen, and everything scaled to about [-1, 1].
#pragma once

#include "policy/envelope.h"
#include "policy/rotation.h"

typedef struct {
    int32_t kind;  // a RotationKind
    int32_t first; // its first number in the action
} Rotation;

typedef struct {
    int action_size, size; // of an action, and of its code
    int rotation_count;
    const Rotation *rotations;   // in the order of their numbers
    const int32_t *base;         // (size) the number of the state to subtract, or -1
    const float *centre, *scale; // (size)
} Coding;

// The size of the code, or -1 if the rotations overlap, are out of order or do not fit the action.
int coding_size(int action_size, const Rotation *rotations, int count);

int coding_relative_count(const Coding *coding);

// Walks an action and its code together, a number or a whole rotation at a time.
typedef struct {
    int action, code;
} CodePlace;

const Rotation *coding_rotation_at(const Coding *coding, CodePlace at); // or NULL
CodePlace coding_next(const Coding *coding, CodePlace at);

void coding_save(const Coding *coding, TensorFile *file);
tops_status coding_load(Arena *arena, const TensorFile *file, const Envelope *envelope, int size,
                        Coding *coding, tops_error *error);

// `state` is the frame from which the chunk is planned, in the dataset's units.
void coding_encode(const Coding *coding, const float *state, const float *action, float *code);

// Overwrites `code`. `before` is the action before this one, or NULL.
void coding_decode(const Coding *coding, const Envelope *envelope, const float *state,
                   const float *before, float *code, float *action);
