#include "policy/coding.h"

int coding_size(int action_size, const Rotation *rotations, int count) {
    int size = action_size, end = 0;
    for (const Rotation *r = rotations; r < rotations + count; r++) {
        if (r->kind < 0 || r->kind >= ROTATION_KINDS || r->first < end ||
            r->first > action_size - rotation_size(r->kind))
            return -1;
        end = r->first + rotation_size(r->kind);
        size += SIX_D - rotation_size(r->kind);
    }
    return size;
}

int coding_relative_count(const Coding *coding) {
    int count = 0;
    for (int k = 0; k < coding->size; k++)
        count += coding->base[k] >= 0;
    return count;
}

void coding_save(const Coding *coding, TensorFile *file) {
    tensors_add(file, "coding.rotations", TENSOR_I32, SHAPE(coding->rotation_count, 2),
                coding->rotations);
    tensors_add(file, "coding.base", TENSOR_I32, SHAPE(coding->size), coding->base);
    tensors_add(file, "coding.centre", TENSOR_F32, SHAPE(coding->size), coding->centre);
    tensors_add(file, "coding.scale", TENSOR_F32, SHAPE(coding->size), coding->scale);
}

tops_status coding_load(Arena *arena, const TensorFile *file, const Envelope *envelope, int size,
                        Coding *coding, tops_error *error) {
    Shape table = SHAPE(-1, 2);
    const void *rotations, *base;
    const float *centre, *scale;
    TRY(tensors_find(file, "coding.rotations", TENSOR_I32, &table, &rotations, error));
    TRY(tensors_find(file, "coding.base", TENSOR_I32, &SHAPE(size), &base, error));
    TRY(tensors_floats(file, "coding.centre", SHAPE(size), &centre, error));
    TRY(tensors_floats(file, "coding.scale", SHAPE(size), &scale, error));
    int count = (int)MIN(table.sizes[0], size);
    *coding = (Coding){envelope->action.size,
                       size,
                       count,
                       arena_copy(arena, rotations, count, sizeof(Rotation)),
                       arena_copy(arena, base, size, sizeof(int32_t)),
                       arena_copy(arena, centre, size, sizeof(float)),
                       arena_copy(arena, scale, size, sizeof(float))};
    TRY(arena_check(arena, error));
    bool valid = coding_size(coding->action_size, coding->rotations, count) == size;
    for (int k = 0; k < size; k++)
        valid &= coding->base[k] < envelope->state.size && scale[k] > 0;
    return valid ? TOPS_OK : FAIL(error, TOPS_ERROR_DATA, "its coding of actions is invalid");
}

const Rotation *coding_rotation_at(const Coding *coding, CodePlace at) {
    for (int i = 0; i < coding->rotation_count; i++)
        if (coding->rotations[i].first == at.action)
            return &coding->rotations[i];
    return NULL;
}

CodePlace coding_next(const Coding *coding, CodePlace at) {
    const Rotation *rotation = coding_rotation_at(coding, at);
    return (CodePlace){at.action + (rotation ? rotation_size(rotation->kind) : 1),
                       at.code + (rotation ? SIX_D : 1)};
}

static float origin(const Coding *coding, const float *state, int k) {
    return coding->centre[k] + (coding->base[k] < 0 ? 0 : state[coding->base[k]]);
}

void coding_encode(const Coding *coding, const float *state, const float *action, float *code) {
    for (CodePlace at = {0}; at.action < coding->action_size; at = coding_next(coding, at)) {
        const Rotation *rotation = coding_rotation_at(coding, at);
        if (rotation)
            rotation_to_six(rotation->kind, action + at.action, code + at.code);
        else
            code[at.code] = action[at.action];
    }
    for (int k = 0; k < coding->size; k++)
        code[k] = (code[k] - origin(coding, state, k)) / coding->scale[k];
}

// A rotation is written as near as it can be to the one before it, or else to the arm's own.
static void decode_rotation(Rotation rotation, const Envelope *envelope, const float *state,
                            const float *before, const float *six, float *action) {
    const Extent *extent = &envelope->action;
    float near[4];
    for (int i = 0, j = rotation.first; i < rotation_size(rotation.kind); i++, j++)
        near[i] = before                      ? before[j]
                  : envelope->follows[j] >= 0 ? state[envelope->follows[j]]
                                              : extent->centre[j];
    rotation_from_six(rotation.kind, six, extent->low + rotation.first,
                      extent->high + rotation.first, near, action + rotation.first);
}

void coding_decode(const Coding *coding, const Envelope *envelope, const float *state,
                   const float *before, float *code, float *action) {
    for (int k = 0; k < coding->size; k++)
        code[k] = code[k] * coding->scale[k] + origin(coding, state, k);
    for (CodePlace at = {0}; at.action < coding->action_size; at = coding_next(coding, at)) {
        const Rotation *rotation = coding_rotation_at(coding, at);
        if (rotation)
            decode_rotation(*rotation, envelope, state, before, code + at.code, action);
        else
            action[at.action] = code[at.code];
    }
}
